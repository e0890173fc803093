"""doggedly's own process, and the programs that it runs outside the sandbox."""

import asyncio
import os
import shutil
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

OWNS_PROCESS: ContextVar[bool] = ContextVar("owns_process", default=False)
"""The process does nothing but work on runs, so every thread in it works for one of them."""
TRACED: ContextVar[bool] = ContextVar("traced", default=False)
"""The running code is known to be a run's own. A thread that a node only started may also work for others."""


def search_path() -> str:
    """Return PATH without its relative folders, which would find a program that a model or a change wrote."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))


def find_program(name: str) -> str | None:
    return shutil.which(name, path=search_path())


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, also in a thread that already has a loop, as a notebook's does."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _beside_the_running_loop(work)
    return asyncio.run(work)


def _beside_the_running_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on a new loop in another thread. Interrupting the notebook's cell still stops it."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
    finally:
        loop.close()
