"""Whether each statement of a draft rests on its quotes: by code, then by a model that did not write it."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from doggedly.agents.research.claims import label, shown
from doggedly.agents.research.drafts import Report, Statement, statements
from doggedly.agents.research.grounding import examine, shares_words, strays
from doggedly.agents.research.prompt_budget import in_parts, prompts, room
from doggedly.agents.research.state import Claim, Part, Verdict
from doggedly.core.context import Context
from doggedly.core.errors import UnusableReply
from doggedly.core.text import one_line
from doggedly.proof.quotes import quoted
from doggedly.retrieval.words import sentences

_AT_ONCE = 40
_ENGLISH = re.compile(r"\b(?:the|is|are|was|of|and|with|for|to|may)\b", re.IGNORECASE)


class Judgement(BaseModel):
    statement: int
    reason: str = ""
    supported: bool


class Judgements(BaseModel):
    judgements: list[Judgement]


async def check(
    context: Context, question: str, everything: Sequence[Claim], part: Part, *, critic: str
) -> Part:
    """`critic` is the role that judges meaning, or nothing."""
    report, claims = Report.model_validate(part["report"]), [everything[n - 1] for n in part["claims"]]
    new = {each.key: each for each in statements(report, len(claims)) if each.key not in part["verdicts"]}
    verdicts = {key: await _by_code(context, question, each, claims, report) for key, each in new.items()}
    open_ = [new[key] for key, verdict in verdicts.items() if not verdict["fault"] and not verdict["judged"]]
    for statement, judgement in await _judge(context, critic, question, open_, claims, verdicts):
        reason = one_line(judgement.reason, 400) or "Its quotes do not support it."
        verdicts[statement.key] |= {"judged": True, "fault": "" if judgement.supported else reason}
    for statement in open_:
        verdicts[statement.key] = _by_words(question, statement, claims, report, verdicts[statement.key])
    return part | {"verdicts": part["verdicts"] | verdicts}


async def _by_code(
    context: Context, question: str, statement: Statement, claims: Sequence[Claim], report: Report
) -> Verdict:
    cited, text = [claims[number - 1] for number in statement.cited], statement.sentence.text
    if not cited:
        return Verdict(fault="It cites no claim.", judged=False, unverified=False, calculations=[])
    records = {claim["source"]["record"] for claim in cited} if quoted(text) else set()
    grounds = examine(
        text,
        [claim.get("computed") or claim.get("lines") or claim["quote"] for claim in cited],
        setting=" ".join([question, *(f"{label(claim)} {claim.get('header', '')}" for claim in cited)]),
        sources=[await context.services.records.get(key) for key in sorted(records)],
        declared=report.calculations,
    )
    # Only a whole sentence needs no judging: "is liable" may have been cut from "nobody is liable".
    verbatim = any(
        statement.wording == claim["quote"] in sentences(claim.get("around", "")) for claim in cited
    )
    sums = [str(calculation) for calculation in grounds.calculations]
    return Verdict(fault=grounds.fault, judged=verbatim, unverified=False, calculations=sums)


async def _judge(
    context: Context,
    role: str,
    question: str,
    open_: Sequence[Statement],
    claims: Sequence[Claim],
    verdicts: dict[str, Verdict],
) -> list[tuple[Statement, Judgement]]:
    """The critic sees the quotes in their surroundings, and not what the reader made of them."""
    if not role or not open_:
        return []
    limit = await room(context, role, question)

    def size(statement: Statement) -> int:
        cited = (claims[number - 1] for number in statement.cited)
        chars = sum(len(shown(claim)) + len(claim.get("around", "")) + 150 for claim in cited) // 2
        return max(limit // _AT_ONCE, len(statement.wording) + chars)

    async def ask(some: Sequence[Statement]) -> Judgements:
        quotes = {n: claims[n - 1] for n in sorted({n for each in some for n in each.cited})}
        text = prompts("judge", question=question, statements=some, quotes=quotes, verdicts=verdicts)
        return await context.structured(role, text, Judgements, system=prompts("critic"), tries=2)

    return [
        (some[judgement.statement - 1], judgement)
        for some, reply in await in_parts(open_, size, limit, ask)
        if not isinstance(reply, UnusableReply)
        for judgement in reply.judgements
        if 0 < judgement.statement <= len(some)
    ]


def _by_words(
    question: str, statement: Statement, claims: Sequence[Claim], report: Report, verdict: Verdict
) -> Verdict:
    """Comparing words is all that is left where no model has judged, and tells nothing across languages."""
    cited = [claims[number - 1] for number in statement.cited]
    evidence = " ".join(f"{label(claim)} {shown(claim)}" for claim in cited)
    related = bool(verdict["calculations"]) or shares_words(statement.wording, evidence)
    if verdict["judged"]:
        one_language = report.language[:2].lower() in ("", "en") and bool(_ENGLISH.search(evidence))
        return verdict | {"unverified": one_language and not related and not statement.in_table}
    if not related:
        return verdict | {"fault": "It shares no word with its quotes."}
    basis = " ".join([question, evidence, *(claim["text"] for claim in cited)])
    return verdict | {"unverified": not verdict["calculations"] and strays(statement.sentence.text, basis)}
