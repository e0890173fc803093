"""Removing what untrusted code has written."""

import os
import stat
from pathlib import Path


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
