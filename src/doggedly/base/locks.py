"""File locks, which exclude other tasks and processes. The kernel releases them, so none is ever stale."""

import asyncio
import fcntl
import math
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

_PAUSE = 0.02


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@asynccontextmanager
async def hold(path: Path, *, timeout: float = math.inf, shared: bool = False) -> AsyncIterator[int | None]:
    """Lock a file and yield its descriptor, or None if it did not come free within `timeout` seconds."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        while not (taken := _take(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)) and timeout > 0:
            timeout -= _PAUSE
            await asyncio.sleep(_PAUSE)
        yield descriptor if taken else None
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not _take(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)
