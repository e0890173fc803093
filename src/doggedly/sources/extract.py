"""From a file's or a page's bytes to its text."""

import importlib.util
import io
import re
import threading
import time
import zipfile
import zlib
from contextlib import closing
from pathlib import PurePosixPath

from doggedly.core.encoding import decode_file
from doggedly.core.errors import DoggedlyError, missing_extra
from doggedly.core.ports.sources import Document, SourceError
from doggedly.core.text import one_line, storable

MAX_BYTES = 200_000_000
MAX_CHARS = 20_000_000

_PDFIUM = threading.Lock()  # It is not thread-safe, even across documents.
_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_NOISE = re.compile(r"[\x00\x1a\ufeff]")
_FRONT_TITLE = re.compile(r"---\n(?:.+\n){0,30}?title: *[\"']?(.+?)[\"']?\n")
_TITLE = re.compile(r"^# +(.+)|^(\w.*)\n[=*#]{3,}$", re.MULTILINE)
_TITLE_LINE = re.compile(r"\s*(\w[^\n]{0,100}(?<![.,:;]))\n(?=\n|[^\Wa-z])")


def require(module: str, needed_for: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise missing_extra("research", needed_for)


def extract(data: bytes, location: str, *, media: str = "") -> Document:
    """`media` is what a web server declared. The content counts for more than the name."""
    name = PurePosixPath(location.lower().removesuffix(".gz"))
    if data.startswith(b"\x1f\x8b"):
        data = gunzip(data, MAX_BYTES)
    title, problem, paged = "", "", data[:1024].lstrip().startswith(b"%PDF-")
    if paged:
        title, text, problem = _pdf(data)
    elif data.startswith(b"PK\x03\x04"):
        title, text = _docx(data)
    elif name.suffix in (".pdf", ".docx") and not media:
        raise SourceError(f"it is damaged, locked, or not a {name.suffix[1:].upper()} file")
    else:
        text = _decode(data)
        if "html" in media or _HTML.match(text) or (not media and name.suffix in (".html", ".htm", ".xhtml")):
            require("lxml", "Reading HTML")
            from doggedly.sources.html import read_html

            title, text, problem = read_html(text, from_web=bool(media))
    if not text.strip():
        raise SourceError("it has no text; a scan needs OCR first" if paged else "it has no text")
    if len(text) > MAX_CHARS:
        raise SourceError(f"it has over {MAX_CHARS:,} characters; split it")
    title = title.strip() or _title(text) or PurePosixPath(location).stem.replace("_", " ")
    return Document(
        location=location,
        title=storable(one_line(title, 200)),
        text=storable(text),
        time=time.time(),
        paged=paged,
        problem=problem,
    )


def gunzip(data: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        unpacked = stream.decompress(data, limit + 1)
    except zlib.error:
        raise SourceError("its compressed data is damaged") from None
    if len(unpacked) > limit:
        raise SourceError(f"it unpacks to over {limit // 1_000_000} MB")
    if not stream.eof:
        raise SourceError("its compressed data is cut short")
    return unpacked


def _decode(data: bytes) -> str:
    try:
        # Colours in a saved log would make it look binary.
        text = decode_file(_COLOUR.sub(b"", data), "it")
    except DoggedlyError:
        raise SourceError("it is not text, HTML, PDF or DOCX") from None
    return _NOISE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def _title(text: str) -> str:
    found = _FRONT_TITLE.match(text) or _TITLE.search(text[:500]) or _TITLE_LINE.match(text)
    return found[found.lastindex or 0] if found else ""


def _pdf(data: bytes) -> tuple[str, str, str]:
    require("pypdfium2", "Reading PDF")
    import pypdfium2

    pages: list[str] = []
    with _PDFIUM:
        try:
            pdf = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            raise SourceError(f"the PDF is damaged or needs a password ({error})") from None
        with closing(pdf):
            title = pdf.get_metadata_value("Title")
            for number in range(len(pdf)):
                try:
                    with closing(pdf[number]) as page, closing(page.get_textpage()) as words:
                        pages.append(words.get_text_range())
                except pypdfium2.PdfiumError:
                    pages.append("")
    blank = [str(number) for number, page in enumerate(pages, 1) if not page.strip()]
    problem = f"no text could be read on page {one_line(', '.join(blank))}" if blank else ""
    # PDFium marks a hyphen at the end of a line with U+FFFE or U+0002.
    return title, "\f".join(re.sub("[\ufffe\x02\r\f]", "", page) for page in pages), problem


def _docx(data: bytes) -> tuple[str, str]:
    require("docx", "Reading DOCX")
    from doggedly.sources.word import read_docx

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_BYTES:
            return read_docx(data)
    except Exception as error:  # python-docx lets through whatever zipfile and lxml raise.
        raise SourceError(f"it is damaged, or not a DOCX file ({type(error).__name__})") from None
    raise SourceError(f"it unpacks to over {MAX_BYTES // 1_000_000} MB")
