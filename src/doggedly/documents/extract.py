"""Getting the text of a file or a page, with the reader for its format."""

import importlib.util
import io
import re
import time
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from doggedly.base.encoding import decode_file
from doggedly.base.errors import DoggedlyError, missing_extra
from doggedly.base.text import fenced, one_line, storable
from doggedly.documents.document import Document, SourceError
from doggedly.documents.readers import Content, marks

MAX_BYTES = 200_000_000
MAX_CHARS = 20_000_000
MAX_DEPTH = 4
"""Of attachments inside attachments."""

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_NOISE = re.compile(r"[\x00\x1a\ufeff]")
_ESCAPE = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_FRONT_TITLE = re.compile(r"---\n(?:.+\n){0,30}?title: *[\"']?(.+?)[\"']?\n")
_TITLE = re.compile(r"^# +(.+)|^(\w.*)\n[=*#]{3,}$", re.MULTILINE)
_TITLE_LINE = re.compile(r"\s*(\w[^\n]{0,100}(?<![.,:;]))\n(?=\n|[^\Wa-z])")
# What programs put there when the author does not.
_NO_TITLE = re.compile(r"\(?(untitled|anonymous|word document|powerpoint presentation)\)?|microsoft \w+ - .*")


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PROSE = _suffixes("txt text md markdown mdx rst adoc asciidoc org tex") | {""}
DELIMITED = _suffixes("csv tsv tab")
HTML = _suffixes("html htm xhtml")
OFFICE = _suffixes("docx docm dotx pptx pptm xlsx xlsm")
OTHER_WORKBOOKS = _suffixes("xls xlsb ods")

ARCHIVE = "archives are not read; unpack it"
_UNREAD = {
    "this format is not read; save it as PDF, DOCX, XLSX, PPTX or text": _suffixes(
        "doc odt odp odg rtf epub pages numbers ppt one pst ost mbox vsdx parquet sqlite db"
    ),
    "pictures, sound and video are not read": _suffixes(
        "png jpg jpeg gif bmp tif tiff webp heic ico svg emf wmf mp3 wav m4a ogg flac mp4 mov avi mkv webm"
    ),
    ARCHIVE: _suffixes("zip tar tgz 7z rar bz2 xz zst jar whl"),
    "it is a program's own file, not a document": _suffixes(
        "css map lock woff woff2 ttf otf eot pyc so dll exe o a class inv"
    ),
}


def suffix_of(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def unread_reason(name: str) -> str:
    """Say why a file of this name is not read, or return "" if it is worth opening."""
    ending = ".map" if name.endswith((".min.js", "-lock.json", "searchindex.js")) else suffix_of(name)
    return next((cause for cause, suffixes in _UNREAD.items() if ending in suffixes), "")


def require_module(module: str, needed_for: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise missing_extra("research", needed_for)


def extract(data: bytes, location: str, *, media: str = "") -> Document:
    """Read a file's or a page's bytes, by content before name. `media` is what a web server declared."""
    content = _read(data, location.partition("?")[0] if media else location, media=media)
    if len(content.text) > MAX_CHARS:
        raise SourceError(f"it has over {MAX_CHARS:,} characters; split it")
    title = "" if _NO_TITLE.fullmatch(content.title.strip().lower()) else content.title.strip()
    title = title or _title(content.text) or PurePosixPath(location).stem.replace("_", " ")
    return Document(
        location=location,
        title=storable(one_line(title, 200)),
        text=storable(content.text),
        time=time.time(),
        paged=content.paged,
        problem=storable(one_line("; ".join(content.problems), 1000)),
        links=content.links,
        pointers=content.pointers,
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


def _read(data: bytes, name: str, *, media: str = "", depth: int = 0) -> Content:
    if depth > MAX_DEPTH:
        raise SourceError(f"it is attached over {MAX_DEPTH} levels deep")
    if depth and (cause := unread_reason(name)):
        raise SourceError(cause)
    if data.startswith(b"\x1f\x8b"):
        data = gunzip(data, MAX_BYTES)
    try:
        content = _by_format(data, name, media, depth)
    except (SourceError, DoggedlyError):
        raise
    except Exception as error:  # The libraries let through whatever their own parsers raise.
        raise _damaged(name, f" ({type(error).__name__})") from None
    if not content.text.strip():
        raise SourceError("it has no text")
    return content


def _by_format(data: bytes, name: str, media: str, depth: int) -> Content:
    suffix, attached = suffix_of(name), partial(_read, depth=depth + 1)
    if data[:1024].lstrip().startswith(b"%PDF-"):
        require_module("pypdfium2", "Reading PDF")
        from doggedly.documents.readers.pdf import read_pdf

        return read_pdf(data)
    if data.startswith(b"PK\x03\x04"):
        return _read_zip(data, name)
    if data.startswith(_COMPOUND_FILE) and suffix == ".xls":
        return _read_workbook(data, name)
    if data.startswith(_COMPOUND_FILE) and suffix == ".msg":
        require_module("oxmsg", "Reading Outlook's messages")
        from doggedly.documents.readers.mail import read_msg

        return read_msg(data, attached)
    if suffix == ".eml":
        from doggedly.documents.readers.mail import read_eml

        wide = b"\0" in data[:100] or data.startswith(b"\xef\xbb\xbf")
        return read_eml(_decode(data).encode() if wide else data, attached)
    if suffix in {".pdf", *OFFICE} and not media:
        raise _damaged(name)
    return _read_text(_decode(data), name, media)


def _read_text(text: str, name: str, media: str) -> Content:
    suffix, own_name = suffix_of(name), PurePosixPath(name).name
    if "html" in media or _HTML.match(text) or (not media and suffix in HTML):
        require_module("lxml", "Reading HTML")
        from doggedly.documents.readers.html import read_html

        return read_html(text, from_web=bool(media))
    if suffix == ".ipynb":
        from doggedly.documents.readers.notebook import read_notebook

        return read_notebook(text)
    if suffix in PROSE or not text.strip():
        return Content(text=text)
    if suffix in DELIMITED or suffix == ".plain":
        return Content(title=own_name, text=marks.plain(text))
    if suffix in (".json", ".jsonl", ".ndjson"):
        text = _ESCAPE.sub(_unescaped, text)
    return Content(title=own_name, text=fenced(text))


def _read_zip(data: bytes, name: str) -> Content:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise SourceError(f"it unpacks to over {MAX_BYTES // 1_000_000} MB")
        members = archive.namelist()
        if main := next((each for each in members if re.fullmatch(r"word/document\d*\.xml", each)), None):
            require_module("lxml", "Reading DOCX")
            from doggedly.documents.readers.word import read_word

            return read_word(archive, main)
        if "ppt/presentation.xml" in members:
            require_module("pptx", "Reading PPTX")
            from doggedly.documents.readers.slides import read_slides

            return read_slides(data)
        if "xl/workbook.xml" in members:
            require_module("openpyxl", "Reading XLSX")
            from doggedly.documents.readers.spreadsheet import read_xlsx

            return replace(read_xlsx(data, archive), title=PurePosixPath(name).name)
    if suffix_of(name) in OTHER_WORKBOOKS:
        return _read_workbook(data, name)
    raise SourceError(unread_reason(name) or ARCHIVE)


def _read_workbook(data: bytes, name: str) -> Content:
    require_module("python_calamine", "Reading spreadsheets")
    from doggedly.documents.readers.spreadsheet import read_other_workbook

    return replace(read_other_workbook(data), title=PurePosixPath(name).name)


def _damaged(name: str, detail: str = "") -> SourceError:
    kind = suffix_of(name)[1:].upper() or "readable"
    article = "an" if kind[0] in "XEMHO" else "a"
    return SourceError(f"it is damaged, locked, or not {article} {kind} file{detail}")


def _decode(data: bytes) -> str:
    try:
        # Colours in a saved log would make it look binary.
        text = decode_file(_COLOUR.sub(b"", data), "it")
    except DoggedlyError:
        raise SourceError("it is not text, or any kind of document that can be read") from None
    return _NOISE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def _unescaped(escape: re.Match[str]) -> str:
    """Decode a JSON escape. JSON may spell "é" as a number, which no search would find."""
    digits = escape[0].replace("\\u", "")
    return escape[0] if "\\" in digits else bytes.fromhex(digits).decode("utf-16-be", "replace")


def _title(text: str) -> str:
    opening = text[:500].partition("```")[0]
    found = _FRONT_TITLE.match(text) or _TITLE.search(opening) or _TITLE_LINE.match(text)
    return found[found.lastindex or 0] if found else ""
