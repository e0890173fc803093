"""File operations that are safe against a kill at any instant, and against links."""

import asyncio
import os
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TypeVar

from doggedly.core import locks
from doggedly.core.disk import DISK_FULL, is_full
from doggedly.core.errors import Broken

T = TypeVar("T")


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        if is_full(error):
            raise Broken(f"Cannot write{where}. {DISK_FULL}") from None
        raise Broken(
            f"Cannot use the disk{where}: {error.strerror or error}. "
            "Mend the permissions or the disk, and resume."
        ) from None


async def in_thread(work: Callable[[], T]) -> T:
    """A thread cannot be cancelled, so wait for it: our caller's lock must cover all that it does."""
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
    """A file's content, or nothing if it is absent."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
