"""The checked draft as the report's body, without what failed. Claims get the run's own numbers here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from doggedly.agents.research.claims import label, shown
from doggedly.agents.research.drafts import Report, Section, Sentence, statements
from doggedly.agents.research.grounding import examine
from doggedly.agents.research.state import Claim, Part
from doggedly.agents.research.writing import too_long
from doggedly.core.run import Json
from doggedly.core.text import one_line

GAP = "—"


@dataclass
class Prose:
    title: str = ""
    language: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    answer: Json | None = None
    sections: list[Json] = field(default_factory=list)
    calculations: list[str] = field(default_factory=list)
    disagreements: list[tuple[int, int]] = field(default_factory=list)
    open_questions: list[str] = field(default_factory=list)
    removed: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unjudged: int = 0
    weighed: list[list[int]] = field(default_factory=list)
    """For each statement that a critic has passed, the claims that it cites."""


def assemble(parts: Sequence[Part], claims: Sequence[Claim], question: str) -> Prose:
    prose = Prose()
    for part in parts:
        _Assembly(part, claims, question, prose).add()
    prose.calculations = list(dict.fromkeys(prose.calculations))
    return prose


class _Assembly:
    def __init__(self, part: Part, claims: Sequence[Claim], question: str, prose: Prose) -> None:
        self._part, self._prose, self._report = part, prose, Report.model_validate(part["report"])
        self._statements = {id(each.sentence): each for each in statements(self._report, len(part["claims"]))}
        seen = (claims[number - 1] for number in part["claims"])
        self._everything = " ".join([question, *(f"{label(claim)} {shown(claim)}" for claim in seen)])

    def add(self) -> None:
        prose, report, numbers = self._prose, self._report, self._part["claims"]
        prose.answer = prose.answer or self._kept(report.answer)
        prose.sections += filter(None, map(self._section, report.sections))
        prose.title = prose.title or self._uncited(report.title, 200)
        if re.fullmatch(r"[a-zA-Z]{2,3}(-[a-zA-Z0-9]{2,8})*", report.language):
            prose.language = prose.language or report.language
        labels = report.labels.model_dump() if report.labels else {}
        prose.labels = prose.labels or {
            key: one_line(text, 60) for key, text in labels.items() if text.strip()
        }
        pairs = (pair for pair in report.disagreements if pair.among(len(numbers)))
        prose.disagreements += [(numbers[pair.first - 1], numbers[pair.second - 1]) for pair in pairs]
        prose.open_questions += filter(None, (self._uncited(text, 500) for text in report.open_questions))
        prose.notes += filter(None, [too_long(report)])

    def _section(self, section: Section) -> Json | None:
        kept: Json = {"sentences": list(filter(None, map(self._kept, section.sentences)))}
        if bullets := list(filter(None, map(self._kept, section.bullets))):
            kept["bullets"] = bullets
        if section.table and (rows := list(filter(None, map(self._row, section.table.rows)))):
            columns = [self._uncited(column, 200) for column in section.table.columns]
            kept["table"] = {"columns": columns, "rows": rows}
        return (
            {"heading": self._uncited(section.heading, 200) or "Findings", **kept}
            if any(kept.values())
            else None
        )

    def _row(self, row: Sequence[Sentence]) -> list[Json]:
        cells = [self._kept(cell) for cell in row]
        return (
            [cell or {"text": GAP, "claims": [], "unverified": False} for cell in cells] if any(cells) else []
        )

    def _kept(self, sentence: Sentence) -> Json | None:
        if not (statement := self._statements.get(id(sentence))):
            return None
        verdict = self._part["verdicts"][statement.key]
        if verdict["fault"]:
            self._prose.removed.append(
                {"text": one_line(statement.wording, 1000), "reason": verdict["fault"]}
            )
            return None
        self._prose.calculations += verdict["calculations"]
        self._prose.unjudged += not verdict["judged"]
        cited = [self._part["claims"][n - 1] for n in statement.cited if n in sentence.claims]
        self._prose.weighed += [cited] if verdict["judged"] else []
        return {"text": " ".join(sentence.text.split()), "claims": cited, "unverified": verdict["unverified"]}

    def _uncited(self, text: str, limit: int) -> str:
        """A title, a heading or an open question cites nothing, so it may add no figure or quotation."""
        setting = " ".join([self._everything, *(each["text"] for each in filter(None, [self._prose.answer]))])
        if fault := examine(text, [], setting=setting, declared=self._report.calculations).fault:
            self._prose.removed.append({"text": one_line(text, limit), "reason": fault})
        return "" if fault else one_line(text, limit)
