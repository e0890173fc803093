"""The shape of what the writer gives. Claims are numbered from 1, in the order in which it saw them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, field_validator, model_validator

from doggedly.agents.research.comparing import Pair

_OWN_CITATION = re.compile(r"\s+\[\^?\d+(?:[,\s-]+\d+)*\](?:\[\d+\])*")
_MARKDOWN_TABLE = re.compile(r"\s*(\|.*\|)\s*\n\s*\|[-|: ]+\|((?:\s*\n\s*\|.*\|)+)\s*")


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
    """Of a report that was written from `count` claims. A cell that cites none relies on its row's."""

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
