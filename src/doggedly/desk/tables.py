"""Reads tickets from the files that helpdesks and spreadsheets export, and writes the results beside them."""

import asyncio
import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from doggedly.base.encoding import decode_file, encoding_of
from doggedly.base.errors import DoggedlyError
from doggedly.base.text import Json, clip, digest, map_text, one_line, plural, storable, without_controls
from doggedly.desk.desk import MAX_FIELD, MAX_TICKET, SENDER, label, read_bytes
from doggedly.desk.markup import as_text, is_document, words
from doggedly.desk.state import Column, Layout, Row, Ticket
from doggedly.documents import delimited
from doggedly.documents.delimited import Record, filled
from doggedly.runtime.context import Context

MAX_ROWS = 100_000

Found = tuple[list[str], list[Row], list[str]]
"""The header, the rows, and notes on what is in neither."""

_BODIES = {
    *("ticket", "text", "message", "body", "description", "content", "question", "request", "details"),
    *("ticket_text", "ticket_description", "issue_description", "description_text", "email_body"),
    *("message_body", "body_text", "html_body", "comment", "inquiry", "enquiry"),
}
_SUBJECTS = ("subject", "ticket_subject", "email_subject", "summary", "title", "short_description")
_SENDERS = (
    *(SENDER, "sender_email", "from", "from_email", "from_address", "requester_email", "customer_email"),
    *("contact_email", "reporter_email", "reporter_emailaddress", "email", "email_address", "e_mail"),
)
# Anyone can choose a display name, so it is never taken for the sender.
_NAMES = ("customer", "customer_name", "requester", "requester_name", "reporter", "reporter_displayname")
USUAL = {*_BODIES, *_SUBJECTS}
_SAMPLED = 1000
_DEPTH = 4

Cells = Sequence[Any]

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_MAX_MEGABYTES = 200
_MAX_COLUMNS = 1000
_MAX_CELLS = 20_000_000
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LISTS = ("tickets", "issues", "conversations", "requests", "results", "records", "items", "data")

_ADDED = ("route", "reply", "summary", "error")
_IF_USED = ("priority", "would_run", "sources", "answered_by")
_UNFINISHED = {"error": "Not finished: the run is waiting or was stopped."}
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*")


# Tables with a header somewhere near the top: CSV and its kin, and the sheets of a workbook.


def from_text(text: str, wanted: Collection[str]) -> Found:
    lines = delimited.split_lines(text)
    delimiter, header = delimited.find_layout(lines, partial(names_any, wanted=wanted))
    return rows_under_header(header.cells, delimited.read_records(lines, delimiter), delimiter)


def rows_under_header(header: list[str], records: Iterable[Record], delimiter: str) -> Found:
    rows: list[Row] = []
    above: list[str] = []
    headers = 0
    for cells, error, _ in records:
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


def _row(cells: list[str], error: str, width: int, delimiter: str) -> Row:
    """Fit cells to the header's width. Extra cells are kept, in the last column."""
    if filled(cells[width:]):
        cells = [*cells[: width - 1], delimiter.join(cells[width - 1 :])]
        error = error or f"It has more cells than the header. Quote the text that holds `{delimiter}`."
    return Row(cells=[*cells, *[""] * width][:width], error=error)


# Finding the columns that hold a ticket's subject, its body and its fields.


class Columns:
    """A table's columns by name. The keys of a nested object count too, as in `fields.summary`."""

    def __init__(self, header: Sequence[str], rows: Sequence[Cells]) -> None:
        self._header, self._rows = header, rows
        found = (
            path for cells in rows[:_SAMPLED] for n, cell in enumerate(cells) for path in _paths((n,), cell)
        )
        self._all: list[Column] = [list(path) for path in dict.fromkeys(found)]

    def name(self, column: Column) -> str:
        return ".".join([self._header[column[0]], *column[1:]])

    def named(self, name: str) -> Column:
        """Find the column with a name that the user gave."""
        exact = [column for column in self._all if self.name(column) == name]
        if found := exact or self._wordiest({label(name)}):
            return found[0]
        raise ValueError(f"there is no column `{name}`. Give one of these: {self._listed()}")

    def layout(self, body: str | None, fields: Collection[str], known: Column | None) -> Layout:
        """Choose the columns of a ticket's subject, body and fields, never the column of `known` routes."""
        bodies = [self.named(body)] if body else self._wordiest(_BODIES)
        bodies = [column for column in bodies if column != known]
        subject = self._first(_SUBJECTS, [*bodies, known])
        # One called "Ticket" often holds a number, and one called "Comment" may hold staff's words.
        if not body and (subject or bodies[1:]):
            bodies = [column for column in bodies if self._has_words(column)] or bodies[: not subject]
        if not bodies and not subject:
            raise ValueError(
                "no column is called `ticket`, `text`, `subject` or the like. "
                f"Give --column one of these, or add a header row: {self._listed()}"
            )
        wanted: dict[str, Sequence[str]] = {name: (name,) for name in fields}
        wanted[SENDER] = _SENDERS
        wanted.setdefault("customer", _NAMES)
        found = {name: self._first(labels, [known]) for name, labels in wanted.items()}
        return Layout(subject=subject, bodies=bodies, fields={k: v for k, v in found.items() if v})

    def describe(self, layout: Layout) -> str:
        parts = {
            "subject": [layout["subject"]] if layout["subject"] else [],
            "text": layout["bodies"],
            **{name: [column] for name, column in layout["fields"].items()},
        }
        said = (
            f"the {part} from {', or else '.join(f'`{self.name(column)}`' for column in columns)}"
            for part, columns in parts.items()
            if columns
        )
        return f"Read {'; '.join(said)}."

    def _matching(self, labels: Collection[str]) -> list[Column]:
        """Find columns by label. A nested key matches by any ending of its path, if no column does."""
        for skipped in range(_DEPTH):
            endings = ((column, [self._header[column[0]], *column[1:]][skipped:]) for column in self._all)
            if found := [column for column, parts in endings if label(" ".join(parts)) in labels]:
                return found
        return []

    def _first(self, labels: Sequence[str], taken: Sequence[Column | None]) -> Column | None:
        return next((each for name in labels for each in self._matching({name}) if each not in taken), None)

    def _wordiest(self, labels: Collection[str]) -> list[Column]:
        return sorted(self._matching(labels), key=lambda column: -sum(map(len, self._texts(column))))

    def _has_words(self, column: Column) -> bool:
        return any(sum(map(str.isalpha, text)) > sum(map(str.isdigit, text)) for text in self._texts(column))

    def _texts(self, column: Column) -> Iterator[str]:
        return (as_text(cell(cells, column)) for cells in self._rows)

    def _listed(self) -> str:
        return one_line(", ".join(map(self.name, self._all)), 300)


def cell(cells: Cells, column: Column) -> Any:
    value = cells[column[0]]
    for key in column[1:]:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def ticket_of(cells: Cells, layout: Layout) -> Ticket:
    subject = words(cell(cells, layout["subject"])) if layout["subject"] else ""
    body = next(filter(None, (words(cell(cells, column)) for column in layout["bodies"])), "")
    fields = {
        name: storable(as_text(cell(cells, column))).strip() for name, column in layout["fields"].items()
    }
    return Ticket(subject=clip(subject, MAX_FIELD), ticket=clip(body, MAX_TICKET), fields=fields)


def _paths(path: tuple[Any, ...], value: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(value, dict) and not is_document(value) and len(path) < _DEPTH:
        for key, inner in value.items():
            yield from _paths((*path, key), inner)
    else:
        yield path


# Reading a whole file, with notes on what was left out.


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
            (header, rows, notes), plain = _read_workbook(data, sheet, wanted), False
        elif sheet:
            raise ValueError("it is no workbook, so it has no sheets. Leave --sheet out")
        else:
            (header, rows, notes), plain = _read_text(data, path, wanted)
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


def _read_text(data: bytes, path: Path, wanted: Collection[str]) -> tuple[Found, bool]:
    """Parse a text file as JSON or CSV. Also return whether it is plain UTF-8."""
    text = decode_file(data, str(path))
    is_json = path.suffix.lower() in JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', text)
    header, rows, notes = _read_json(text) if is_json else from_text(text, wanted)
    plain, damaged = text.encode(errors="replace") == data, text.count("\ufffd")
    encoding = "utf-8" if plain else encoding_of(data) or ""
    if damaged or not encoding.lower().startswith("utf"):
        lost = f", in which {plural(damaged, 'character')} could not be read" if damaged else ""
        notes = [f"Read as {encoding}{lost}. If letters look wrong, save the file as UTF-8.", *notes]
    return (header, rows, notes), plain


def _read_workbook(data: bytes, wanted_sheet: str | None, wanted: Collection[str]) -> Found:
    """Read the sheet that was named, or else the first that has a column of tickets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        grids = {name: book.get_sheet_by_name(name).to_python() for name in names}
    except CalamineError as error:
        cause = one_line(str(error)).rstrip(".")
        raise ValueError(f"it is no workbook that can be read ({cause}). Save it as CSV or .xlsx") from None
    texts = {name: ([_cell_text(cell) for cell in row] for row in grid) for name, grid in grids.items()}
    sheets = {name: [Record(row) for row in rows if filled(row)] for name, rows in texts.items()}
    headers = {
        name: delimited.find_header(records, partial(names_any, wanted=wanted)).cells
        for name, records in sheets.items()
        if records
    }
    if wanted_sheet and wanted_sheet not in headers:
        raise ValueError(
            f"it has no sheet `{wanted_sheet}` with rows. Give --sheet one of: {', '.join(headers)}"
        )
    if not headers:
        return [], [], []
    chosen = wanted_sheet or max(headers, key=lambda name: names_any(headers[name], wanted))
    header, rows, notes = rows_under_header(headers[chosen], sheets[chosen], ",")
    if others := [f"`{name}` ({plural(len(sheets[name]), 'row')})" for name in headers if name != chosen]:
        notes.append(f"Read the sheet `{chosen}`, and not {', '.join(others)}. --sheet chooses another.")
    return header, rows, notes


def _cell_text(cell: Any) -> str:
    """Convert a cell to text. A workbook keeps every number as a float, order numbers too."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _read_json(text: str) -> Found:
    """Read a JSON list, an object that holds one, or a value on each line, which may hold a list too."""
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


# Writing results beside the input's columns, in cells that no spreadsheet or terminal will run.


def default_path(source: Path, *, rehearsal: bool) -> Path:
    """Name the results file. A draft or a scoring run gets another name, to spare real results."""
    suffix = source.suffix.lower()
    kind = ".jsonl" if suffix in JSON_SUFFIXES else ".tsv" if suffix == ".tsv" else ".csv"
    return source.with_name(f"{source.stem}-{'rehearsed' if rehearsal else 'triaged'}{kind}")


def check_writable(path: Path, inputs: Sequence[str | Path | None]) -> None:
    if any(other and os.path.realpath(path) == os.path.realpath(other) for other in inputs):
        raise DoggedlyError(f"The results would overwrite {path}, which is an input. Give another --out.")
    in_the_way = os.path.exists(path) and not os.path.isfile(path)
    if in_the_way or not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        raise DoggedlyError(
            f"Cannot write {path}. Give --out a file in a folder that exists and is writable."
        )
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DoggedlyError(f"Cannot write the workbook {path}. Give --out a .csv, .tsv or .jsonl file.")


def table_text(
    path: Path, header: Sequence[str], rows: Sequence[list[Any]], found: Sequence[Json | None], *, bom: bool
) -> str:
    """Format the rows with their results, in the format that the path's suffix names."""
    added = [*_ADDED, *(key for key in _IF_USED if any(result and result.get(key) for result in found))]
    names = _distinct(list(map(without_controls, header)), added)
    table = [
        [*cells, *((result or _UNFINISHED).get(key, "") for key in added)]
        for cells, result in zip(rows, found, strict=True)
    ]
    table = map_text(without_controls, table)
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        objects = [json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) for row in table]
        text = "[\n" + ",\n".join(objects) + "\n]\n" if suffix == ".json" else "\n".join(objects) + "\n"
    else:
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerows([inert(as_text(cell)) for cell in row] for row in [names, *table])
        text = "\ufeff" * bom + buffer.getvalue()
    return text


def inert(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


async def write_results(context: Context, path: Path, text: str) -> None:
    """Write a file of results. One in the way is kept, unless it is exactly as some run of triage left it."""
    path, data, records = path.resolve(), storable(text).encode(), context.services.records

    def name(content: bytes) -> str:
        return f"triage:wrote:{digest([str(path), hashlib.sha256(content).hexdigest()])}"

    ours = os.path.isfile(path) and await records.recall(name(await asyncio.to_thread(path.read_bytes)))
    await records.remember(name(data), True)
    _, kept = await context.services.write_out({path.name: data}, str(path.parent), overwrite=bool(ours))
    for backup in kept:
        await context.emit("notice", f"The file that was at {path} is kept as {backup}.")


def _distinct(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """Make the column names unique: the input's, then ours, so that neither replaces the other."""
    names: list[str] = []
    for number, name in enumerate([*header, *added]):
        while name and name.casefold() in map(str.casefold, names):
            name = f"triage_{name}" if number >= len(header) else f"{name}_{number + 1}"
        names.append(name or f"column_{number + 1}")
    return names
