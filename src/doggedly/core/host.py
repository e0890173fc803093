"""Finding the programs that doggedly itself runs, outside the sandbox."""

import os
import shutil


def search_path() -> str:
    """PATH without its relative folders, which would find a program that a model or a change has written."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))


def find_program(name: str) -> str | None:
    return shutil.which(name, path=search_path())
