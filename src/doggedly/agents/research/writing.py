"""Asking for the report. The writer sees only claims whose quotes have been found."""

from collections.abc import Sequence

from doggedly.agents.research.comparing import size
from doggedly.agents.research.drafts import Report, statements, word_count
from doggedly.agents.research.prompt_budget import in_parts, prompts, room
from doggedly.agents.research.state import Claim, Draft, Part
from doggedly.core.context import Context
from doggedly.core.errors import UnusableReply
from doggedly.core.text import plural

_MAX_CHARS = 250_000
_TOO_LONG = 1.1


async def draft(context: Context, question: str, claims: Sequence[Claim], *, earlier: str) -> Draft:
    """`earlier` is the report that a follow-up revises."""

    async def ask(numbers: Sequence[int]) -> Report:
        return await _ask(context, prompts("write", **_material(question, claims, numbers), earlier=earlier))

    limit = await room(context, "writer", question + earlier, most=_MAX_CHARS)
    replies = await in_parts(range(1, len(claims) + 1), lambda n: size(claims[n - 1]), limit, ask)
    whole = Draft(parts=[], notes=[])
    for numbers, reply in replies:
        if isinstance(reply, UnusableReply):
            whole["notes"].append(f"Code listed {plural(len(numbers), 'claim')} without prose. {reply}")
        else:
            whole["parts"].append(_part(numbers, reply))
    if len(replies) > 1:
        whole["notes"].append(
            f"The evidence did not fit one request, so it was written up in {len(replies)} parts."
        )
    # Each part answered from its own share. Ask once more, with only the claims that those answers used.
    if len(whole["parts"]) > 1 and (used := sorted({n for part in whole["parts"] for n in _answering(part)})):
        try:
            whole["parts"].insert(0, _part(used, (await ask(used)).model_copy(update={"sections": []})))
        except UnusableReply:
            whole["notes"].append("The answer rests on the first part only.")
    return whole


def complaints(part: Part) -> list[str]:
    """Why the part should go back to its writer."""
    report = Report.model_validate(part["report"])
    verdicts = ((each, part["verdicts"][each.key]) for each in statements(report, len(part["claims"])))
    found = [f"“{each.wording}”: {verdict['fault']}" for each, verdict in verdicts if verdict["fault"]]
    return list(dict.fromkeys(found)) + [too_long(report)] * bool(too_long(report))


def too_long(report: Report) -> str:
    if not report.max_words or word_count(report) <= _TOO_LONG * report.max_words:
        return ""
    return f"The report has {word_count(report):,} words, and {report.max_words:,} were asked for."


async def rewrite(context: Context, question: str, claims: Sequence[Claim], part: Part) -> Part:
    """If the writer gives nothing better, the part stays as it is and loses what failed."""
    if not (faults := complaints(part)):
        return part
    before = Report.model_validate(part["report"])
    material = _material(question, claims, part["claims"])
    try:
        text = prompts(
            "rewrite", **material, draft=before.model_dump_json(exclude_defaults=True), faults=faults
        )
        after = await _ask(context, text)
    except UnusableReply:
        return part
    after.max_words = before.max_words
    after.sections = after.sections if before.sections else []
    # The critic is not asked twice about one statement. Code looks again: a calculation may have been added.
    judged = {key: verdict for key, verdict in part["verdicts"].items() if verdict["judged"]}
    return Part(claims=part["claims"], report=after.model_dump(), verdicts=judged)


async def _ask(context: Context, text: str) -> Report:
    return await context.structured("writer", text, Report, system=prompts("writer"), tries=2)


def _material(question: str, claims: Sequence[Claim], numbers: Sequence[int]) -> dict[str, object]:
    return {"question": question, "claims": [claims[number - 1] for number in numbers]}


def _part(numbers: Sequence[int], report: Report) -> Part:
    return Part(claims=list(numbers), report=report.model_dump(), verdicts={})


def _answering(part: Part) -> list[int]:
    return [part["claims"][n - 1] for n in part["report"]["answer"]["claims"] if 0 < n <= len(part["claims"])]
