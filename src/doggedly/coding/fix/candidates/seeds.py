"""The calls that Python tests make to the code, where every argument is a literal."""

import ast
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from doggedly.coding.new_code import from_code
from doggedly.coding.python_syntax import parse_python

_MAX_CALL = 2000
_NOT_LITERAL = (ValueError, TypeError, RecursionError)


class Seed(NamedTuple):
    function: str
    arguments: list[Any]
    keywords: tuple[str, ...] = ()
    """The names of the last arguments."""


def imports(tests: str, modules: Collection[str]) -> list[ast.Import | ast.ImportFrom]:
    """Those from one of `modules`, which are the project's top-level names."""
    return [
        node
        for node in ast.walk(parse_python(tests) or ast.Pass())
        if (isinstance(node, ast.Import) and all(_top(each.name) in modules for each in node.names))
        or (isinstance(node, ast.ImportFrom) and not node.level and _top(node.module or "") in modules)
    ]


def of_new_code(tests: str) -> list[Seed]:
    """Only plain calls. The number of attempts in a recorded run depends on just these."""
    names = from_code(tests)
    found = _seeds(parse_python(tests) or ast.Pass(), {})
    return [seed for seed in found if seed.function in names and not seed.keywords]


def of_tests(tests: str, modules: Collection[str], wanted: Collection[str]) -> list[Seed]:
    """Of the test functions named in `wanted`, or of all if none is. A table of cases gives a call a row."""
    functions = [
        node
        for node in ast.walk(parse_python(tests) or ast.Pass())
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    names = {each.asname or _top(each.name) for node in imports(tests, modules) for each in node.names}
    names |= set(from_code(tests)) if "*" in names else set()
    return [
        seed
        for function in [each for each in functions if each.name in wanted] or functions
        for row in _rows(function) or [{}]
        for statement in function.body
        for seed in _seeds(statement, row)
        if _top(seed.function).partition("(")[0] in names
    ]


def _top(dotted: str) -> str:
    return dotted.partition(".")[0]


def _seeds(tree: ast.AST, row: dict[str, ast.expr]) -> Iterator[Seed]:
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call) or not all(each.arg for each in node.keywords):
            continue
        given = [*node.args, *(each.value for each in node.keywords)]
        given = [row.get(each.id, each) if isinstance(each, ast.Name) else each for each in given]
        try:
            if (
                given
                and len(ast.unparse(node)) + sum(len(ast.unparse(each)) for each in row.values()) < _MAX_CALL
            ):
                values = [ast.literal_eval(each) for each in given]
                yield Seed(ast.unparse(node.func), values, tuple(each.arg or "" for each in node.keywords))
        except _NOT_LITERAL:
            continue


def _rows(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[dict[str, ast.expr]]:
    """The cases of pytest's `parametrize`, where they are written out."""
    for mark in function.decorator_list:
        match mark:
            case ast.Call(ast.Attribute(attr="parametrize"), [heading, ast.List(cases) | ast.Tuple(cases)]):
                try:
                    said = ast.literal_eval(heading)
                except _NOT_LITERAL:
                    continue
                names = [name.strip() for name in said.split(",")] if isinstance(said, str) else list(said)
                return [dict(zip(names, _cells(case, len(names)), strict=False)) for case in cases]
    return []


def _cells(case: ast.expr, width: int) -> list[ast.expr]:
    match case:
        case ast.Call(ast.Attribute(attr="param"), cells):
            return cells
        case ast.Tuple(cells) | ast.List(cells) if width > 1:
            return cells
    return [case]
