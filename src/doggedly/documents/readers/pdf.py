"""Reading a PDF. PDFium says only where each word is drawn, so lines, columns and tables are worked out."""

import ctypes
import re
import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median
from typing import Any

import pypdfium2
from pypdfium2 import raw

from doggedly.base.text import one_line
from doggedly.documents.document import SourceError
from doggedly.documents.readers import Content, marks

Band = tuple[float, float]
"""The left and right edges of a column."""

_MIN_ROWS = 3
_MARGIN_LINES = 3
_LIST_MARK = re.compile(r"\W|\(?(?:\d+|[a-z]|[ivx]+)[.)]|\[\d+\]")

Stroke = tuple[float, float, float]
"""A level line: its left end, its right end and its height on the page."""

_PDFIUM = threading.Lock()  # It is not thread-safe, even across documents.
# PDFium marks a hyphen at the end of a line with U+FFFE or U+0002.
_WORD = re.compile(r"[^\s\ufffe]+\ufffe?|\ufffe")
_HYPHENATED = re.compile(r"(?<!\w)(\w*)\ufffe\n?(\w*)")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_DIGIT = re.compile(r"\d")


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
    """Turns each page's words into text. Give it the pages in order, since a table may span them."""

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
                continues = continues and rows[0] != header and _has_figures(rows[0]) != _has_figures(header)
                blocks.append(marks.table(rows, header=not continues))
                if len(lines) - end <= _MARGIN_LINES:
                    self._open_table = header if continues else rows[0]
            start = done = end
        return marks.paragraphs([*blocks, _prose(lines[done:])])


def _lines(words: Sequence[Word]) -> list[Line]:
    """Group words into lines, in the order of drawing, which is the order of reading in most files."""
    lines: list[Line] = []
    for word in words:
        cell = lines[-1][-1] if lines else None
        size = max(word.height, cell.height) if cell else 0
        if not cell or abs(word.base - cell.base) > 0.6 * size or word.left < cell.right - 2 * size:
            lines.append([_Cell(word.left, word.right, word.base, word.height)])
        elif word.left - cell.right > 0.8 * size and word.gap != "none" and not _is_list_mark(lines[-1]):
            lines[-1].append(_Cell(word.left, word.right, word.base, word.height))
        _add_word(lines[-1][-1], word)
    return lines


def _add_word(cell: _Cell, word: Word) -> None:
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
    """Find how far lines go on without closing a gap between the first one's cells, and their columns."""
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
    """Tell whether a line has two cells in one column, as a table has under a page's running head."""
    return any(sum(c.left < right and left < c.right for c in line) > 1 for left, right in bands)


def _column_of(cell: _Cell, bands: Sequence[Band]) -> int:
    return bisect_right(bands, cell.left, key=lambda band: band[0]) - 1


def _columns(lines: Sequence[Line], bands: Sequence[Band]) -> list[list[_Cell]]:
    columns: list[list[_Cell]] = [[] for _ in bands]
    for cell in (cell for line in lines for cell in line):
        columns[_column_of(cell, bands)].append(cell)
    return columns


def _are_columns(columns: Sequence[Sequence[_Cell]], bands: Sequence[Band]) -> bool:
    """Tell prose columns, which are wordy and about equally wide, from a table, which has a short header."""
    texts = [[cell.text for cell in column] for column in columns]
    widths = [right - left for left, right in bands]
    wordy = all(median(len(re.findall(r"[^\W\d]{2,}", text)) for text in column) >= 3 for column in texts)
    flowing = all(sum(text[0].islower() for text in column[1:]) >= len(column) / 4 for column in texts)
    headed = all(len(column[0].split()) <= 3 for column in texts)
    return wordy and min(widths) > 0.55 * max(widths) and (flowing or not headed)


def _rows(lines: Sequence[Line], bands: Sequence[Band]) -> list[list[str]]:
    """Sort cells into rows, keeping the words' order. A cell that wraps is drawn whole before the next."""
    rows: list[list[str]] = []
    last, base = len(bands), 0.0
    for cell in (cell for line in lines for cell in line):
        place, drop = _column_of(cell, bands), (base - cell.base) / (cell.height or 1)
        wraps = place == last and drop < 1.35 and not all(_has_figures([cell.text, rows[-1][place][-1]]))
        if place < last or (drop > 0.9 and not wraps):
            rows.append([""] * len(bands))
        rows[-1][place] = f"{rows[-1][place]} {cell.text}".strip().replace("\ufffe ", "\ufffe")
        last, base = place, cell.base
    return rows


def _tight_header(line: Line, first: Line, bands: Sequence[Band]) -> list[str]:
    """Read a header whose names are wider than their columns, and so too close to look like cells."""
    if not 0 < line[0].base - first[0].base < 2.5 * first[0].height:
        return []
    cells: Line = []
    for word in (word for cell in line for word in cell.words):
        if not cells or word.left - cells[-1].right > 0.42 * cells[-1].height:
            cells.append(_Cell(word.left, word.right, word.base, word.height))
        _add_word(cells[-1], word)
    fits = all(c.left < right and left < c.right for c, (left, right) in zip(cells, bands, strict=False))
    return [cell.text for cell in cells] if fits and len(cells) == len(bands) else []


def _has_figures(row: Sequence[str]) -> list[bool]:
    """Tell which cells hold figures."""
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


def read_pdf(data: bytes) -> Content:
    pages, layout = [], Layout()
    with _PDFIUM:
        try:
            pdf = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            raise SourceError(f"the PDF is damaged or needs a password ({error})") from None
        with closing(pdf):
            title = pdf.get_metadata_value("Title")
            for number in range(len(pdf)):
                try:
                    with closing(pdf[number]) as page, closing(page.get_textpage()) as characters:
                        pages.append(_page_text(page, characters, layout))
                except pypdfium2.PdfiumError:
                    pages.append("")
    blank = [str(number) for number, page in enumerate(pages, 1) if not page.strip()]
    if len(blank) == len(pages):
        raise SourceError("it has no text; a scan needs OCR first")
    problems = [f"no text could be read on page {one_line(', '.join(blank))}"] if blank else []
    return Content(title=title, text=_join_hyphens("\f".join(pages)), problems=problems, paged=True)


def _page_text(page: Any, characters: Any, layout: Layout) -> str:
    text, count = characters.get_text_range(), characters.count_chars()
    if len(text) != count:
        text = "".join(chr(min(raw.FPDFText_GetUnicode(characters, n), 0x10FFFF)) for n in range(count))
    text = text.replace("\x02", "\ufffe").replace("\x00", " ")
    spans = [word.span() for word in _WORD.finditer(text)]
    turned = sum(0.1 < raw.FPDFText_GetCharAngle(characters, start) < 6.2 for start, _ in spans[::10])
    if _RIGHT_TO_LEFT.search(text) or turned * 20 > len(spans):
        laid_out = marks.plain(re.sub("[\r\f]", "", text))
    else:
        laid_out = layout.page(list(_words(characters, text, spans, _strokes(page))))
    return laid_out.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _words(
    characters: Any, text: str, spans: Sequence[tuple[int, int]], strokes: Sequence[Stroke]
) -> Iterator[Word]:
    """Yield words with their places. Only figures and crossed words are split into letters, which is slow."""
    handle, box, x, y = characters.raw, raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()

    def measure(start: int, end: int) -> Word:
        raw.FPDFText_GetLooseCharBox(handle, end - 1, box)
        right = box.right
        raw.FPDFText_GetLooseCharBox(handle, start, box)
        raw.FPDFText_GetCharOrigin(handle, start, x, y)
        spaced = text[start - 1 : start].isspace() and not raw.FPDFText_IsGenerated(handle, start - 1)
        gap = "space" if spaced else "guessed" if text[start - 1 : start].isspace() else "none"
        return Word(text[start:end], box.left, max(right, box.right), y.value, box.top - box.bottom, gap)

    words = [measure(*span) for span in spans]
    strokes = [stroke for stroke in strokes if _strikes_out(stroke, words)]
    for (start, end), word in zip(spans, words, strict=True):
        crossing = [stroke for stroke in strokes if _crossed(word, stroke)]
        if not crossing and not _DIGIT.search(word.text):
            yield word
            continue
        for letter in (measure(n, n + 1) for n in range(start, end)):
            struck = any(_crossed(letter, each) > (letter.right - letter.left) / 2 for each in crossing)
            yield replace(letter, struck=True) if struck else letter


def _strokes(page: Any) -> list[Stroke]:
    """List the thin lines that are drawn, and those of strike-out annotations."""
    strokes, edges, corners = [], [ctypes.c_float() for _ in range(4)], raw.FS_QUADPOINTSF()
    for number in range(raw.FPDFPage_CountObjects(page)):
        drawn = raw.FPDFPage_GetObject(page.raw, number)
        if raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_PATH and raw.FPDFPageObj_GetBounds(
            drawn, *edges
        ):
            left, bottom, right, top = (edge.value for edge in edges)
            if top - bottom < 2.5 and right - left > 4:
                strokes.append((left, right, (top + bottom) / 2))
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, number)
        if raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_STRIKEOUT:
            for line in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
                raw.FPDFAnnot_GetAttachmentPoints(note, line, corners)
                strokes.append((corners.x1, corners.x2, (corners.y1 + corners.y3) / 2))
        raw.FPDFPage_CloseAnnot(note)
    return strokes if len(strokes) < 500 else []  # So many are a drawing.


def _strikes_out(stroke: Stroke, words: Sequence[Word]) -> bool:
    """Tell a strike-out from a chart's line, which goes far past the words, or a blemish on one letter."""
    length, crossed = stroke[1] - stroke[0], [word for word in words if _crossed(word, stroke)]
    if len(crossed) == 1 and length < 0.6 * crossed[0].height and not _DIGIT.search(crossed[0].text):
        return False
    return sum(_crossed(word, stroke) for word in crossed) > 0.65 * length


def _crossed(word: Word, stroke: Stroke) -> float:
    left, right, level = stroke
    through = word.base + 0.12 * word.height < level < word.base + 0.45 * word.height
    return max(0, min(right, word.right) - max(left, word.left)) if through else 0


def _join_hyphens(text: str) -> str:
    """Rejoin hyphenated words. The hyphen stays in a figure, a name, or a word that has it elsewhere."""
    compounds = set(re.findall(r"(?<!\w)(?=(\w+-\w+))", text.lower())) if "\ufffe" in text else set()

    def join(split: re.Match[str]) -> str:
        first, second = split.groups()
        broken = first[-1:].isalpha() and second[:1].isalpha() and (second[0].islower() or first.isupper())
        return first + ("" if broken and f"{first}-{second}".lower() not in compounds else "-") + second

    return _HYPHENATED.sub(join, text).replace("\ufffe", "-")
