"""Copying what untrusted code has written."""

import subprocess
from pathlib import Path


def copy_folder(source: Path, target: Path) -> None:
    """Into `target`, keeping times and following no link. cp shares the data where the disk can."""
    target.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(["/bin/cp", "-RPp", f"{source}/.", target], capture_output=True)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").partition("\n")[0])
