"""Asked for a whole file, small models often send only the functions that they changed."""

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from doggedly.languages.syntax import parse_python, shape, unbound

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_DEFINED = re.compile(
    r"^[ \t]*(?:(?:export|default|pub|async) )*(?:def|class|function|func|fn) (?:\([^)\n]*\) )?(\w+)"
    r"|^[ \t]*(?:test|it)\(['\"`](.+?)['\"`]",
    re.MULTILINE,
)
_FEWEST_LOST = 3
_SHORTEST_FILE = 20


class _Splice(NamedTuple):
    start: int
    end: int
    lines: list[str]


class _Unclear(Exception):
    """There is more than one way to read the fragment."""


def left_out(old: str, new: str, elsewhere: str) -> list[str]:
    """The definitions that `new` lacks, if it lacks so much that it can hardly be the whole file.

    Those that have moved to `elsewhere` are not lost.
    """
    before, kept = ([a or b for a, b in _DEFINED.findall(text)] for text in (old, f"{new}\n{elsewhere}"))
    lost = sorted(set(before) - set(kept))
    was, now = (sum(bool(line.strip()) for line in text.split("\n")) for text in (old, new))
    most = len(lost) >= max(_FEWEST_LOST, len(set(before)) / 2)
    return lost if most and was >= _SHORTEST_FILE and now < was / 2 else []


def leans_on(old: str, new: str) -> bool:
    """Whether Python source uses a name that only the file it would replace provides."""
    tree = parse_python(old)
    provided = {name for node in tree.body for name in _bound(node)} if tree else set()
    return "import *" not in new and not provided.isdisjoint(unbound(new))


def merge(old: str, fragment: str) -> str | None:
    """Python source with the fragment's definitions put in their places, or None if there is any doubt."""
    fragment = textwrap.dedent(fragment)
    tree, part = parse_python(old), parse_python(fragment)
    if not tree or not part or not any(isinstance(node, Definition) for node in part.body):
        return None
    lines, given = old.split("\n"), fragment.split("\n")
    try:
        splices = [*_imports(tree, part, given), *_definitions(tree, part, given)]
    except _Unclear:
        return None
    splices.sort(key=lambda splice: splice[:2])
    for start, end, new in reversed(splices):
        lines[start:end] = new
    merged = "\n".join(lines)
    return merged if parse_python(merged) else None


def with_imports(source: str, imports: list[str]) -> str:
    """Python source with more import lines after its own."""
    tree, part = parse_python(source), parse_python("\n".join(imports))
    lines = source.split("\n")
    for start, end, new in reversed([*_imports(tree, part, imports)] if tree and part else []):
        lines[start:end] = new
    return "\n".join(lines)


def _span(node: ast.stmt) -> tuple[int, int]:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return first - 1, node.end_lineno or node.lineno


def _bound(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.If):
        return {name for inner in node.body for name in _bound(inner)}
    if isinstance(node, ast.Assign):
        return {target.id for target in node.targets if isinstance(target, ast.Name)}
    names = node.names if isinstance(node, ast.Import | ast.ImportFrom) else []
    return {node.name} if isinstance(node, Definition) else {a.asname or a.name for a in names}


def _imports(tree: ast.Module, part: ast.Module, given: list[str]) -> Iterator[_Splice]:
    known = {name for node in tree.body for name in _bound(node)}
    heading = tree.body[:1] if ast.get_docstring(tree) is not None else []
    for node in tree.body[len(heading) :]:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            break
        heading.append(node)
    row = _span(heading[-1])[1] if heading else _span(tree.body[0])[0]
    for node in part.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and _bound(node) - known:
            yield _Splice(row, row, given[slice(*_span(node))])


def _definitions(
    scope: ast.Module | ast.ClassDef, part: ast.Module | ast.ClassDef, given: list[str]
) -> Iterator[_Splice]:
    present = [node for node in scope.body if isinstance(node, Definition)]
    statements = {shape(node) for node in scope.body if isinstance(node, ast.Assign | ast.AnnAssign)}
    seen = set()
    for node in part.body:
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Expr) or _is_main_guard(node):
            continue  # examples of use
        if not isinstance(node, Definition):
            if shape(node) not in statements:
                raise _Unclear
            continue
        matches = _namesakes(node, scope)
        if len(matches) > 1 or node.name in seen or not present:
            raise _Unclear
        seen.add(node.name)
        target = matches[0] if matches else present[-1]
        if matches and isinstance(node, ast.ClassDef) and isinstance(target, ast.ClassDef):
            yield from _definitions(target, node, given)
            continue
        shift = target.col_offset - node.col_offset
        if shift < 0:
            raise _Unclear
        lines = [" " * shift + line if line.strip() else line for line in given[slice(*_span(node))]]
        start, end = _span(target)
        gap = [""] if target.col_offset else ["", ""]
        yield _Splice(start, end, lines) if matches else _Splice(end, end, gap + lines)


def _namesakes(node: Definition, scope: ast.Module | ast.ClassDef) -> list[Definition]:
    """A method may come without its class."""
    first = [] if isinstance(node, ast.ClassDef) else [argument.arg for argument in node.args.args[:1]]
    loose_method = isinstance(scope, ast.Module) and first in (["self"], ["cls"])
    scopes = [owner for owner in scope.body if isinstance(owner, ast.ClassDef)] if loose_method else [scope]
    found = [
        old for owner in scopes for old in owner.body if isinstance(old, Definition) and old.name == node.name
    ]
    if loose_method and not found:
        raise _Unclear
    return found


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and "__main__" in shape(node.test)
