"""doggedly's own process, and the programs that it runs outside the sandbox."""

import asyncio
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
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
    """Run a coroutine until it ends or Ctrl-C is pressed, also in a pool, a notebook or another coroutine."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        in_main_thread = threading.current_thread() is threading.main_thread()
    else:
        in_main_thread = False
    return asyncio.run(work) if in_main_thread else _on_another_thread(work)


def _on_another_thread(work: Coroutine[Any, Any, T]) -> T:
    # Python tells only the main thread of Ctrl-C, and under `asyncio.run` only at its next `await`.
    # The terminal also tells our children, so one is kept to listen.
    listener = subprocess.Popen(["/bin/sh", "-c", "read line"], stdin=subprocess.PIPE, env={})
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with closing(loop), listener, ThreadPoolExecutor(1) as thread:
        try:
            job = thread.submit(loop.run_until_complete, task)
            while not wait([job], timeout=0.1).done:
                if listener.poll() == -signal.SIGINT:
                    raise KeyboardInterrupt
            return job.result()
        finally:
            listener.kill()
            loop.call_soon_threadsafe(task.cancel)
