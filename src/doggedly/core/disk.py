"""Removing what untrusted code has written, and recognising a full disk."""

import errno
import os
import shutil
import stat
from pathlib import Path

DISK_FULL = "The disk is full. Make room, for instance with `doggedly gc`; what was stored is safe."

_CODES = (errno.ENOSPC, errno.EDQUOT)
_WORDS = (*map(os.strerror, _CODES), "Out of diskspace")  # the last is git's
_FULL_BYTES, _NEARLY_FULL_BYTES = 256 << 10, 256 << 20


def says_full(output: str) -> bool:
    """Tell whether a program's output says that it found no room on the disk."""
    return any(words in output for words in _WORDS)


def is_full(error: BaseException | None) -> bool:
    """Tell whether a full disk caused this error, however it was reworded on its way up."""
    while error:
        # A failed copy of a folder has no error number, only the words of each file's error.
        if isinstance(error, OSError) and (
            error.errno in _CODES or (not error.errno and says_full(str(error)))
        ):
            return True
        if getattr(error, "sqlite_errorname", "") == "SQLITE_FULL":
            return True
        error = error.__cause__ or error.__context__
    return False


def lacks_room(path: Path, *, suspected: bool = False) -> bool:
    """Tell whether its disk is full or, where that is `suspected` already, nearly full."""
    if not path.exists():
        return False
    usage, needed = shutil.disk_usage(path), _NEARLY_FULL_BYTES if suspected else _FULL_BYTES
    return usage.free < min(needed, usage.total)  # some file systems report no size at all


def remove(path: Path) -> int:
    """Remove anything, read-only folders too, without following links. Returns the bytes freed."""
    freed = 0
    pending = [str(path)]
    folders = []
    while pending:
        current = pending.pop()
        try:
            status = os.lstat(current)
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISDIR(status.st_mode):
            os.chmod(current, 0o700)
            folders.append(current)
            pending += [os.path.join(current, name) for name in os.listdir(current)]
        else:
            os.unlink(current)
            freed += status.st_size
    for folder in reversed(folders):
        os.rmdir(folder)
    return freed
