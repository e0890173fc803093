"""Text files as people save them: decoding them, and editing their lines without changing other bytes."""

import codecs
import re
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from doggedly.base.errors import DoggedlyError, ToolError

MAX_TEXT_BYTES = 2_000_000

# Python's own "utf-16" would write this machine's byte order back, and not the file's.
_MARKS = {
    "\ufeff".encode(codec): codec for codec in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def read_file(path: str) -> str:
    """Read a text file that the user named, such as a request, a brief or a test file."""
    try:
        with open(path, "rb") as stream:
            return read_stream(stream, path)
    except OSError as error:
        raise DoggedlyError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_stream(stream: BinaryIO, name: str) -> str:
    data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise DoggedlyError(f"{name} is over {MAX_TEXT_BYTES:,} bytes, too much for a model. Shorten it.")
    return decode_file(data, name).replace("\r\n", "\n").replace("\r", "\n")


def decode_file(data: bytes, name: str) -> str:
    if (encoding := encoding_of(data)) is None:
        raise DoggedlyError(f"{name} is not a text file. Save it as UTF-8 text.")
    return data.decode(encoding, errors="replace")


def encoding_of(data: bytes) -> str | None:
    """Detect the encoding, or return None if it is not text. Nothing else in doggedly detects one."""
    import chardet

    # Plain ASCII can look like the excluded ones. Without `max_bytes`, an accent late in a file is missed.
    return chardet.detect(
        data,
        max_bytes=len(data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=("utf-7", "hz"),
    )["encoding"]


class Line(NamedTuple):
    text: str
    ending: str

    @property
    def shown(self) -> str:
        """The line as a model sees it, which has the same length."""
        return _STRAY_BYTE.sub("\ufffd", self.text)


@dataclass(frozen=True)
class Document:
    """A text file as lines, with what it takes to write the same bytes back."""

    mark: bytes
    codec: str
    lines: list[Line]
    """The last has no ending, and is empty when the file ends with one."""
    exact: bool
    """False when writing the same lines back would give other bytes."""

    @property
    def shown(self) -> str:
        return _STRAY_BYTE.sub("\ufffd", "\n".join(line.text for line in self.lines))

    def encode(self, lines: list[Line]) -> bytes:
        if not self.exact:
            raise ToolError(f"Saving this {self.codec} file would change other bytes too. Use `run`.")
        try:
            return self.mark + "".join(map("".join, lines)).encode(self.codec, "surrogateescape")
        except UnicodeEncodeError as error:
            character = ascii(error.object[error.start])
            raise ToolError(
                f"The file's encoding, {self.codec}, has no {character}. Write it as an escape sequence."
            ) from None


def is_binary(data: bytes) -> bool:
    """Tell whether data is binary as git does, except for the encodings in which text has NUL bytes."""
    return b"\0" in data[:8000] and not data.startswith(tuple(_MARKS))


def decode(data: bytes) -> str:
    """Return the text that a model sees: no byte-order mark, and "\\n" for every line ending."""
    return load(data).shown


def load(data: bytes) -> Document:
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    codec = _MARKS[mark] if mark else codecs.lookup(encoding_of(data) or "utf-8").name
    codec = "utf-8" if codec == "ascii" else codec  # so that an edit may add any character
    text = data[len(mark) :].decode(
        codec, "replace" if codec.startswith(("utf-16", "utf-32")) else "surrogateescape"
    )
    parts = [*re.split(r"(\r?\n)" if "\n" in text else r"(\r)", text), ""]
    exact = mark + text.encode(codec, "surrogateescape") == data
    return Document(mark, codec, list(map(Line, parts[::2], parts[1::2])), exact)
