"""From words on a page to lines, columns and tables. A PDF says only where each word is drawn."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from doggedly.sources.readers import marks

Band = tuple[float, float]
"""The left and right edges of a column."""

_MIN_ROWS = 3
_MARGIN_LINES = 3
_LIST_MARK = re.compile(r"\W|\(?(?:\d+|[a-z]|[ivx]+)[.)]|\[\d+\]")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    left: float
    right: float
    base: float
    height: float
    gap: str
    """What comes before it: a "space" that the file has, one that was "guessed", or "none"."""
    struck: bool = False


@dataclass
class _Cell:
    """Words on one line with no wide gap between them."""

    left: float
    right: float
    base: float
    height: float
    words: list[Word] = field(default_factory=list)
    runs: list[tuple[str, marks.Style]] = field(default_factory=list)

    @property
    def text(self) -> str:
        return marks.styled(self.runs)


Line = list[_Cell]


class Layout:
    """Give it the pages in order: a table may go on from one to the next."""

    def __init__(self) -> None:
        self._open_table: list[str] = []

    def page(self, words: Sequence[Word]) -> str:
        lines, header, self._open_table = _lines(words), self._open_table, []
        blocks, start, done = [], 0, 0
        while start < len(lines):
            end, bands = _aligned(lines, start)
            run = lines[start:end]
            split = [number for number, line in enumerate(run, 1) if len(line) > 1]
            continues = start <= _MARGIN_LINES and len(header) == len(bands)
            if len(bands) < 2 or len(split) < (1 if continues else _MIN_ROWS):
                start += 1
                continue
            if _are_columns(columns := _columns(run, bands), bands):
                blocks.append(_prose(lines[done:start]))
                blocks += [_prose([[cell] for cell in column]) for column in columns]
            else:
                end, rows = start + split[-1], _rows(run[: split[-1]], bands)
                above = _tight_header(lines[start - 1], run[0], bands) if start > done else []
                rows = [above, *rows] if above else rows
                blocks.append(_prose(lines[done : start - bool(above)]))
                continues = continues and rows[0] != header and _shape(rows[0]) != _shape(header)
                blocks.append(marks.table(rows, header=not continues))
                if len(lines) - end <= _MARGIN_LINES:
                    self._open_table = header if continues else rows[0]
            start = done = end
        return marks.paragraphs([*blocks, _prose(lines[done:])])


def _lines(words: Sequence[Word]) -> list[Line]:
    """In the order in which they are drawn, which is the order of reading in most files."""
    lines: list[Line] = []
    for word in words:
        cell = lines[-1][-1] if lines else None
        size = max(word.height, cell.height) if cell else 0
        if not cell or abs(word.base - cell.base) > 0.6 * size or word.left < cell.right - 2 * size:
            lines.append([_Cell(word.left, word.right, word.base, word.height)])
        elif word.left - cell.right > 0.8 * size and word.gap != "none" and not _is_list_mark(lines[-1]):
            lines[-1].append(_Cell(word.left, word.right, word.base, word.height))
        _add(lines[-1][-1], word)
    return lines


def _add(cell: _Cell, word: Word) -> None:
    style: marks.Style = "struck" if word.struck else ""
    rise, small = (word.base - cell.base) / (cell.height or 1), word.height < 0.9 * cell.height
    if not style and re.fullmatch(r"[\d+\-−]", word.text):
        style = "raised" if rise > (0.12 if small else 0.25) else "lowered" if small and rise < -0.08 else ""
    if cell.runs and word.gap != "none":
        last = cell.runs[-1][1]
        touching = word.gap == "guessed" and word.left - cell.right < 0.12 * cell.height
        if not (touching and {style, last} & {"raised", "lowered"}):
            cell.runs.append((" ", "struck" if style == last == "struck" else ""))
    if style in ("", "struck") and word.height > 0.9 * cell.height:
        if word.height > 1.1 * cell.height and rise < -0.2 and word.gap == "none" and cell.text.isdecimal():
            cell.runs = [(cell.text, "raised")]  # A footnote's own number.
        cell.base, cell.height = word.base, word.height
    cell.words.append(word)
    cell.runs.append((word.text, style))
    cell.right = max(cell.right, word.right)


def _is_list_mark(line: Line) -> bool:
    return len(line) == 1 and bool(_LIST_MARK.fullmatch(line[0].text))


def _aligned(lines: Sequence[Line], start: int) -> tuple[int, list[Band]]:
    """How far the lines go on without closing a gap between the first one's cells, and their columns."""
    bands: list[Band] = []
    if len(lines[start]) < 2:
        return start + 1, bands
    for end in range(start, len(lines)):
        line, before = lines[end], lines[end - 1][0]
        bridges = any(sum(c.left < right and left < c.right for left, right in bands) > 1 for c in line)
        finer = all(_is_finer(each, bands) for each in lines[end : end + 2])
        if end > start and (bridges or finer or abs(before.base - line[0].base) > 5 * before.height):
            return end, bands
        edges, bands = sorted([*bands, *((cell.left, cell.right) for cell in line)]), []
        for left, right in edges:
            if bands and left <= bands[-1][1]:
                bands[-1] = bands[-1][0], max(right, bands[-1][1])
            else:
                bands.append((left, right))
    return len(lines), bands


def _is_finer(line: Line, bands: Sequence[Band]) -> bool:
    """It has two cells in one column, as a table has under a page's running head."""
    return any(sum(c.left < right and left < c.right for c in line) > 1 for left, right in bands)


def _place(cell: _Cell, bands: Sequence[Band]) -> int:
    return bisect_right(bands, cell.left, key=lambda band: band[0]) - 1


def _columns(lines: Sequence[Line], bands: Sequence[Band]) -> list[list[_Cell]]:
    columns: list[list[_Cell]] = [[] for _ in bands]
    for cell in (cell for line in lines for cell in line):
        columns[_place(cell, bands)].append(cell)
    return columns


def _are_columns(columns: Sequence[Sequence[_Cell]], bands: Sequence[Band]) -> bool:
    """Prose set in columns is wordy in each, and they are about as wide. A table has a short header."""
    texts = [[cell.text for cell in column] for column in columns]
    widths = [right - left for left, right in bands]
    wordy = all(median(len(re.findall(r"[^\W\d]{2,}", text)) for text in column) >= 3 for column in texts)
    flowing = all(sum(text[0].islower() for text in column[1:]) >= len(column) / 4 for column in texts)
    headed = all(len(column[0].split()) <= 3 for column in texts)
    return wordy and min(widths) > 0.55 * max(widths) and (flowing or not headed)


def _rows(lines: Sequence[Line], bands: Sequence[Band]) -> list[list[str]]:
    """Words keep their order. A cell whose text wraps is drawn whole before the next one."""
    rows: list[list[str]] = []
    last, base = len(bands), 0.0
    for cell in (cell for line in lines for cell in line):
        place, drop = _place(cell, bands), (base - cell.base) / (cell.height or 1)
        wraps = place == last and drop < 1.35 and not all(_shape([cell.text, rows[-1][place][-1]]))
        if place < last or (drop > 0.9 and not wraps):
            rows.append([""] * len(bands))
        rows[-1][place] = f"{rows[-1][place]} {cell.text}".strip().replace("\ufffe ", "\ufffe")
        last, base = place, cell.base
    return rows


def _tight_header(line: Line, first: Line, bands: Sequence[Band]) -> list[str]:
    """Names that are wider than their columns stand too close to look like cells."""
    if not 0 < line[0].base - first[0].base < 2.5 * first[0].height:
        return []
    cells: Line = []
    for word in (word for cell in line for word in cell.words):
        if not cells or word.left - cells[-1].right > 0.42 * cells[-1].height:
            cells.append(_Cell(word.left, word.right, word.base, word.height))
        _add(cells[-1], word)
    fits = all(c.left < right and left < c.right for c, (left, right) in zip(cells, bands, strict=False))
    return [cell.text for cell in cells] if fits and len(cells) == len(bands) else []


def _shape(row: Sequence[str]) -> list[bool]:
    """Which cells hold figures."""
    return [bool(re.search(r"\d", cell)) for cell in row]


def _prose(lines: Sequence[Line]) -> str:
    return marks.plain("".join(_with_breaks(lines)))


def _with_breaks(lines: Sequence[Line]) -> Iterator[str]:
    drops = [above[0].base - below[0].base for above, below in pairwise(lines)]
    usual = median(drops) if drops else 0
    for number, line in enumerate(lines):
        if number:
            apart = drops[number - 1] > 1.35 * usual > 0 and not lines[number - 1][-1].text.endswith("\ufffe")
            yield "\n\n" if apart else "\n"
        yield " ".join(cell.text for cell in line)
