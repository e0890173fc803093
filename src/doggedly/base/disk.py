"""File operations that are safe against a kill at any instant, against links and against a full disk."""

import asyncio
import errno
import os
import shutil
import stat
import subprocess
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TypeVar

from doggedly.base import locks
from doggedly.base.errors import Broken

DISK_FULL = "The disk is full. Make room, for instance with `doggedly gc`; what was stored is safe."

_CODES = (errno.ENOSPC, errno.EDQUOT)
_WORDS = (*map(os.strerror, _CODES), "Out of diskspace")  # the last is git's
_FULL_BYTES, _NEARLY_FULL_BYTES = 256 << 10, 256 << 20

T = TypeVar("T")


def says_full(output: str) -> bool:
    """Tell whether a program's output says that it found no room on the disk."""
    return any(words in output for words in _WORDS)


def is_full(error: BaseException | None) -> bool:
    """Tell whether a full disk caused this error, however it was reworded on its way up."""
    while error:
        # A failed copy of a folder has no error number, only the words of each file's error.
        if isinstance(error, OSError) and (
            error.errno in _CODES or (not error.errno and says_full(str(error)))
        ):
            return True
        if getattr(error, "sqlite_errorname", "") == "SQLITE_FULL":
            return True
        error = error.__cause__ or error.__context__
    return False


def lacks_room(path: Path, *, suspected: bool = False) -> bool:
    """Tell whether the path's disk is full or, where that is `suspected` already, nearly full."""
    if not path.exists():
        return False
    usage, needed = shutil.disk_usage(path), _NEARLY_FULL_BYTES if suspected else _FULL_BYTES
    return usage.free < min(needed, usage.total)  # some file systems report no size at all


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


def copy_folder(source: Path, target: Path) -> None:
    """Copy a folder into `target`, keeping times and following no link. cp shares data where it can."""
    target.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(
        ["/bin/cp", "-RPp", f"{source}/.", target], capture_output=True, env={"LC_ALL": "C"}
    )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").split("\n")
        raise OSError(next(filter(says_full, lines), lines[0]))


@contextmanager
def disk_errors() -> Iterator[None]:
    """Turn an OSError into Broken, with advice for the user."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        if is_full(error):
            raise Broken(f"Cannot write{where}. {DISK_FULL}") from None
        raise Broken(
            f"Cannot use the disk{where}: {error.strerror or error}. "
            "Mend the permissions or the disk, and try again."
        ) from None


async def in_thread(work: Callable[[], T]) -> T:
    """Run `work` in a thread, and wait for it even if cancelled: the caller's lock must cover all of it."""
    future = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        with disk_errors():
            return await asyncio.shield(future)
    finally:
        if not future.done():
            await asyncio.wait([future])


@asynccontextmanager
async def locked(path: Path) -> AsyncIterator[int]:
    with disk_errors():
        path.parent.mkdir(parents=True, exist_ok=True)
        async with locks.hold(path) as lock:
            assert lock is not None
            yield lock


def put(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Write a file whole or not at all."""
    with disk_errors(), draft_of(path) as draft, draft.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield the name of a new file, which takes the place of `path` if the block raises nothing."""
    draft = path.with_name(f".tmp-{uuid.uuid4().hex}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def get(path: Path) -> bytes:
    """Read a file, or return no bytes if it is absent."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
