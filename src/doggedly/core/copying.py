"""Copying what untrusted code has written."""

import subprocess
from pathlib import Path

from doggedly.core.disk import says_full


def copy_folder(source: Path, target: Path) -> None:
    """Into `target`, keeping times and following no link. cp shares the data where the disk can."""
    target.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(
        ["/bin/cp", "-RPp", f"{source}/.", target], capture_output=True, env={"LC_ALL": "C"}
    )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").split("\n")
        raise OSError(next(filter(says_full, lines), lines[0]))
