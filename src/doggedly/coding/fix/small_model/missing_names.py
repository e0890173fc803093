"""A name that a file uses and never binds: where the project has it, or what it may be a slip for."""

import ast
import difflib
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from doggedly.coding.python_syntax import parse_python, unbound


@dataclass(frozen=True)
class Missing:
    name: str
    import_line: str | None
    similar: str | None


def find(path: str, files: Mapping[str, str], failure: str) -> Missing | None:
    """For a model that sees one function of the file. None if no such name caused the failure."""
    match = re.match(r"NameError: name '(\w+)'", failure)
    missing = unbound(files[path]) if match else []
    if not match or (name := match[1]) not in missing:
        return None
    lines = Counter(_imports(name, path, files))
    known = sorted(set(re.findall(r"\w+", files[path])).difference(missing))
    close = difflib.get_close_matches(name, known, 1, 0.8)
    return Missing(name, max(lines, key=lines.__getitem__, default=None), next(iter(close), None))


def _imports(name: str, path: str, files: Mapping[str, str]) -> Iterator[str]:
    """Lines that would bind it in `path`: as other files import it, and from a file that defines it."""
    for other, source in files.items():
        tree = parse_python(source) if name in source else None
        for node in tree.body if tree else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                if getattr(node, "level", 0) and posixpath.dirname(other) != posixpath.dirname(path):
                    continue
                origin = (
                    f"from {'.' * node.level}{node.module or ''} " if isinstance(node, ast.ImportFrom) else ""
                )
                aliases = [each for each in node.names if (each.asname or each.name) == name]
                yield from (f"{origin}import {ast.unparse(alias)}" for alias in aliases)
            elif name in _defines(node):
                yield f"from {_module(other, files)} import {name}"


def _defines(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Assign):
        return [target.id for target in node.targets if isinstance(target, ast.Name)]
    return [node.name] if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) else []


def _module(path: str, files: Mapping[str, str]) -> str:
    """Its name from the outermost package that holds it."""
    parts = path.removesuffix(".py").split("/")
    packages = (at for at in range(len(parts)) if "/".join([*parts[: at + 1], "__init__.py"]) in files)
    return ".".join(parts[next(packages, len(parts) - 1) :]).removesuffix(".__init__")
