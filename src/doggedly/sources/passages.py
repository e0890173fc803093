"""Cutting a document into passages, each a slice of its text under one heading and on one page."""

import re
from collections.abc import Iterator

from doggedly.core.ports.sources import Document, Passage, Table
from doggedly.core.text import one_line
from doggedly.sources.tables import find_tables

SIZE = 1200

_SECTION = re.compile(
    r"^(?P<fence>`{3,}|~{3,})|^#{1,6} +(?P<hashes>\S.*)|^(?P<underlined>\w.{0,200}+)\n[=\-~^*]{4,}$|\f",
    re.MULTILINE,
)
# A line of a table of contents: leader dots and a page, or a Markdown link.
_CONTENTS = re.compile(r"(?:\. ?){5}\s*\w+\W*$|^\s*(?:[-*+]|\d+\.)? ?\[[^\]]+\]\([^)]+\)$")
_ASIDES = ("note", "tip", "warning", "caution", "important", "see also")
_CUTS = ("\n\n", "|\n", ".\n", ". ", "。", "\n", " ")


def split(document: Document) -> Iterator[Passage]:
    tables = iter(find_tables(document))
    table = next(tables, None)
    for heading, start, end in _sections(document.text):
        while start < end:
            while table and table.end <= start:
                table = next(tables, None)
            cut = _cut(document.text, start, end, table)
            text = document.text[start:cut]
            if text.strip():
                yield Passage(
                    location=document.location,
                    title=document.title,
                    heading="" if heading == document.title else heading,
                    start=start + len(text) - len(text.lstrip()),
                    text=text.strip(),
                    context=table.header[:SIZE] if table and table.start < start else "",
                    navigation=_only_points(text, document.pointers),
                )
            start = cut


def _sections(text: str) -> Iterator[tuple[str, int, int]]:
    """A heading with nothing under it stays with the next section, so that no text is lost."""
    heading, start, body, fenced = "", 0, 0, ""
    for mark in _SECTION.finditer(text):
        name = mark["hashes"] or mark["underlined"] or heading
        if fence := mark["fence"]:
            fenced = fence if not fenced else "" if fence.startswith(fenced) else fenced
        elif mark[0] == "\f" or not (fenced or name.lower() in _ASIDES):
            if text[body : mark.start()].strip():
                yield heading, start, mark.start()
                start = mark.start()
            heading, body = one_line(name, 120), mark.end()
    yield heading, start, len(text)


def _cut(text: str, start: int, end: int, table: Table | None) -> int:
    if end - start <= SIZE * 1.25:
        return end
    in_rows = table and table.start < start + SIZE // 3 and start + SIZE < table.end
    for mark in ("\n", *_CUTS) if in_rows else _CUTS:
        if (found := text.rfind(mark, start + SIZE // 3, start + SIZE)) >= 0:
            return found + len(mark)
    return start + SIZE


def _only_points(text: str, pointers: frozenset[str]) -> bool:
    if not pointers and "](" not in text and "....." not in text and ". . . ." not in text:
        return False
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    pointing = [line for line in lines if line in pointers or _CONTENTS.search(line)]
    return len(pointing) >= 3 and sum(map(len, pointing)) > 0.7 * sum(map(len, lines))
