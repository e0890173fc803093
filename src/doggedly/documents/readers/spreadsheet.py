"""A workbook's sheets as tables. Figures keep every digit, and their percent or currency sign."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

from doggedly.base.text import plural
from doggedly.documents.readers import Content, marks

_NO_RESULT = re.compile(rb'<c (?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_CURRENCY = re.compile(r'\[\$([^\]-]+)|(?<!\[)([$€£¥₹₩])|"\s*([A-Z]{3})\s*"')
_LITERAL = re.compile(r'"[^"]*"|[\\_].|\[[^\]]*\]')
_FIGURE = re.compile(r"[^\w]*\d[\d\W]*")
_POSITIONS: dict[str, marks.Style] = {"superscript": "raised", "subscript": "lowered"}
_MAX_MERGED = 1000


def read_xlsx(data: bytes, archive: zipfile.ZipFile) -> Content:
    import openpyxl  # type: ignore[import-untyped, unused-ignore]

    with warnings.catch_warnings(action="ignore"):  # About what it could not write back.
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True, rich_text=True, keep_links=False)
    sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
    unsaved = sum(len(_NO_RESULT.findall(archive.read(name))) for name in sheets)
    problem = f"the result of {plural(unsaved, 'formula')} is not in the file; open it and save it again"
    text = marks.paragraphs(block for sheet in book.worksheets for block in _sheet(sheet))
    return Content(text=text, problems=[problem] if unsaved else [])


def read_other_workbook(data: bytes) -> Content:
    """Read XLS, XLSB or ODS, for which the library gives values and no formats."""
    from python_calamine import CalamineWorkbook

    book, blocks = CalamineWorkbook.from_filelike(io.BytesIO(data)), []
    for name in book.sheet_names:
        rows = [[_value(cell) for cell in row] for row in book.get_sheet_by_name(name).to_python()]
        blocks += _section(name, rows)
    problem = "its number formats were not read, so 15% reads as 0.15; save it as XLSX to keep them"
    return Content(text=marks.paragraphs(blocks), problems=[problem])


def _sheet(sheet: Any) -> list[str]:
    # The public `rows` would create every cell up to the last one that has a format.
    cells = {place: cell for place, cell in sheet._cells.items() if cell.value is not None}
    texts = {place: _cell(cell) for place, cell in cells.items()}
    for area in sheet.merged_cells.ranges:
        # A label beside several rows belongs to each. A figure would then be counted twice.
        if isinstance(getattr(cells.get(corner := (area.min_row, area.min_col)), "value", 0), str):
            below = range(area.min_row, min(area.max_row + 1, area.min_row + _MAX_MERGED))
            texts |= {(row, area.min_col): texts[corner] for row in below}
    columns, used = sorted({column for _, column in texts}), {row for row, _ in texts}
    numbers = sorted(used | {row + 1 for row in used})
    rows = [[texts.get((row, column), "") for column in columns] for row in numbers]
    comments = [f"Comment on {c.coordinate}: {c.comment.text}" for c in cells.values() if c.comment]
    name = sheet.title if sheet.sheet_state == "visible" else f"{sheet.title} (a hidden sheet)"
    return [*_section(name, rows), *map(marks.plain, comments)]


def _section(name: str, rows: Sequence[Sequence[str]]) -> list[str]:
    blocks = list(_blocks(rows))
    return [f"# {name}", *blocks] if any(blocks) else []


def _blocks(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Split rows into tables and their titles. An empty row ends a table only if a header comes next."""
    table: list[Sequence[str]] = []
    titles: list[Sequence[str]] = []
    gap = figures = False
    for row in rows:
        filled = [cell for cell in row if cell.strip()]
        if not filled:
            gap = True
        elif len(filled) == 1 and (gap or not table):
            titles.append(row)
        else:
            numeric = any(_FIGURE.fullmatch(cell) for cell in filled)
            years = all(re.fullmatch(r"(19|20)\d\d", c) or not _FIGURE.fullmatch(c) for c in filled)
            if not table or (gap and figures and years):
                yield marks.table(table)
                yield from (marks.plain("".join(title)) for title in titles)
                table, titles, figures = [], [], False
            table += [*titles, row]
            titles, gap, figures = [], False, figures or numeric
    yield marks.table(table)
    yield from (marks.plain("".join(title)) for title in titles)


def _cell(cell: Any) -> str:
    if isinstance(cell.value, list):
        return marks.styled((str(run), _style(getattr(run, "font", cell.font))) for run in cell.value)
    return marks.marked(_value(cell.value, cell.number_format), _style(cell.font))


def _style(font: Any) -> marks.Style:
    return "struck" if font.strike else _POSITIONS.get(font.vertAlign, "")


def _value(value: Any, form: str = "") -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if "%" in _LITERAL.sub("", form):
        return f"{value * 100:.15g}%"
    if re.fullmatch("00+", form) and value == int(value):
        return f"{int(value):0{len(form)}}"
    figure = str(value) if isinstance(value, int) else f"{value:.15g}"
    if not (currency := _CURRENCY.search(form)):
        return figure
    sign = currency[currency.lastindex or 0]
    return f"{figure} {sign}" if sign.isalpha() else f"{'-' * (value < 0)}{sign}{figure.lstrip('-')}"
