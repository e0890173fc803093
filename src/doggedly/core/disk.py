"""Removing what untrusted code has written, and recognising a full disk."""

import errno
import os
import stat
from pathlib import Path

DISK_FULL = (
    "The disk is full. Make room, for instance with `doggedly gc`, and try again; what was stored is safe."
)


def is_full(problem: object) -> bool:
    """Tell whether an error, or what a program printed, says that there is no room on the disk."""
    text = problem.decode(errors="replace") if isinstance(problem, bytes) else str(problem)
    codes = (errno.ENOSPC, errno.EDQUOT)
    said = (*map(os.strerror, codes), "database or disk is full", "Out of diskspace")
    return getattr(problem, "errno", None) in codes or any(words in text for words in said)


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
