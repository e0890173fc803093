"""Which paths may be in a commit, and what folders are called."""

import re
from fnmatch import translate
from pathlib import Path
from urllib.parse import quote

from doggedly.base.errors import ToolError
from doggedly.base.text import digest

_GIT = re.compile(r"(?:\.git|git~1)[. ]*(?::.*)?", re.IGNORECASE | re.DOTALL)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")

MAX_DEPTH = 100

# Left out of every scan, whatever the repository ignores. Files that are already tracked stay tracked.
CACHES = (
    *("__pycache__/", "*.py[co]", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/"),
    *(".tox/", ".nox/", ".venv", "*.egg-info/", ".eggs/", ".coverage", ".coverage.*"),
    *("node_modules", ".nyc_output/", ".eslintcache", ".gradle/", "/target/debug/", "/target/release/"),
    *("/target/tmp/", "/target/.rustc_info.json", "/target/CACHEDIR.TAG", ".DS_Store"),
)
_CACHE = re.compile(
    "|".join(
        translate(f"{'' if pattern.startswith('/') else '*/'}{pattern.rstrip('/')}{below}")
        for pattern in CACHES
        for below in ("/*", *([] if pattern.endswith("/") else [""]))
    )
)


def belongs_to_git(path: str) -> bool:
    """Tell whether some file system would take a part of the path for `.git`."""
    return any(map(_GIT.fullmatch, re.split(r"[/\\]", _INVISIBLE.sub("", path))))


def is_cache(path: str) -> bool:
    """Tell whether git would ignore a path by CACHES, for lists that come from the user's repository."""
    return bool(_CACHE.match(f"/{path}"))


def is_valid(path: str) -> bool:
    """Tell whether git would check the path out, and inside the tree."""
    try:
        encoded = path.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return False
    names = encoded.split(b"/")
    return (
        b"\0" not in encoded
        and len(encoded) <= 2048
        and len(names) <= MAX_DEPTH
        and all(name not in (b"", b".", b"..") and len(name) <= 255 for name in names)
        and not belongs_to_git(path)
    )


def require_valid(path: str) -> None:
    if not is_valid(path):
        raise ToolError(
            f"{path[:200]!r} cannot be in a commit. Use a path relative to the repository, without `.`, "
            f"`..` or `.git`, at most {MAX_DEPTH} folders deep and with names of at most 255 bytes."
        )


def ancestors(path: str) -> list[str]:
    """List the folders above a path, from the top, which is the empty string."""
    return ["", *(path[: slash.start()] for slash in re.finditer("/", path))]


def safe_name(name: str) -> str:
    """Make a folder name from any text. Different texts differ, also where the file system ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        return name
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:40].strip('-') or 'x'}.{digest(name)[:12]}"


def run_folder(home: Path, run_id: str) -> Path:
    """Return the folder of a run's work trees. `unquote` turns its name back into the run's id."""
    return home / "trees" / re.sub(r"^\.", "%2E", quote(run_id, safe="") or "%")
