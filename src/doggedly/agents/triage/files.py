"""Reading a file that the user named."""

from pathlib import Path

from doggedly.core.encoding import decode_file
from doggedly.core.errors import DoggedlyError


def read_text(path: Path, max_megabytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_megabytes * 2**20 + 1)
    except OSError as error:
        raise DoggedlyError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > max_megabytes * 2**20:
        raise DoggedlyError(f"{path} is over {max_megabytes} MB. Split it.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DoggedlyError(f"{path} is a workbook or an archive. Save it as CSV.")
    return decode_file(data, str(path))
