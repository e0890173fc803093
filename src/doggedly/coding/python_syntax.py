"""Parses a coder's Python with the standard parser, and finds its errors before any test runs."""

import ast
import builtins
import warnings
from collections.abc import Sequence

from pyflakes import checker, messages

from doggedly.base.encoding import decode
from doggedly.ecosystems.common.tree import MAX_SOURCE
from doggedly.ecosystems.python.language import Python
from doggedly.git.changes import FileChange
from doggedly.judge.paths import is_test_data

_UNDEFINED = (messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport)

_MAX_PER_FILE = 20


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
    """Serialise code without its layout and comments, to compare it. Unlike ast.dump, it does not recurse."""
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


def syntax_error(data: bytes) -> str | None:
    """Compile without running, which finds more errors than parsing, such as a stray `return`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "<changed>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{error.lineno or 1}: {type(error).__name__}: {error.msg}"
    except ValueError as error:
        return f"1: SyntaxError: {error}"
    except (RecursionError, MemoryError):
        return "1: SyntaxError: the code is nested too deeply to compile"
    return None


def undefined_names(path: str, source: str) -> list[tuple[int, str]]:
    tree = parse_python(source) or ast.Module([], [])
    try:
        reported = checker.Checker(tree, filename=path, withDoctest=False).messages
    except (RecursionError, MemoryError):
        return []
    lines = source.split("\n")
    found = {
        (message.lineno, message.message % message.message_args)
        for message in reported
        if isinstance(message, _UNDEFINED)
        and not any("noqa" in line for line in lines[message.lineno - 1 : message.lineno])
    }
    return sorted(found)


def problems(changes: Sequence[FileChange], *, syntax: bool = True) -> list[str]:
    """Syntax errors and undefined names that the changes brought in, as `path:line: message`.

    Syntax that only a newer Python knows is no error. Without `syntax`, every error is left to the tests.
    """
    found = []
    for change in changes:
        if not change.path.endswith(".py") or change.link or not change.new or len(change.new) > MAX_SOURCE:
            continue
        if is_test_data(change.path):  # often wrong on purpose
            continue
        old = change.old or b""
        if error := syntax_error(change.new):
            if syntax and not syntax_error(old) and not _is_newer(decode(change.new)):
                found.append(f"{change.path}:{error}")
            continue
        now = undefined_names(change.path, decode(change.new))
        known = {message for _, message in undefined_names(change.path, decode(old))} if now else set()
        # A name that was already undefined is provided in some way that we cannot see.
        found += [f"{change.path}:{line}: {text}" for line, text in now if text not in known][:_MAX_PER_FILE]
    return found


def _is_newer(source: str) -> bool:
    return parse_python(source) is None and Python().parses(source)
