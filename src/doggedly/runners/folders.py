"""Folders that untrusted code has written to."""

import os
import shutil
from pathlib import Path

from doggedly.core.ports.sandbox import Environment


def remove(folder: Path) -> None:
    """Also what was made read-only, as Go's module cache is."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def link_dependencies(environment: Environment, tree: Path) -> None:
    """Without a sandbox nothing is mounted, so what lies in the checkout is linked into the export."""
    origin = environment.get("origin")
    for source in map(Path, environment.get("readable", [])):
        if origin and source.is_relative_to(origin):
            target = tree.resolve() / source.relative_to(origin)
            if os.path.realpath(target) == str(target) and target.parent.is_dir() and not target.exists():
                _mirror(source, target, Path(origin), tree)


def _mirror(source: Path, target: Path, origin: Path, tree: Path) -> None:
    """A workspace's package is a link out of node_modules, which must now lead into the export."""
    if source.is_dir() and (source.name == "node_modules" or source.name.startswith("@")):
        target.mkdir()
        for entry in source.iterdir():
            if entry.name not in (".cache", ".vite", ".vite-temp"):
                _mirror(entry, target / entry.name, origin, tree)
        return
    real = source.resolve()
    workspace = source.is_symlink() and real.is_relative_to(origin) and "node_modules" not in real.parts
    target.symlink_to(tree / real.relative_to(origin) if workspace else source)
