"""A file's bytes as lines of text, in a form that gives the same bytes back."""

import codecs
import re
from dataclasses import dataclass
from typing import NamedTuple

from doggedly.core.encoding import encoding_of
from doggedly.core.errors import ToolError

# Python's own "utf-16" would write this machine's byte order back, and not the file's.
_MARKS = {
    "\ufeff".encode(codec): codec for codec in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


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
    """As git decides it, but for the encodings in which text has NUL bytes."""
    return b"\0" in data[:8000] and not data.startswith(tuple(_MARKS))


def decode(data: bytes) -> str:
    """The text that a model sees: no byte-order mark, and "\\n" for every line ending."""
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
