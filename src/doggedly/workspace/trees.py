"""Removing a run's work trees. Its commits stay, so the trees can be rebuilt."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from doggedly.core.home import empty_trash, made, set_aside
from doggedly.workspace.disk import disk_errors
from doggedly.workspace.paths import run_folder

_RECORDS = ".records"


def tree_owners(home: Path) -> list[str]:
    """The ids of the runs that have work trees."""
    with disk_errors():
        names = [path.name for path in made(home, "trees")]
    return sorted(unquote(name) for name in names if run_folder(home, unquote(name)).name == name)


def has_trees(home: Path, run_id: str) -> bool:
    return os.path.isdir(run_folder(home, run_id) / _RECORDS) and not run_folder(home, run_id).is_symlink()


def edited_trees(home: Path, run_id: str) -> list[Path]:
    """List the work trees in which something has changed since doggedly last put them at a commit."""
    folder = run_folder(home, run_id)
    with disk_errors():
        return [
            tree
            for head in folder.glob(f"{_RECORDS}/*/head")
            if (tree := folder / head.parent.name).suffix != ".export"
            and tree.is_dir()
            and max(path.lstat().st_mtime_ns for path in (tree, *tree.rglob("*"))) > head.stat().st_mtime_ns
        ]


def set_trees_aside(home: Path, run_id: str, *, spare: Collection[Path] = ()) -> None:
    """Take the trees that have records, and what commands left beside them, out of use at once."""
    if not has_trees(home, run_id):
        return
    folder = run_folder(home, run_id)
    with disk_errors():
        names = os.listdir(folder / _RECORDS)
        for path in list(folder.iterdir()):
            beside = path.name[0] == "." and path.name.lstrip(".").startswith(tuple(f"{n}." for n in names))
            if (path.name in names or beside) and path not in spare:
                set_aside(path, folder.parent)
        if not spare:
            set_aside(folder / _RECORDS, folder.parent)
        with suppress(OSError):  # it stays if it holds anything else
            folder.rmdir()


def remove_trees(home: Path, run_id: str) -> int:
    """Remove a run's trees, and any that were set aside. Returns the bytes freed."""
    set_trees_aside(home, run_id)
    with disk_errors():
        return empty_trash(home / "trees")
