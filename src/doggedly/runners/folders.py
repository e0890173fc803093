"""Folders that untrusted code has written to."""

import os
import shutil
from pathlib import Path


def remove(folder: Path) -> None:
    """Also what was made read-only, as Go's module cache is."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
