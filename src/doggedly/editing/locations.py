"""Paths that a model gives, held inside the repository."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence

from doggedly.core.errors import ToolError
from doggedly.core.git_paths import belongs_to_git
from doggedly.core.secrets import is_secret_file
from doggedly.core.text import one_line

_MAX_PATH = 1000
_MAX_NAME = 255


def inside(path: str, origin: str | None = None) -> str:
    """The path from the top of the repository; "" is the top itself."""
    shown = one_line(ascii(path))
    if len(path) > _MAX_PATH or re.search("[\x00-\x1f\x7f\ud800-\udfff]", path):
        raise ToolError(f"{shown} is not a usable path: it is too long or holds control characters.")
    if origin and f"{path}/".startswith(f"{origin.rstrip('/')}/"):
        path = path[len(origin.rstrip("/")) :].lstrip("/")
    path = posixpath.normpath(path)
    parts = re.split(r"[/\\]", path)
    if not parts[0] or parts[0] == "~" or ".." in parts:
        raise ToolError(f"{shown} is outside the repository. Give a path from its top, such as src/app.py.")
    if belongs_to_git(path):
        raise ToolError(f"{shown} belongs to git, and cannot be read or changed.")
    if any(len(part.encode()) > _MAX_NAME for part in parts):
        raise ToolError(f"{shown} has a name of more than {_MAX_NAME} bytes. Choose a shorter one.")
    return "" if path == "." else path


def open_to_models(path: str, origin: str | None = None) -> str:
    path = inside(path, origin)
    if is_secret_file(path):
        raise ToolError(f"{path} may hold secrets, so it cannot be read or changed.")
    return path


def check_new(paths: Iterable[str], existing: Collection[str]) -> None:
    """New files must not take the place of a folder or a link, nor lie below a file or a link."""
    taken = set(existing)
    for path in paths:
        if not path or any(other.startswith(f"{path}/") for other in taken):
            raise ToolError(f"{path or '.'} is a folder. Name a file.")
        if path in taken:
            raise ToolError(f"{path} is a link or a submodule. Change the file that it leads to.")
        parent = path
        while parent := posixpath.dirname(parent):
            if parent in taken:
                raise ToolError(f"{parent} is a file or a link, so nothing can be written below it.")
        taken.add(path)


def refuse_ignored(paths: Sequence[str]) -> None:
    if paths:
        raise ToolError(
            f"Not written: git ignores {one_line(', '.join(paths), 300)}, so it cannot be in the change. "
            "Choose another path or, if it belongs in the repository, first make an exception in .gitignore."
        )
