"""Reading tickets from a file as helpdesks and spreadsheets save them. What is left out is told."""

import csv
import io
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from doggedly.agents.triage import delimited
from doggedly.agents.triage.columns import USUAL, Columns
from doggedly.agents.triage.delimited import MAX_ROWS, Found
from doggedly.agents.triage.desk import label
from doggedly.agents.triage.files import read_bytes
from doggedly.agents.triage.markup import as_text
from doggedly.agents.triage.state import Column, Layout, Row
from doggedly.core.encoding import decode_file, encoding_of
from doggedly.core.errors import DoggedlyError
from doggedly.core.text import one_line, plural

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_MAX_MEGABYTES = 200
_MAX_COLUMNS = 1000
_MAX_CELLS = 20_000_000
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LISTS = ("tickets", "issues", "conversations", "requests", "results", "records", "items", "data")


@dataclass(frozen=True, kw_only=True)
class Table:
    header: list[str]
    rows: list[Row]
    layout: Layout
    known: Column | None
    """The column of known routes."""
    notes: list[str]
    for_excel: bool
    """It was not plain UTF-8, so its owner's spreadsheet may need a byte-order mark to read ours."""


def read_table(
    path: Path,
    column: str | None = None,
    *,
    sheet: str | None = None,
    fields: Collection[str] = (),
    score: str | None = None,
) -> Table:
    data = read_bytes(path, _MAX_MEGABYTES)
    wanted = {label(column)} if column else USUAL
    try:
        if data.startswith(_WORKBOOK):
            (header, rows, notes), plain = _workbook(data, sheet, wanted), False
        elif sheet:
            raise ValueError("it is no workbook, so it has no sheets. Leave --sheet out")
        else:
            (header, rows, notes), plain = _text(data, path, wanted)
        _check_size(len(rows), len(header))
        if not rows:
            raise ValueError(
                "it has no tickets under a header. Add a row that names the columns, and some more"
            )
        columns = Columns(header, [row["cells"] for row in rows])
        known = columns.named(score) if score else None
        layout = columns.layout(column, fields, known)
    except (ValueError, csv.Error) as error:
        raise DoggedlyError(f"Cannot use {path}: {error}.") from None
    notes = [columns.describe(layout), *notes]
    notes += [f"No column holds the field `{name}`." for name in fields if name not in layout["fields"]]
    return Table(header=header, rows=rows, layout=layout, known=known, notes=notes, for_excel=not plain)


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > _MAX_COLUMNS or rows * columns > _MAX_CELLS:
        limits = f"{MAX_ROWS:,} rows, {_MAX_COLUMNS:,} columns or {_MAX_CELLS:,} cells"
        raise ValueError(f"it has over {limits}. Split it")


def _text(data: bytes, path: Path, wanted: Collection[str]) -> tuple[Found, bool]:
    """Also whether it is plain UTF-8."""
    text = decode_file(data, str(path))
    is_json = path.suffix.lower() in JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', text)
    header, rows, notes = _json(text) if is_json else delimited.from_text(text, wanted)
    plain, damaged = text.encode(errors="replace") == data, text.count("\ufffd")
    encoding = "utf-8" if plain else encoding_of(data) or ""
    if damaged or not encoding.lower().startswith("utf"):
        lost = f", in which {plural(damaged, 'character')} could not be read" if damaged else ""
        notes = [f"Read as {encoding}{lost}. If letters look wrong, save the file as UTF-8.", *notes]
    return (header, rows, notes), plain


def _workbook(data: bytes, wanted_sheet: str | None, wanted: Collection[str]) -> Found:
    """One sheet: the one that was named, or else the first that has a column of tickets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        grids = {name: book.get_sheet_by_name(name).to_python() for name in names}
    except CalamineError as error:
        cause = one_line(str(error)).rstrip(".")
        raise ValueError(f"it is no workbook that can be read ({cause}). Save it as CSV or .xlsx") from None
    texts = {name: ([_shown(cell) for cell in row] for row in grid) for name, grid in grids.items()}
    sheets = {name: [(row, "") for row in rows if delimited.filled(row)] for name, rows in texts.items()}
    headers = {name: delimited.find_header(records, wanted) for name, records in sheets.items() if records}
    if wanted_sheet and wanted_sheet not in headers:
        raise ValueError(
            f"it has no sheet `{wanted_sheet}` with rows. Give --sheet one of: {', '.join(headers)}"
        )
    if not headers:
        return [], [], []
    chosen = wanted_sheet or max(headers, key=lambda name: delimited.names_any(headers[name], wanted))
    header, rows, notes = delimited.under(headers[chosen], sheets[chosen], ",")
    if others := [f"`{name}` ({plural(len(sheets[name]), 'row')})" for name in headers if name != chosen]:
        notes.append(f"Read the sheet `{chosen}`, and not {', '.join(others)}. --sheet chooses another.")
    return header, rows, notes


def _shown(cell: Any) -> str:
    """A workbook keeps every number as a float, order numbers too."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _json(text: str) -> Found:
    """A list, an object that holds one, or a value on each line. Each of those may hold a list too."""
    whole = _parsed(text)
    if isinstance(whole, list | dict):
        lines = [(as_text(whole), whole)]
    else:
        raw = io.StringIO(text, newline="").readlines()
        lines = [(line, _parsed(line.strip().removesuffix(","))) for line in raw if line.strip()]
    values: list[tuple[str, Any]] = []
    notes: dict[str, None] = {}
    for line, value in lines:
        inner, note = _unwrapped(value)
        values += [(line, value)] if inner is None else [(as_text(each), each) for each in inner]
        notes |= {note: None} if note else {}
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
    return header, rows, list(notes)


def _unwrapped(value: Any, depth: int = 3) -> tuple[list[Any] | None, str]:
    """The tickets in a list or in an API's reply, with a note on where. None for a single ticket."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None, ""
    lists = [
        key for key, item in value.items() if isinstance(item, list) and any(type(x) is dict for x in item)
    ]
    usual = [key for name in _LISTS for key in value if label(key) == name and isinstance(value[key], list)]
    has_text = any(label(key) in USUAL and isinstance(item, str) for key, item in value.items())
    if "tickets" not in map(label, usual) and (has_text or "fields" in value):
        return None, ""
    if key := next(iter(usual), None) or max(lists, key=lambda key: len(value[key]), default=None):
        others = ", ".join(f"`{other}`" for other in lists if other != key)
        return value[key], f"Read the list `{key}`, and not {others}." if others else ""
    inner = (_unwrapped(item, depth - 1) for item in value.values() if depth and isinstance(item, dict))
    return next((found for found in inner if found[0] is not None), (None, ""))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"), strict=False)
    except (ValueError, RecursionError):
        return None
