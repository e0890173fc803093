"""Handing files to the user in a plain folder."""

import itertools
import os
from collections.abc import Mapping
from pathlib import Path

from doggedly.core.errors import Broken


def write_out(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """A different file of the same name is kept beside the new one. Returns the names of those."""
    kept = []
    try:
        for name, data in files.items():
            path = folder / name
            if not path.parent.resolve().is_relative_to(folder.resolve()):
                raise Broken(f"A link in {folder} would take {name} outside it. Remove the link.")
            if path.is_file() and not path.is_symlink() and path.read_bytes() == data:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{path.name}.partial")
            partial.unlink(missing_ok=True)
            partial.write_bytes(data)
            if os.path.lexists(path):
                names = (f"{name}.{number}.bak" for number in itertools.count(1))
                kept.append(next(free for free in names if not os.path.lexists(folder / free)))
                path.rename(folder / kept[-1])
            partial.rename(path)
    except OSError as error:
        raise Broken(
            f"Cannot write to {folder}: {error.strerror}. Make it writable; the work is safe."
        ) from None
    return kept
