"""A caller's paths, with links followed, held inside the folders that the operator allowed."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from doggedly.core.errors import DoggedlyError
from doggedly.core.text import one_line
from doggedly.server.errors import Forbidden

_MAX_LENGTH = 4000


def repository(given: Any, roots: Sequence[Path]) -> str:
    path, root = _inside(given, roots, "--allow-repo")
    # Git looks upwards, so a plain folder would stand for whatever repository lies above the root.
    for place in (path, *path.parents):
        if place.is_relative_to(root) and os.path.exists(place / ".git"):
            return str(path)
    raise DoggedlyError(f"`{one_line(given)}` is not a git repository. Name one as `repo`.")


def document(given: Any, roots: Sequence[Path]) -> str:
    path, root = _inside(given, roots, "--allow-folder")
    if any(part.startswith(".") for part in path.relative_to(root).parts):
        raise Forbidden(f"`{one_line(given)}` is hidden, and hidden files are not served. Name another.")
    return str(path)


def _inside(given: Any, roots: Sequence[Path], flag: str) -> tuple[Path, Path]:
    """A relative path starts at the first root. A refusal never says whether the path exists."""
    if not (isinstance(given, str) and 0 < len(given) <= _MAX_LENGTH and given.isprintable()):
        raise DoggedlyError(f"A path is printable text of 1 to {_MAX_LENGTH:,} characters.")
    if roots:
        # Twice: at a loop of links, the first pass gives up and leaves the rest of the path unresolved.
        path = Path(os.path.realpath(roots[0] / given))
        for root in roots if str(path) == os.path.realpath(path) else ():
            if path.is_relative_to(root):
                return path, root
    raise Forbidden(f"`{one_line(given)}` is outside what this server may read. Start it with {flag}.")
