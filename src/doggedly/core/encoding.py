"""Text files as people save them."""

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
    if (encoding := encoding_of(data)) is None:
        raise DoggedlyError(f"{name} is not a text file. Save it as UTF-8 text.")
    return data.decode(encoding, errors="replace")


def encoding_of(data: bytes) -> str | None:
    """None for what is not text. Nothing else in doggedly works out an encoding."""
    import chardet

    # Plain ASCII can look like the excluded ones. Without `max_bytes`, an accent late in a file is missed.
    return chardet.detect(
        data,
        max_bytes=len(data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=("utf-7", "hz"),
    )["encoding"]
