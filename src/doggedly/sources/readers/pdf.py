"""A PDF's words and where they stand, from PDFium."""

import ctypes
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import pypdfium2
from pypdfium2 import raw

from doggedly.core.ports.sources import SourceError
from doggedly.core.text import one_line
from doggedly.sources.readers import Content, marks
from doggedly.sources.readers.pdf_layout import Layout, Word

Stroke = tuple[float, float, float]
"""A level line: its left end, its right end and its height on the page."""

_PDFIUM = threading.Lock()  # It is not thread-safe, even across documents.
# PDFium marks a hyphen at the end of a line with U+FFFE or U+0002.
_WORD = re.compile(r"[^\s\ufffe]+\ufffe?|\ufffe")
_HYPHENATED = re.compile(r"(?<!\w)(\w*)\ufffe\n?(\w*)")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_DIGIT = re.compile(r"\d")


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
                        pages.append(_page(page, characters, layout))
                except pypdfium2.PdfiumError:
                    pages.append("")
    blank = [str(number) for number, page in enumerate(pages, 1) if not page.strip()]
    if len(blank) == len(pages):
        raise SourceError("it has no text; a scan needs OCR first")
    problems = [f"no text could be read on page {one_line(', '.join(blank))}"] if blank else []
    return Content(title=title, text=_join_hyphens("\f".join(pages)), problems=problems, paged=True)


def _page(page: Any, characters: Any, layout: Layout) -> str:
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
    """Asking for every character's place is slow, so only figures and crossed words are taken apart."""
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
    """Thin lines that are drawn, and those of strike-out annotations."""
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
    """A chart's line crosses words too, but goes on far past them. One across a letter is a blemish."""
    length, crossed = stroke[1] - stroke[0], [word for word in words if _crossed(word, stroke)]
    if len(crossed) == 1 and length < 0.6 * crossed[0].height and not _DIGIT.search(crossed[0].text):
        return False
    return sum(_crossed(word, stroke) for word in crossed) > 0.65 * length


def _crossed(word: Word, stroke: Stroke) -> float:
    left, right, level = stroke
    through = word.base + 0.12 * word.height < level < word.base + 0.45 * word.height
    return max(0, min(right, word.right) - max(left, word.left)) if through else 0


def _join_hyphens(text: str) -> str:
    """The hyphen stays in a figure or a name, and in a word that has it elsewhere in the document."""
    compounds = set(re.findall(r"(?<!\w)(?=(\w+-\w+))", text.lower())) if "\ufffe" in text else set()

    def join(split: re.Match[str]) -> str:
        first, second = split.groups()
        broken = first[-1:].isalpha() and second[:1].isalpha() and (second[0].islower() or first.isupper())
        return first + ("" if broken and f"{first}-{second}".lower() not in compounds else "-") + second

    return _HYPHENATED.sub(join, text).replace("\ufffe", "-")
