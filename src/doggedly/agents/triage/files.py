"""Reading a file that the user named."""

from pathlib import Path

from doggedly.core.errors import DoggedlyError


def read_bytes(path: Path, max_megabytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_megabytes * 2**20 + 1)
    except OSError as error:
        raise DoggedlyError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > max_megabytes * 2**20:
        raise DoggedlyError(f"{path} is over {max_megabytes} MB. Split it.")
    return data
