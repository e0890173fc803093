"""Filtering and totalling a whole table by code, since a model sees only some rows and adds badly."""

import operator
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from doggedly.base.text import one_line, plural
from doggedly.documents.document import Table

Row = Sequence[str]

MAX_LISTED = 40
_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_AMOUNT = re.compile(
    r"(?P<sign>[-−(]?)\+?(?P<before>[$€£¥₹₩]|[A-Z]{3} )? ?(?P<inner>-?)"
    r"(?P<digits>\d[\d.,'’ \xa0\u202f]{0,40}?|\.\d+)(?P<power>[eE][-+]?\d\d?)?"
    r" ?(?P<after>%|[a-zA-Z]{1,6}|[$€£¥₹₩])?(?P<trailing>-?)\)?"
)
_DECIMAL_COMMA = re.compile(r"[\d. \xa0\u202f]*,(?:\d{1,2}|\d{4,})|.*\..*,\d+|0,\d+|\d{1,3}(\.\d{3}){2,}")
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-")
_ISO_DATE = re.compile(r"\d{4}-\d\d.*")
_TOTAL = re.compile(
    r"\W*((grand |sub-?)?totals?|sum|summe|gesamt)(\W*$|:| \(| for )|.* (sub)?total\W*$", re.I
)


class Condition(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    column: str
    op: Literal["=", "!=", "<", "<=", ">", ">=", "contains"]
    value: str


class Query(BaseModel):
    passage: int
    compute: Literal["sum", "mean", "min", "max", "count", "list"]
    column: str = ""
    where: list[Condition] = []
    group_by: str = ""


def run(query: Query, table: Table) -> str:
    """Run a query and word its result, with whatever was left out. Raises ValueError for the model."""
    width = len(table.columns)
    whole = [[*row, *[""] * (width - len(row))] for row in table.rows]
    rows: list[Row] = [row for row in whole if not _TOTAL.match(next(filter(None, row), ""))]
    notes = [f"{plural(len(whole) - len(rows), 'row')} of totals left out"] if len(rows) < len(whole) else []
    count = len(rows)
    for condition in query.where:
        rows = _matching(rows, condition, table, notes)
    where = " and ".join(f"{each.column} {each.op} {each.value}" for each in query.where)
    scope = f"{len(rows):,} of {plural(count, 'row')}" + (f", those where {where}" if where else "")
    result = _list(rows, query, table) if query.compute == "list" else _totals(rows, query, table, notes)
    return f"Computed from {'; '.join([scope, *dict.fromkeys(notes)])}.\n{result}"


def _matching(rows: Sequence[Row], condition: Condition, table: Table, notes: list[str]) -> list[Row]:
    column, wanted = _column(table, condition.column), condition.value.strip().casefold()
    if condition.op == "contains":
        return [row for row in rows if wanted in row[column].casefold()]
    compare, amounts = _COMPARISONS[condition.op], _Amounts(table, column)
    number = _amount(condition.value, decimal_comma=False)[0]
    if condition.op in ("=", "!="):
        same = [r[column].casefold() == wanted or amounts.of(r[column]) == number is not None for r in rows]
        return [row for row, equal in zip(rows, same, strict=True) if compare(equal, True)]
    target: Any = wanted if _ISO_DATE.fullmatch(wanted) else number
    if target is None:
        raise ValueError(f"{condition.op} needs a number, or a date such as 2024-05-31.")
    cells = [row[column] for row in rows]
    values: list[Any] = list(map(amounts.of, cells))
    if target is wanted:
        values = [cell[: len(wanted)] if _ISO_DATE.fullmatch(cell) else None for cell in cells]
    if cells and all(value is None for value in values):
        raise ValueError(f"`{condition.column}` has values such as `{cells[0]}`; filter it with `contains`.")
    if unread := values.count(None):
        notes.append(f"{plural(unread, 'row')} left out whose {condition.column} cannot be compared")
    return [
        row for row, value in zip(rows, values, strict=True) if value is not None and compare(value, target)
    ]


def _totals(rows: Sequence[Row], query: Query, table: Table, notes: list[str]) -> str:
    by = _column(table, query.group_by) if query.group_by else None
    groups: dict[str, list[Row]] = {"": list(rows)} if by is None else {}
    for row in rows:
        if by is not None:
            groups.setdefault(row[by] or "(empty)", []).append(row)
    if query.compute == "count":
        results = {name: (Decimal(len(group)), "") for name, group in groups.items()}
    else:
        amounts = _Amounts(table, _column(table, query.column))
        results = {name: found for name, group in groups.items() if (found := amounts.total(group, query))}
        notes += amounts.notes(rows, query.column)
    what = "Count of rows" if query.compute == "count" else f"{query.compute.title()} of {query.column}"
    ranked = sorted(results.items(), key=lambda item: item[1][0], reverse=query.compute != "min")
    lines = [f"{name}: {_written(value)}{unit}" for name, (value, unit) in ranked]
    if by is None:
        return f"{what}{lines[0] if lines else ': there is no figure'}"
    return "\n".join([f"{what} by {query.group_by}:", *_first(lines)])


def _list(rows: Sequence[Row], query: Query, table: Table) -> str:
    """List the rows, with the largest first if a column is named."""
    if query.column:
        amounts = _Amounts(table, column := _column(table, query.column))
        rows = sorted(rows, key=lambda row: -(amounts.of(row[column]) or 0))
    return "\n".join(one_line(" | ".join(row), 400) for row in [table.columns, *rows][: MAX_LISTED + 1]) + (
        f"\nand {len(rows) - MAX_LISTED:,} more" if len(rows) > MAX_LISTED else ""
    )


def _written(value: Decimal) -> str:
    return f"{Decimal(f'{value:.4f}' if abs(value) >= 1 else f'{value:.5g}').normalize():,f}"


def _first(lines: list[str]) -> list[str]:
    return lines[:MAX_LISTED] + [f"and {len(lines) - MAX_LISTED:,} more"] * (len(lines) > MAX_LISTED)


def _column(table: Table, name: str) -> int:
    names = [" ".join(column.split()).casefold() for column in table.columns]
    if names.count(wanted := " ".join(name.split()).casefold()) != 1:
        raise ValueError(f"name one column, not `{name}`. The columns are: {', '.join(table.columns)}.")
    return names.index(wanted)


class _Amounts:
    """A column's numbers. The whole column decides whether a comma is its decimal mark."""

    def __init__(self, table: Table, column: int) -> None:
        cells = (_AMOUNT.fullmatch(row[column]) for row in table.rows if len(row) > column)
        self._digits = [cell["digits"].strip() for cell in cells if cell]
        self._column = column
        self._decimal_comma = any(map(_DECIMAL_COMMA.fullmatch, self._digits))

    def of(self, cell: str) -> Decimal | None:
        return _amount(cell, decimal_comma=self._decimal_comma)[0]

    def total(self, rows: Sequence[Row], query: Query) -> tuple[Decimal, str] | None:
        read = [_amount(row[self._column], decimal_comma=self._decimal_comma) for row in rows]
        values, units = [value for value, _ in read if value is not None], {unit for _, unit in read if unit}
        if len(units) > 1:
            raise ValueError(f"`{query.column}` mixes {' and '.join(sorted(units))}; filter it to one unit.")
        if not values:
            return None
        total = sum(values, Decimal(0))
        results = {"sum": total, "mean": total / len(values), "min": min(values), "max": max(values)}
        return results[query.compute], "".join(f" {unit}" for unit in units)

    def notes(self, rows: Sequence[Row], name: str) -> list[str]:
        unread = [row[self._column] for row in rows if self.of(row[self._column]) is None]
        example = one_line(next(filter(None, unread), "an empty cell"), 30)
        notes = [f"{plural(len(unread), 'row')} left out whose {name} is no number, such as {example}"]
        marked = [digits for digits in self._digits if not digits.isdecimal()]
        unclear = marked and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits) for digits in marked)
        return notes * bool(unread) + (
            [f"the point in {marked[0]} taken as a decimal point"] if unclear else []
        )


def _amount(cell: str, *, decimal_comma: bool) -> tuple[Decimal | None, str]:
    if not (found := _AMOUNT.fullmatch(cell.translate(_FULL_WIDTH).strip())):
        return None, ""
    digits = re.sub(r"[^\d.,]", "", found["digits"])
    digits = digits.translate(str.maketrans(".,", ",.")) if decimal_comma else digits
    if not re.fullmatch(r"(\d{0,20}|\d{1,3}(,\d{2,3}){0,5},\d{3})(\.\d+)?", digits):
        return None, ""
    sign = -1 if found["sign"] or found["inner"] or found["trailing"] else 1
    return sign * Decimal(digits.replace(",", "") + (found["power"] or "")), (
        found["before"] or found["after"] or ""
    ).strip()
