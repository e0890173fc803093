"""Where Python's environment managers keep a project's environments."""

import base64
import hashlib
import os
import re
from pathlib import Path

import platformdirs

from doggedly.runners.provision import peek

_FOR_TESTS = re.compile(r"py\d|py$|\d|test|unit")


def outside(project: Path) -> list[Path]:
    """Those of Poetry, Hatch and Pipenv, newest first. The first two name them by a hash of this path."""
    mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
    cache = Path(os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry"))
    poetry = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or cache / "virtualenvs")
    hatch = Path(os.environ.get("HATCH_DATA_DIR") or platformdirs.user_data_path("hatch"))
    pipenv = Path(os.environ.get("WORKON_HOME") or Path.home() / ".local/share/virtualenvs")
    found = [*poetry.glob(f"*-{mark}-py*"), *hatch.glob(f"env/virtual/*/{mark}/*")]
    found += [file.parent for file in pipenv.glob("*/.project") if peek(file).strip() == str(project)]
    return sorted(found, key=lambda prefix: -prefix.lstat().st_mtime)


def of_task_runner(project: Path, tool: str, name: str = "") -> list[Path]:
    """Those of "tox" or "nox", newest first. Without `name`, the ones whose names suggest tests."""
    found = [file.parent for file in (project / f".{tool}").glob("[!.]*/pyvenv.cfg")]
    if name:
        folder = re.sub(r"\W", "-", name) if tool == "nox" else name
        found = [p for p in found if p.name == folder or (tool == "nox" and p.name.startswith(f"{folder}-"))]
    else:
        found = [prefix for prefix in found if _FOR_TESTS.match(prefix.name)]
    return sorted(found, key=lambda prefix: -prefix.lstat().st_mtime)
