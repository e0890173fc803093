"""Finding and reading the documents among the user's files and folders."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from doggedly.base.secrets import is_secret_file
from doggedly.documents.document import Document, SourceError
from doggedly.documents.extract import MAX_BYTES, extract, unread_reason

# Left by programs, and never anybody's document.
_JUNK_FILE = re.compile(
    r"\.git|\.DS_Store|\._.*|~\$.*|\.~lock\..*|__pycache__|__MACOSX|Thumbs\.db|desktop\.ini"
)
_PASSED_OVER = "{}; name it with --docs to read it"


def walk(paths: Sequence[str]) -> Iterator[tuple[Path, str]]:
    """Yield each file to index, with the reason if it cannot be read. A named file is always yielded."""
    roots = [Path(path).resolve() for path in paths]
    pending = [Path(path) for path in paths if os.path.isdir(path)]
    yield from ((Path(path), "") for path in paths if not os.path.isdir(path))
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if _JUNK_FILE.fullmatch(entry.name) or _is_sphinx_sources(entry):
                        continue
                    if entry.name.startswith(".") or entry.name == "node_modules":
                        yield Path(entry.path), _PASSED_OVER.format("it is hidden, or holds packages")
                    elif entry.is_dir(follow_symlinks=False):
                        pending.append(Path(entry.path))
                    else:
                        yield from _candidate(Path(entry.path), roots)
        except OSError as error:
            yield folder, error.strerror or "it cannot be listed"


def _is_sphinx_sources(entry: os.DirEntry[str]) -> bool:
    """Tell whether this is the folder in which Sphinx keeps the markup of the pages beside it."""
    return entry.name == "_sources" and Path(entry.path).with_name("searchindex.js").exists()


def _candidate(path: Path, roots: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    if cause := unread_reason(path.name):
        yield path, cause
    elif is_secret_file(path.name):
        yield path, _PASSED_OVER.format("its name suggests that it holds secrets")
    elif not path.is_symlink():
        yield path, ""
    elif not any(Path(os.path.realpath(path)).is_relative_to(root) for root in roots):
        yield path, _PASSED_OVER.format("it is a link that leads out of the folder")


def location(path: Path) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def stamp(path: Path) -> str:
    """Return a text that changes when the file does. Its ctime catches an edit that restores the mtime."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def read(path: Path) -> Document:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("it is not a regular file")
        if status.st_size > MAX_BYTES:
            raise SourceError(f"it is over {MAX_BYTES // 1_000_000} MB; split it")
        return extract(path.read_bytes(), location(path))
    except OSError as error:
        raise SourceError(error.strerror or "it cannot be read", passing=True) from None
