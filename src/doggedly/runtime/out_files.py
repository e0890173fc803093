"""Handing files to the user in a plain folder, without destroying any of theirs."""

import itertools
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from doggedly.base.disk import DISK_FULL, draft_of, is_full
from doggedly.base.errors import Broken, DoggedlyError


def write_out(folder: Path, files: Mapping[str, bytes], *, overwrite: bool = False) -> list[str]:
    """Write files to a folder. Back up any in the way, unless `overwrite`, and return the backups' names."""
    kept = []
    with _explained(folder, Broken, "resume."):
        for name, data in files.items():
            path = folder / name
            if not path.parent.resolve().is_relative_to(folder.resolve()):
                raise Broken(f"A link in {folder} would take {name} outside it. Remove the link.")
            if backup := _replace(path, data, keep=not overwrite):
                kept.append(str(backup.relative_to(folder)))
    return kept


def write_file(path: Path, data: bytes, *, then: str) -> Path | None:
    """Write a file that the user named, and return where its earlier content is kept.

    `then` is what the user should do after mending a fault.
    """
    with _explained(path, DoggedlyError, then):
        if path.exists() and not path.is_file():  # a device or a pipe holds nothing to keep
            path.write_bytes(data)
            return None
        return _replace(path.resolve(), data, keep=True)


def _replace(path: Path, data: bytes, *, keep: bool) -> Path | None:
    regular = path.is_file() and not path.is_symlink()
    if regular and path.stat().st_size == len(data) and path.read_bytes() == data:
        return None
    backup = None
    with draft_of(path) as draft:
        draft.write_bytes(data)
        if regular:
            shutil.copymode(path, draft)
        if keep and os.path.lexists(path):
            names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
            backup = path.rename(next(free for free in names if not os.path.lexists(free)))
    return backup


@contextmanager
def _explained(path: Path, kind: type[DoggedlyError], then: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_full(error):
            raise Broken(f"Cannot write to {path}. {DISK_FULL}") from None
        raise kind(
            f"Cannot write to {path}: {error.strerror}. The work is safe. Mend that, then {then}"
        ) from None
