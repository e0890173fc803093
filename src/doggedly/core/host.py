"""doggedly's own process, and the programs that it runs outside the sandbox."""

import os
import shutil
from contextvars import ContextVar

OWNS_PROCESS: ContextVar[bool] = ContextVar("owns_process", default=False)
"""The process works on one run and does nothing else, so every thread in it works for that run."""


def search_path() -> str:
    """PATH without its relative folders, which would find a program that a model or a change has written."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))


def find_program(name: str) -> str | None:
    return shutil.which(name, path=search_path())
