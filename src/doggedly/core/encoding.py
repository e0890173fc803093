"""Text files as people save them."""

import re
from typing import BinaryIO

from doggedly.core.errors import DoggedlyError

MAX_TEXT_BYTES = 2_000_000

_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
# A byte-order mark, a PDF, or what may declare an encoding. All of them stand near the start.
_SAYS_WHAT_IT_IS = re.compile(rb"\A(?:\xef\xbb\xbf|%PDF-)|charset|<\?xml|#.*coding[:=]", re.IGNORECASE)
_START_BYTES = 4096


def read_file(path: str) -> str:
    """A request, a brief or a test file."""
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
    """None for what is not text. Nothing else in doggedly works out an encoding."""
    # chardet also guesses the language of every text, with models that take over 20 MB.
    if _is_plain_utf8(data):
        return "ascii" if data and data.isascii() else "utf-8"

    import chardet

    # Plain ASCII can look like the excluded ones. Without `max_bytes`, an accent late in a file is missed.
    return chardet.detect(
        data,
        max_bytes=len(data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=("utf-7", "hz"),
    )["encoding"]


def _is_plain_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return not (_CONTROL.search(data) or _SAYS_WHAT_IT_IS.search(data, 0, _START_BYTES))
