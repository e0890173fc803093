"""Loading the user's own code from a `module:attribute` reference."""

import ast
import importlib
import importlib.util
import os
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import digest


def load(reference: str, folder: Path) -> Any:
    """Import `module:attribute` or `path/file.py:name`, also searching `folder` as `python -m` would."""
    module, _, attribute = reference.rpartition(":")
    if not module or not attribute:
        raise DoggedlyError(f"`{reference}` does not name Python code. Write it as module:attribute.")
    file = Path(os.path.abspath(folder / module)) if module.endswith(".py") else None
    try:
        _add_to_path(file.parent if file else folder)
        loaded = _import_file(file, folder) if file else importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise DoggedlyError(
            f"Cannot import `{file.stem if file else module}` ({type(error).__name__}: {error}). "
            f"Mend it, install it, or put it in {file.parent if file else folder}."
        ) from None
    try:
        return reduce(getattr, attribute.split("."), loaded)
    except AttributeError:
        where = getattr(loaded, "__file__", None) or module
        raise DoggedlyError(f"{where} has no `{attribute}`. Check the name after the colon.") from None


def _add_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        # Last, so that a stray file there cannot stand in for a library that we import later.
        sys.path.append(str(folder))
        importlib.invalidate_caches()


def _import_file(file: Path, folder: Path) -> ModuleType:
    """Imports a file as a part of its package if it has relative imports, and otherwise by its own name."""
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    levels = max((node.level for node in imports), default=0)
    names = [node.module or "" for node in imports if not node.level]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for parent in file.parents:  # a package needs no __init__.py to import itself by name
        if any(name.partition(".")[0] == parent.name for name in names):
            _add_to_path(parent.parent)
    top = file
    for level, parent in enumerate(file.parents[:-1], 1):
        if level > levels and not (parent / "__init__.py").exists():
            break
        top = parent
    _add_to_path(top.parent)
    _add_to_path(folder)
    top = top if levels else file
    name, *inner = file.with_name(file.stem).relative_to(top.parent).parts
    # The name may be that of a library, or of another graph's file in the same process.
    if "." in name or not _is_at(name, top):
        name = f"_{digest(str(top))[:12]}"
        if name not in sys.modules:
            _import_as(name, top)
    return importlib.import_module(".".join([name, *inner]))


def _is_at(name: str, path: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # a module that was made by hand, such as __main__
        return False
    places = [*(spec.submodule_search_locations or [spec.origin or ""])][:1] if spec else []
    return [Path(place).resolve() for place in places] == [path.resolve()]


def _import_as(name: str, path: Path) -> None:
    source, folders = (path / "__init__.py", [str(path)]) if path.is_dir() else (path, None)
    spec = importlib.util.spec_from_file_location(name, source, submodule_search_locations=folders)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        if source.exists():
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
