"""Tables with a header somewhere near the top: CSV and its kin, and the sheets of a workbook."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from doggedly.agents.triage.desk import label
from doggedly.agents.triage.state import Row
from doggedly.core.run import Json
from doggedly.core.text import one_line, plural

MAX_ROWS = 100_000
_HEADER_WITHIN = 50
_DELIMITERS = ",\t;|"
_NO_DELIMITER = "\x1f"

Record = tuple[list[str], str]
"""A row's cells, and what is wrong with it."""
Found = tuple[list[str], list[Row], list[str]]
"""The header, the rows, and notes on what is in neither."""


def from_text(text: str, wanted: Collection[str]) -> Found:
    """The separator is the one that gives the fullest header with a wanted column in it."""
    csv.field_size_limit(2**31 - 1)
    # newline="" splits on CR and LF only; str.splitlines would also split inside a cell.
    lines = io.StringIO(text, newline="").readlines()
    headers = {each: find_header(_records(lines, each), wanted) for each in _DELIMITERS}
    delimiter = max(headers, key=lambda each: (names_any(headers[each], wanted), len(headers[each])))
    header = headers[delimiter]
    # With one column nothing separates, so a bare comma is part of the text.
    delimiter = delimiter if len(header) > 1 else _NO_DELIMITER
    return under(header, _records(lines, delimiter), delimiter)


def find_header(records: Iterable[Record], wanted: Collection[str]) -> list[str]:
    """The first row that names a wanted column, unless it is a one-word title above a real header."""
    top = [cells for cells, _ in islice(records, _HEADER_WITHIN)]
    named = [place for place, cells in enumerate(top) if names_any(cells, wanted)]
    if not named:
        return max(top, key=filled, default=[])
    first = top[named[0]]
    if filled(first) == 1 and first[0].strip():
        for place in named[1:]:
            below = top[place + 1 :]
            fitting = sum(len(cells) == len(top[place]) and filled(cells) > 1 for cells in below)
            if filled(top[place]) > 1 and 2 * fitting > len(below):
                return top[place]
    return first


def under(header: list[str], records: Iterable[Record], delimiter: str) -> Found:
    rows: list[Row] = []
    above: list[str] = []
    headers = 0
    for cells, error in records:
        if cells == header:
            headers += 1
        elif not headers:
            above.append(" ".join(cells))
        elif len(rows) <= MAX_ROWS:
            rows.append(_row(cells, error, len(header), delimiter))
    notes = []
    if above:
        notes.append(
            f"Passed over {plural(len(above), 'line')} above the header: {one_line(' / '.join(above))}"
        )
    if headers > 1:
        notes.append(f"Passed over {plural(headers - 1, 'repeat')} of the header.")
    return [name.strip() for name in header], rows, notes


def names_any(cells: Sequence[str], wanted: Collection[str]) -> bool:
    return any(label(cell[:100]) in wanted for cell in cells)


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _records(lines: Sequence[str], delimiter: str) -> Iterator[Record]:
    """Rows that are not empty. A stray quote spoils only its own line."""
    dialect: Json = {"delimiter": delimiter, "skipinitialspace": True}
    start = 0
    while start < len(lines):
        reader = csv.reader((lines[n] for n in range(start, len(lines))), strict=True, **dialect)
        try:
            cells, error, used = next(reader), "", reader.line_num
        except csv.Error:
            (cells, error), used = _loosely(lines[start].rstrip("\r\n"), start + 1, dialect), 1
        if filled(cells):
            yield cells, error
        start += used


def _loosely(line: str, number: int, dialect: Json) -> Record:
    if line.count('"') % 2 == 0:
        return next(csv.reader([line], **dialect)), ""
    return line.split(dialect["delimiter"]), f"Line {number} opens a quote that it does not close."


def _row(cells: list[str], error: str, width: int, delimiter: str) -> Row:
    """Cells beyond the header are kept, in the last column."""
    if filled(cells[width:]):
        cells = [*cells[: width - 1], delimiter.join(cells[width - 1 :])]
        error = error or f"It has more cells than the header. Quote the text that holds `{delimiter}`."
    return Row(cells=[*cells, *[""] * width][:width], error=error)
