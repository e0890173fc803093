"""Reading tickets from CSV, TSV or JSON Lines, as helpdesks and spreadsheets save them."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, TypedDict

from doggedly.agents.triage.desk import label
from doggedly.agents.triage.files import read_text
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.core.text import one_line

_MAX_ROWS = 100_000
_MAX_MEGABYTES = 200
_MAX_COLUMNS = 1000
_MAX_CELLS = 20_000_000
_HEADER_WITHIN = 50
_DELIMITERS = ",\t;|"
_USUAL = ("ticket", "text", "message", "body", "description", "content", "question", "ticket_text", "request")


class Row(TypedDict):
    cells: list[Any]
    error: str


@dataclass(frozen=True)
class Table:
    header: list[str]
    column: int
    rows: list[Row]
    for_excel: bool
    """It was not plain UTF-8, so its owner's spreadsheet may need a byte-order mark to read ours."""


def read_table(path: Path, column: str | None) -> Table:
    text = read_text(path, _MAX_MEGABYTES)
    # newline="" splits on CR and LF only; str.splitlines would also split inside JSON strings.
    lines = io.StringIO(text, newline="").readlines()
    wanted = [label(column)] if column else _USUAL
    try:
        is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith('{"')
        header, rows = _json_lines(text, lines) if is_json else _delimited(lines, wanted)
        if not rows:
            raise ValueError(
                "it has no tickets under a header. Add a row that names the columns, and some more"
            )
        chosen = _choose(header, rows, column)
    except (ValueError, csv.Error) as error:
        raise DoggedlyError(f"Cannot use {path}: {error}.") from None
    return Table(header, chosen, rows, for_excel=path.stat().st_size != len(text.encode(errors="replace")))


def as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell, ensure_ascii=False)


def _check_size(rows: int, columns: int) -> None:
    if rows > _MAX_ROWS or columns > _MAX_COLUMNS or rows * columns > _MAX_CELLS:
        limits = f"{_MAX_ROWS:,} rows, {_MAX_COLUMNS:,} columns or {_MAX_CELLS:,} cells"
        raise ValueError(f"it has over {limits}. Split it")


def _choose(header: Sequence[str], rows: Sequence[Row], column: str | None) -> int:
    """Of columns with a usual name, the wordiest: one called "Ticket" often holds a number."""
    if column in header:
        return header.index(column)
    wanted = [label(column)] if column else _USUAL
    found = [number for number, name in enumerate(header) if label(name) in wanted]
    if found:
        return max(found, key=lambda n: sum(len(as_text(row["cells"][n])) for row in rows))
    problem = (
        f"there is no column `{column}`" if column else "no column is called `ticket`, `text` or the like"
    )
    names = one_line(", ".join(header), 300)
    raise ValueError(f"{problem}. Give --column one of these, or add a header row: {names}")


def _json_lines(text: str, lines: Sequence[str]) -> tuple[list[str], list[Row]]:
    whole = _json(text) if text.lstrip().startswith("[") else None
    if isinstance(whole, list):
        values = [(as_text(value), value) for value in whole]
    else:
        values = [(line, _json(line.strip().removesuffix(","))) for line in lines if line.strip()]
    header = list({key: None for _, value in values if isinstance(value, dict) for key in value})
    if values and not header:
        raise ValueError('it has no JSON object. Put one on each line, such as {"text": "…"}')
    _check_size(len(values), len(header))
    rows = [
        Row(cells=[value.get(key) for key in header], error="")
        if isinstance(value, dict)
        else Row(cells=[None] * len(header), error=f"Not a JSON object: {one_line(line, 2000)}")
        for line, value in values
    ]
    return header, rows


def _json(text: str) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"), strict=False)
    except (ValueError, RecursionError):
        return None


def _delimited(lines: Sequence[str], wanted: Sequence[str]) -> tuple[list[str], list[Row]]:
    """The header is the first of the fullest rows that name the ticket's column, under any separator."""
    csv.field_size_limit(_MAX_MEGABYTES * 2**20)
    candidates = [
        (any(label(cell[:100]) in wanted for cell in cells), _filled(cells), -place, delimiter)
        for delimiter in _DELIMITERS
        for place, (cells, _) in enumerate(islice(_records(lines, delimiter), _HEADER_WITHIN))
    ]
    if not candidates:
        return [], []
    _, _, place, delimiter = max(candidates, key=lambda candidate: candidate[:3])
    names = next(islice(_records(lines, delimiter), -place, None))[0]
    # With one column nothing separates, so a bare comma is part of the text.
    delimiter = delimiter if len(names) > 1 else "\x1f"
    records = dropwhile(lambda record: record[0] != names, _records(lines, delimiter))
    # Joined exports repeat the header.
    body = list(islice((record for record in records if record[0] != names), _MAX_ROWS + 1))
    _check_size(len(body), len(names))
    rows = [_row(cells, error, len(names), delimiter) for cells, error in body]
    return [name.strip() for name in names], rows


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _records(lines: Sequence[str], delimiter: str) -> Iterator[tuple[list[str], str]]:
    """Rows that are not empty, with what is wrong with each. A stray quote spoils only its own line."""
    dialect: Json = {"delimiter": delimiter, "skipinitialspace": True}
    start = 0
    while start < len(lines):
        reader = csv.reader((lines[n] for n in range(start, len(lines))), strict=True, **dialect)
        try:
            cells, error, used = next(reader), "", reader.line_num
        except csv.Error:
            (cells, error), used = _loosely(lines[start].rstrip("\r\n"), start + 1, dialect), 1
        if _filled(cells):
            yield cells, error
        start += used


def _loosely(line: str, number: int, dialect: Json) -> tuple[list[str], str]:
    if line.count('"') % 2 == 0:
        return next(csv.reader([line], **dialect)), ""
    return line.split(dialect["delimiter"]), f"Line {number} opens a quote that it does not close."


def _row(cells: list[str], error: str, width: int, delimiter: str) -> Row:
    """Cells beyond the header are kept, in the last column."""
    if _filled(cells[width:]):
        cells = [*cells[: width - 1], delimiter.join(cells[width - 1 :])]
        error = error or f"It has more cells than the header. Quote the text that holds `{delimiter}`."
    return Row(cells=[*cells, *[""] * width][:width], error=error)
