"""Text files as people save them."""

import codecs
from typing import BinaryIO

from doggedly.core.errors import DoggedlyError

MAX_TEXT_BYTES = 2_000_000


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
    """A BOM, then UTF-8, then a guess that favours Windows-1252, which detectors often miss."""
    for mark, encoding in ((codecs.BOM_UTF32_LE, "utf-32"), (b"\xff\xfe", "utf-16"), (b"\xfe\xff", "utf-16")):
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    if b"\0" not in data:
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            pass
    from charset_normalizer import from_bytes

    guesses = from_bytes(data)
    western = (guess for guess in guesses if "cp1252" in guess.could_be_from_charset)
    best = next(western, None) or guesses.best()
    if best is None:
        raise DoggedlyError(f"{name} is not a text file. Save it as UTF-8 text.")
    return str(best)
