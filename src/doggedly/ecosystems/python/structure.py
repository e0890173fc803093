"""Python's statements, functions and tests."""

import ast
from collections.abc import Callable, Iterator
from functools import partial

from doggedly.ecosystems.common import statements
from doggedly.ecosystems.common.language import Function
from doggedly.ecosystems.common.statements import Statement, Token
from doggedly.ecosystems.python import nodes
from doggedly.ecosystems.python.nodes import Def, Module
from doggedly.ecosystems.python.syntax import shape

_CLAUSES = ast.stmt | ast.ExceptHandler | ast.match_case
_OPERATORS = ast.operator | ast.cmpop | ast.boolop | ast.unaryop


def statements_of(top: ast.AST, skip: Callable[[ast.AST], bool]) -> list[Statement]:
    found = []
    waiting: list[tuple[ast.AST, Statement | None, str]] = [(top, None, "")]
    while waiting:
        node, parent, clause = waiting.pop()
        statement = Statement(parent, _tokens(node, clause, skip))
        found.append(statement)
        inside = [
            (child, statement if statement.tokens else None, name)
            for name, child in _children(node)
            if isinstance(child, _CLAUSES) and not skip(child)
        ]
        waiting += reversed(inside)
    return found


def functions(module: Module) -> list[Function]:
    inert = partial(nodes.is_inert, module)
    found = []
    for node in nodes.walk(module.tree, lambda node: isinstance(node, ast.expr) or inert(node)):
        if isinstance(node, Def):
            first = nodes.first_line(node)
            function = Function(
                name=module.name_of(node),
                line=node.lineno,
                start=module.start(node) + module.text.start_of(first) - module.text.start_of(node.lineno),
                end=module.end(node),
                body=_body(module, node),
                shape=statements.fingerprint(statements_of(node, inert)),
            )
            found.append(function)
    return statements.uniquely_named(found)


def tests(module: Module) -> Iterator[Def]:
    def outside_tests(node: ast.AST) -> bool:
        return isinstance(node, ast.expr) or isinstance(module.parent(node), Def)

    for node in nodes.walk(module.tree, outside_tests):
        if not isinstance(node, Def) or not node.name.startswith("test"):
            continue
        if not any(nodes.last_name(mark).endswith("fixture") for mark in node.decorator_list):
            yield node


def _body(module: Module, function: Def) -> frozenset[int]:
    def elsewhere(node: ast.AST) -> bool:
        above = module.parent(node)
        if isinstance(above, Def) and isinstance(node, ast.stmt) != (above is function):
            return True  # its own signature, or the body of an inner function
        return isinstance(node, ast.Global | ast.Nonlocal) or nodes.is_inert(module, node)

    parts = (part for part in nodes.walk(function, elsewhere) if part is not function)
    return frozenset(line for part in parts if (line := getattr(part, "lineno", 0)))


def _children(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    for name, value in ast.iter_fields(node):
        yield from (
            (name, item)
            for item in (value if isinstance(value, list) else [value])
            if isinstance(item, ast.AST)
        )


def _tokens(statement: ast.AST, clause: str, skip: Callable[[ast.AST], bool]) -> list[Token]:
    """One for each node, in the order of the text. With depths and roles, they tell the tree."""
    found = []
    waiting = [(statement, clause if clause != "body" else "", 0)]
    while waiting:
        node, role, depth = waiting.pop()
        if line := getattr(node, "lineno", 0):
            place = (line, getattr(node, "col_offset", 0), depth)
            found.append((place, Token(f"{depth} {role.removesuffix('s')} {_label(node)}", line)))
        if not isinstance(node, ast.JoinedStr):  # before Python 3.12 its parts have no true positions
            parts = ((name, part) for name, part in _children(node) if not isinstance(part, _CLAUSES))
            waiting += [(part, name, depth + 1) for name, part in parts if not skip(part)]
    return [token for _, token in sorted(found)]


def _label(node: ast.AST) -> str:
    if isinstance(node, ast.JoinedStr | ast.Constant):
        return shape(node)
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return "Assign"
    words = [type(node).__name__]
    for _, value in ast.iter_fields(node):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, _OPERATORS):
                words.append(type(item).__name__)
            elif isinstance(item, str | int):
                words.append(str(item))
    return " ".join(words)
