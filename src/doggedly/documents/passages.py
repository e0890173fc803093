"""Cutting a document into passages, each a slice of its text under one heading and on one page."""

import re
from collections.abc import Iterator
from dataclasses import replace

from doggedly.base.text import one_line
from doggedly.documents import delimited, extract
from doggedly.documents.document import Document, Passage, Table

_ROWS = re.compile(r"(?:(?:^|(?<=\f)) ?\|[^\n\f]*\|[ \t]*(?:\n|(?=\f)|\Z))+", re.MULTILINE)
_BARE_ROWS = re.compile(r"^[^|\n]+\|.*\n[ :]*-+[ :]*\|[-|: ]+\n(?:.*\|.*(?:\n|\Z))+", re.MULTILINE)
_RULE = re.compile(r"[-|: \t]*-[-|: \t]*")
_FIGURE = re.compile(r"(?!(?:19|20)\d\d$)\W*\d[\d\W]*")
_BAR = re.compile(r"(?<!\\)\|")
_MARGINS = 400
"""Characters that a page's footer and the next one's header may put between two parts of a table."""

SIZE = 1200

_SECTION = re.compile(
    r"^(?P<fence>`{3,}|~{3,})|^#{1,6} +(?P<hashes>\S.*)|^(?P<underlined>\w.{0,200}+)\n[=\-~^*]{4,}$|\f",
    re.MULTILINE,
)
# A line of a table of contents: leader dots and a page, or a Markdown link.
_CONTENTS = re.compile(r"(?:\. ?){5}\s*\w+\W*$|^\s*(?:[-*+]|\d+\.)? ?\[[^\]]+\]\([^)]+\)$")
_ASIDES = ("note", "tip", "warning", "caution", "important", "see also")
_CUTS = ("\n\n", "|\n", ".\n", ". ", "。", "\n", " ")


def find_tables(document: Document) -> list[Table]:
    text = document.text
    if extract.suffix_of(document.location.partition("?")[0]) in extract.DELIMITED:
        return _delimited(text)
    tables: list[Table] = []
    blocks = [*_ROWS.finditer(text), *_BARE_ROWS.finditer(text)] if "|" in text else []
    for block in sorted(blocks, key=lambda block: block.start()):
        lines = block[0].strip().split("\n")
        headed = len(lines) > 1 and _RULE.fullmatch(lines[1])
        rows = [_cells(line) for line in lines if not _RULE.fullmatch(line)]
        last = tables[-1] if tables else None
        between = text[last.end : block.start()] if last else ""
        if (
            last
            and rows
            and "\f" in between
            and len(between) < _MARGINS
            and _continues_table(last, rows[0], headed)
        ):
            tables[-1] = replace(last, end=block.end(), rows=last.rows + rows[bool(headed) :])
        elif headed and rows:
            tables.append(_table(block, lines, rows))
    return tables


def _table(block: re.Match[str], lines: list[str], rows: list[list[str]]) -> Table:
    """Build a Table. Under a first row with gaps, a fuller one without figures joins the header."""
    header, columns, body = lines[0], rows[0], rows[1:]
    below = body[0] if len(body) > 1 and len(body[0]) == len(columns) else []
    fuller = not all(columns[1:]) and sum(map(bool, below)) > sum(map(bool, columns))
    if fuller and not any(map(_FIGURE.fullmatch, below)):
        header, body = "\n".join(lines[:3]), body[1:]
        columns = [lower or upper for upper, lower in zip(columns, below, strict=True)]
    return Table(start=block.start(), end=block.end(), header=header, columns=columns, rows=body)


def _continues_table(table: Table, first: list[str], headed: object) -> bool:
    return first == table.columns if headed else len(first) == len(table.columns)


def _cells(line: str) -> list[str]:
    inside = line.strip().removeprefix("|").removesuffix("|")
    return [cell.strip().replace("\\|", "|") for cell in _BAR.split(inside)]


def _delimited(text: str) -> list[Table]:
    lines = delimited.split_lines(text)
    delimiter, header = delimited.find_layout(lines)
    if not (columns := [cell.strip() for cell in header.cells]):
        return []
    rows = (
        [cell.strip() for cell in each.cells]
        for each in delimited.read_records(lines[header.lines.stop :], delimiter)
    )
    return [
        Table(
            start=sum(map(len, lines[: header.lines.start])),
            end=len(text),
            header="".join(lines[number] for number in header.lines).strip(),
            columns=columns,
            rows=[row for row in rows if row != columns],
        )
    ]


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
                    navigation=_is_navigation(text, document.pointers),
                )
            start = cut


def _sections(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield each heading with its span. An empty one stays with the next section, so no text is lost."""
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


def _is_navigation(text: str, pointers: frozenset[str]) -> bool:
    if not pointers and "](" not in text and "....." not in text and ". . . ." not in text:
        return False
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    pointing = [line for line in lines if line in pointers or _CONTENTS.search(line)]
    return len(pointing) >= 3 and sum(map(len, pointing)) > 0.7 * sum(map(len, lines))
