"""doggedly's own process, and the programs that it runs outside the sandbox."""

import os
import shutil
from contextvars import ContextVar

OWNS_PROCESS: ContextVar[bool] = ContextVar("owns_process", default=False)
"""The process does nothing but work on runs, so every thread in it works for one of them."""
TRACED: ContextVar[bool] = ContextVar("traced", default=False)
"""The running code is known to be a run's own. A thread that a node only started may also work for others."""


def search_path() -> str:
    """PATH without its relative folders, which would find a program that a model or a change has written."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))


def find_program(name: str) -> str | None:
    return shutil.which(name, path=search_path())
