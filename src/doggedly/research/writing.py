"""Has a model write the report from the claims whose quotes were found, and checks each statement."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, field_validator, model_validator

from doggedly.base.errors import UnusableReply
from doggedly.base.text import one_line, plural
from doggedly.documents.quotes import quoted
from doggedly.documents.ranking import sentences
from doggedly.research.claims import Pair, examine, label, shares_words, shown, size, strays
from doggedly.research.prompt_budget import in_parts, prompts, room
from doggedly.research.state import Claim, Draft, Part, Verdict
from doggedly.runtime.context import Context

_OWN_CITATION = re.compile(r"\s+\[\^?\d+(?:[,\s-]+\d+)*\](?:\[\d+\])*")
_MARKDOWN_TABLE = re.compile(r"\s*(\|.*\|)\s*\n\s*\|[-|: ]+\|((?:\s*\n\s*\|.*\|)+)\s*")

_MAX_CHARS = 250_000
_TOO_LONG = 1.1

_AT_ONCE = 40
_ENGLISH = re.compile(r"\b(?:the|is|are|was|of|and|with|for|to|may)\b", re.IGNORECASE)


# The shape of what the writer gives. Claims are numbered from 1, in the order in which it saw them.


class Sentence(BaseModel):
    text: str
    claims: list[int]

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, value: Any) -> Any:
        """Models without a grammar write a row's label as a plain string."""
        return {"text": value, "claims": []} if isinstance(value, str) else value

    @field_validator("text")
    @classmethod
    def _without_own_citations(cls, text: str) -> str:
        return _OWN_CITATION.sub("", text).strip()


class Table(BaseModel):
    columns: list[str]
    rows: list[list[Sentence]]

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError("each row needs one cell for each column")
        return self


class Section(BaseModel):
    heading: str
    sentences: list[Sentence] = []
    bullets: list[Sentence] = []
    table: Table | None = None

    @model_validator(mode="after")
    def _takes_a_markdown_table(self) -> Self:
        for sentence in self.sentences:
            if not self.table and (found := _MARKDOWN_TABLE.fullmatch(sentence.text)):
                lines = [found[1], *found[2].strip().splitlines()]
                columns, *rows = ([cell.strip() for cell in line.strip()[1:-1].split("|")] for line in lines)
                cells = [[Sentence(text=cell, claims=sentence.claims) for cell in row] for row in rows]
                self.table, sentence.text = Table(columns=columns, rows=cells), ""
        return self


class Labels(BaseModel):
    """The report's fixed headings, in its language."""

    answer: str = ""
    disagreements: str = ""
    open_questions: str = ""
    calculations: str = ""
    evidence: str = ""
    notes: str = ""
    sources: str = ""


class Report(BaseModel):
    title: str = ""
    language: str = ""
    max_words: int | None = None
    answer: Sentence
    sections: list[Section] = []
    calculations: list[str] = []
    disagreements: list[Pair] = []
    open_questions: list[str] = []
    labels: Labels | None = None


@dataclass(frozen=True)
class Statement:
    """A sentence, a bullet or a cell, as it is checked."""

    sentence: Sentence
    wording: str
    """What it says when read alone: a cell has its row's label and its column's name."""
    cited: tuple[int, ...]
    in_table: bool = False

    @property
    def key(self) -> str:
        return f"{self.cited} {self.wording}"


def statements(report: Report, count: int) -> Iterator[Statement]:
    """Yield the statements of a report on `count` claims. A cell that cites none relies on its row's."""

    def cited(*sentences: Sentence) -> tuple[int, ...]:
        return tuple(dict.fromkeys(n for each in sentences for n in each.claims if 0 < n <= count))

    prose = [each for section in report.sections for each in (*section.sentences, *section.bullets)]
    yield from (Statement(each, each.text, cited(each)) for each in (report.answer, *prose) if each.text)
    for table in filter(None, (section.table for section in report.sections)):
        for row in table.rows:
            for column, cell in zip(table.columns, row, strict=True):
                label = "" if cell is row[0] else f"{row[0].text}, "
                if re.search(r"\w|[✓✔✗✘]", cell.text):
                    yield Statement(cell, f"{label}{column}: {cell.text}", cited(cell) or cited(*row), True)


def word_count(report: Report) -> int:
    return sum(len(each.sentence.text.split()) for each in statements(report, 0))


async def draft(context: Context, question: str, claims: Sequence[Claim], *, earlier: str) -> Draft:
    """Have the writer draft the report. `earlier` is the report that a follow-up revises."""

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
    """Have the writer fix a part. With no usable reply, the part stays and loses what failed."""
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


# Whether each statement of a draft rests on its quotes: by code, then by a model that did not write it.


class Judgement(BaseModel):
    statement: int
    reason: str = ""
    supported: bool


class Judgements(BaseModel):
    judgements: list[Judgement]


async def check(
    context: Context, question: str, everything: Sequence[Claim], part: Part, *, critic: str
) -> Part:
    """Give each new statement of a part a verdict. `critic` is the role that judges meaning, or ""."""
    report, claims = Report.model_validate(part["report"]), [everything[n - 1] for n in part["claims"]]
    new = {each.key: each for each in statements(report, len(claims)) if each.key not in part["verdicts"]}
    verdicts = {
        key: await _check_by_code(context, question, each, claims, report) for key, each in new.items()
    }
    unjudged = [
        new[key] for key, verdict in verdicts.items() if not verdict["fault"] and not verdict["judged"]
    ]
    for statement, judgement in await _judge(context, critic, question, unjudged, claims, verdicts):
        reason = one_line(judgement.reason, 400) or "Its quotes do not support it."
        verdicts[statement.key] |= {"judged": True, "fault": "" if judgement.supported else reason}
    for statement in unjudged:
        verdicts[statement.key] = _check_by_words(
            question, statement, claims, report, verdicts[statement.key]
        )
    return part | {"verdicts": part["verdicts"] | verdicts}


async def _check_by_code(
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
    unjudged: Sequence[Statement],
    claims: Sequence[Claim],
    verdicts: dict[str, Verdict],
) -> list[tuple[Statement, Judgement]]:
    """Ask the critic, who sees the quotes in context and not what the reader made of them."""
    if not role or not unjudged:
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
        for some, reply in await in_parts(unjudged, size, limit, ask)
        if not isinstance(reply, UnusableReply)
        for judgement in reply.judgements
        if 0 < judgement.statement <= len(some)
    ]


def _check_by_words(
    question: str, statement: Statement, claims: Sequence[Claim], report: Report, verdict: Verdict
) -> Verdict:
    """Check a statement by shared words: the fallback if no model judged it, and useless across languages."""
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
