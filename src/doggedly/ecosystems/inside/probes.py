"""Line coverage for Python: a probe before each statement that was asked about, added as its module loads.

coverage.py cannot do this job from outside the project's environment. It supports only recent Pythons, its
fast tracer fits only the one that it was built for, and a process has a single trace function, which the
project's own coverage run may need. Probes work on every version and slow no other code.
"""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection, Iterator
from typing import Any

NAME = "_doggedly_ran"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def plan(source: bytes, lines: Collection[int]) -> dict[int, str]:
    """The probe that answers for each line. A line that holds nothing to run has none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source)
    return {line: _key(node) for line, node in _owners(tree, lines).items()}


def compiled(source: bytes, path: str, number: int, lines: Collection[int]) -> Any:
    """The module's code. Each probe looks up "`number` KEY" in the builtin called NAME."""
    tree = ast.parse(source, path)
    probed = set(_owners(tree, lines).values())
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Lambda) and node.body in probed:
            either = ast.BoolOp(ast.Or(), [_probe(node.body, number).value, node.body])
            node.body = ast.copy_location(either, node.body)
        for field, block in _blocks(node):
            pairs = [[_probe(each, number), each] if each in probed else [each] for each in block]
            setattr(node, field, [statement for pair in pairs for statement in pair])
    return compile(tree, path, "exec", dont_inherit=True)


def _key(node: Any) -> str:
    return f"{node.lineno}:{node.col_offset}"


def _probe(node: Any, number: int) -> Any:
    """On the statement's own line, so that tracebacks and other coverage tools see no difference."""
    probe = ast.parse(f"{NAME}['{number} {_key(node)}']").body[0]
    part: Any
    for part in ast.walk(probe):
        part.lineno = part.end_lineno = _first_line(node)
        part.col_offset = part.end_col_offset = 0
    return probe


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]))


def _blocks(node: ast.AST) -> Iterator[tuple[str, list[Any]]]:
    for field, value in ast.iter_fields(node):
        if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
            yield field, value


def _owners(tree: ast.Module, lines: Collection[int]) -> dict[int, Any]:
    """A line belongs to the first statement on it, but to a function's body rather than its definition."""
    owners: dict[int, Any] = {}
    bodies: dict[int, Any] = {}
    for node in ast.walk(tree):
        for line, owner in _claims(node):
            owners.setdefault(line, owner)
        bodies.update(_function_body(node))
    owners.update(bodies)
    return {line: owners[line] for line in lines if line in owners}


def _function_body(node: Any) -> dict[int, Any]:
    """The lines on which a function's body may stand beside its definition."""
    if isinstance(node, (ast.Assign, ast.AnnAssign)) and isinstance(node.value, ast.Lambda):
        return dict.fromkeys(range(node.value.lineno, _header_end(node) + 1), node.value.body)
    if isinstance(node, _FUNCTIONS) and _runs(node.body[0]):
        return {node.body[0].lineno: node.body[0]}
    return {}


def _claims(node: Any) -> list[tuple[int, Any]]:
    """The lines of a statement, without those of the blocks inside it."""
    if isinstance(node, ast.stmt) and _runs(node):
        return [(line, node) for line in range(_first_line(node), _header_end(node) + 1)]
    if isinstance(node, ast.ExceptHandler) or type(node).__name__ == "match_case":
        start = getattr(node, "pattern", node).lineno
        firsts = [statement for statement in node.body if _runs(statement)][:1]
        return [(line, first) for first in firsts for line in range(start, _header_end(node) + 1)]
    return []


def _header_end(node: Any) -> int:
    cases = getattr(node, "cases", None)
    if cases:
        return int(max(node.lineno, cases[0].pattern.lineno - 1))
    if not hasattr(node, "body"):
        return int(node.end_lineno)
    start = getattr(node, "pattern", node).lineno
    return int(max(start, _first_line(node.body[0]) - 1))


def _runs(statement: ast.stmt) -> bool:
    """Nothing may come before a docstring or an import from `__future__`."""
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return not isinstance(statement.value.value, str)
    return not (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")
