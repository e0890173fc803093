"""Files that commands leave behind, which nobody means to commit."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from doggedly.workspace.disk import in_thread
from doggedly.workspace.store import Store, look_up

_NAME = re.compile(
    r".*(?:~|\.(?:log(?:\.\d+)?|bak\d*|backup|old|orig|rej|save|tmp|temp|sw[op]|pid|prof|stackdump"
    r"|(?:db|sqlite3?)(?:-journal|-wal|-shm)?|rdb|o|obj|class|gc(?:da|no|ov)|prof(?:raw|data)|tsbuildinfo))"
    r"|nohup\.out|(?:cover|coverage|c|cpu|mem)\.out|core\.\d+|coverage\.(?:xml|json|lcov)|lcov\.info|junit\.xml",
    re.IGNORECASE | re.DOTALL,
)
_REPORT_FOLDER = re.compile(r"(?:^|/)(?:htmlcov|coverage/(?:lcov-report|tmp)|CMakeFiles|\.benchmarks)/")
# A database, or what a compiler makes: ELF, Mach-O, Java's classes, and archives of objects.
_MAGIC = (b"SQLite format 3\0", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")


async def among(store: Store, head: str, top: Path, changed: Sequence[str]) -> list[str]:
    """Only new files. One that joins others of its kind, or replaces one that went, is the project's own."""
    suspects = await in_thread(lambda: [path for path in changed if _looks_like_one(top, path)])
    if not suspects:
        return []
    folders = await store.folders(head, suspects)
    gone = {_suffix(path) for path in changed if not os.path.lexists(top / path)}

    def belongs(path: str) -> bool:
        folder, suffix = posixpath.dirname(path), _suffix(path)
        # The top folder holds all sorts, so what else is there says nothing.
        kinds = {*gone, *map(_suffix, folders.get(folder, {}) if folder else ())}
        return look_up(folders, path) is not None or (bool(suffix) and suffix in kinds)

    return [path for path in suspects if not belongs(path)]


def _looks_like_one(top: Path, path: str) -> bool:
    file = top / path
    try:
        if file.resolve() != file or not file.is_file():
            return False
        if _NAME.fullmatch(file.name) or _REPORT_FOLDER.search(path):
            return True
        with file.open("rb") as stream:
            return stream.read(16).startswith(_MAGIC)
    except (
        PermissionError,
        RuntimeError,
    ):  # unreadable, or a loop of links
        return False


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()
