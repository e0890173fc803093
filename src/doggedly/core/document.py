"""A file's bytes as lines of text, in a form that gives the same bytes back."""

import codecs
import re
from dataclasses import dataclass
from typing import NamedTuple

from doggedly.core.errors import ToolError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_DECLARED = re.compile(rb"coding[:=][ \t]*[\"']?([-\w.]+)")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WIDE = re.compile("[\x80-\ud7ff\ue000-\U0010ffff]")


class Line(NamedTuple):
    text: str
    ending: str

    @property
    def shown(self) -> str:
        """As a model sees it, and of the same length."""
        return _STRAY_BYTE.sub("\ufffd", self.text)


@dataclass(frozen=True)
class Document:
    mark: bytes
    codec: str
    lines: list[Line]
    """The last has no ending, and is empty when the file ends with one."""

    @property
    def shown(self) -> str:
        return _STRAY_BYTE.sub("\ufffd", "\n".join(line.text for line in self.lines))

    def encode(self, lines: list[Line]) -> bytes:
        try:
            return self.mark + "".join(map("".join, lines)).encode(self.codec, "surrogateescape")
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            raise ToolError(
                f"The file's encoding, {self.codec}, has no {character}. Write it as an escape sequence."
            ) from None


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000] and not _detect(data)[1].startswith(("utf-16", "utf-32"))


def decode(data: bytes) -> str:
    """The text that a model sees: no byte-order mark, and "\\n" for every line ending."""
    return load(data).shown


def load(data: bytes) -> Document:
    mark, codec = _detect(data)
    text = data[len(mark) :].decode(codec, "surrogateescape")
    parts = [*re.split(r"(\r?\n)" if "\n" in text else r"(\r)", text), ""]
    return Document(mark, codec, list(map(Line, parts[::2], parts[1::2])))


def _detect(data: bytes) -> tuple[bytes, str]:
    if data.startswith(codecs.BOM_UTF8):
        return codecs.BOM_UTF8, "utf-8"
    for mark, codec in _MARKS:
        if data.startswith(mark) and _round_trips(data, codec):
            return mark, codec
    declared = _DECLARED.search(b"\n".join(data[:400].split(b"\n")[:2]))
    named = declared[1].decode() if declared else "utf-8"
    # A declaration that fits every byte wins, unless the bytes are plainly UTF-8 already.
    if not data.isascii() and _round_trips(data, "utf-8"):
        return b"", "utf-8"
    if _round_trips(b"a\n", named, "a\n") and _round_trips(data, named):
        return b"", "utf-8" if codecs.lookup(named).name.startswith("utf-8") else named
    if data.isascii() or _WIDE.search(data.decode("utf-8", "surrogateescape")):
        return b"", "utf-8"
    return b"", "cp1252" if _round_trips(data, "cp1252") else "latin-1"


def _round_trips(data: bytes, codec: str, meaning: str | None = None) -> bool:
    try:
        text = data.decode(codec)
        return text.encode(codec) == data and meaning in (None, text)
    except (ValueError, LookupError):
        return False
