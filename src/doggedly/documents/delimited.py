"""Reading CSV and its kin, and finding a table's header under the titles that exports put above it."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from doggedly.base.text import Json

_HEADER_WITHIN = 50
_DELIMITERS = "\t;,|"
NO_DELIMITER = "\x1f"
"""For a table of one column, in which a bare comma is part of the text."""

IsHeader = Callable[[Sequence[str]], bool]
"""Tells whether a row names a column that the caller is looking for."""


class Record(NamedTuple):
    cells: list[str]
    error: str = ""
    lines: range = range(0)
    """Its place among the lines of the text."""


def split_lines(text: str) -> list[str]:
    """Split only at CR and LF, since `str.splitlines` would also split inside a cell."""
    return io.StringIO(text, newline="").readlines()


def read_records(lines: Sequence[str], delimiter: str) -> Iterator[Record]:
    """Yield the rows that are not empty. A stray quote spoils only its own line."""
    csv.field_size_limit(2**31 - 1)
    dialect: Json = {"delimiter": delimiter, "skipinitialspace": True}
    start = 0
    while start < len(lines):
        reader = csv.reader((lines[n] for n in range(start, len(lines))), strict=True, **dialect)
        try:
            cells, error, used = next(reader), "", reader.line_num
        except csv.Error:
            (cells, error), used = _read_loosely(lines[start].rstrip("\r\n"), start + 1, dialect), 1
        if filled(cells):
            yield Record(cells, error, range(start, start + used))
        start += used


def _read_loosely(line: str, number: int, dialect: Json) -> tuple[list[str], str]:
    if line.count('"') % 2 == 0:
        return next(csv.reader([line], **dialect)), ""
    return line.split(dialect["delimiter"]), f"Line {number} opens a quote that it does not close."


def find_layout(lines: Sequence[str], is_header: IsHeader = lambda _: False) -> tuple[str, Record]:
    """Choose the delimiter and the header.

    The best delimiter gives the widest header that `is_header` knows, or else the most rows of one width.
    """

    def fitness(delimiter: str) -> tuple[bool, int]:
        if is_header(cells := headers[delimiter].cells):
            return True, len(cells)
        widths = Counter(len(record.cells) for record in tops[delimiter] if len(record.cells) > 1)
        return False, max(widths.values(), default=0)

    tops = {each: list(islice(read_records(lines, each), _HEADER_WITHIN)) for each in _DELIMITERS}
    headers = {each: find_header(top, is_header) for each, top in tops.items()}
    delimiter = max(_DELIMITERS, key=fitness)
    return delimiter if len(headers[delimiter].cells) > 1 else NO_DELIMITER, headers[delimiter]


def find_header(records: Iterable[Record], is_header: IsHeader) -> Record:
    """Find the first row that `is_header` knows, or else the first that is about as full as most."""
    if not (top := list(islice(records, _HEADER_WITHIN))):
        return Record([])
    if not (known := [place for place, record in enumerate(top) if is_header(record.cells)]):
        counts = Counter(filled(record.cells) for record in top)
        usual = max(counts, key=lambda count: (counts[count], count))
        return next(record for record in top if filled(record.cells) >= max(min(2, usual), usual - 1))
    first = top[known[0]]
    if filled(first.cells) == 1 and first.cells[0].strip():  # it may be a one-word title
        for place in known[1:]:
            header, below = top[place].cells, [record.cells for record in top[place + 1 :]]
            fitting = sum(len(cells) == len(header) and filled(cells) > 1 for cells in below)
            if filled(header) > 1 and 2 * fitting > len(below):
                return top[place]
    return first


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
