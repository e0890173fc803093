"""Read Python with our own interpreter's parser, for the repairs that coding agents make to it."""

import ast
import builtins
import warnings

from doggedly.ecosystems.common.tree import MAX_SOURCE


def parse_python(source: str) -> ast.Module | None:
    if len(source) > MAX_SOURCE:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def unbound(source: str) -> list[str]:
    """Names that are read but bound nowhere in the source."""
    read, bound = [], {*dir(builtins), "__file__"}
    for node in ast.walk(parse_python(source) or ast.Pass()):
        if isinstance(node, ast.Name):
            read.append(node.id) if isinstance(node.ctx, ast.Load) else bound.add(node.id)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(name := getattr(node, "name", None), str):
            bound.add(name)
    return [name for name in dict.fromkeys(read) if name not in bound]


def shape(node: ast.AST) -> str:
    """Equal for code that differs only in layout and comments. Unlike ast.dump, it does not recurse."""
    return repr(
        [
            (type(part).__name__, [_field(value) for _, value in ast.iter_fields(part)])
            for part in ast.walk(node)
        ]
    )


def _field(value: object) -> object:
    if isinstance(value, list):
        return [_field(item) for item in value]
    if isinstance(value, int):
        return hex(value), isinstance(value, bool)  # repr refuses very long numbers
    return "node" if isinstance(value, ast.AST) else value
