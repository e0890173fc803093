"""What is wrong with changed Python before any test runs."""

import ast
import warnings
from collections.abc import Sequence

from pyflakes import checker, messages

from doggedly.core.document import decode
from doggedly.core.ports.workspace import Change
from doggedly.languages.syntax import MAX_SOURCE, parse_python
from doggedly.proof.paths import is_test_data

_UNDEFINED = (messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport)
_MAX_A_FILE = 20


def problems(changes: Sequence[Change], *, syntax: bool = True) -> list[str]:
    """Syntax errors and undefined names that the changes brought in, as `path:line: message`.

    Without `syntax`, files that do not parse are passed over: they may be for a newer Python.
    """
    found = []
    for change in changes:
        if not change.path.endswith(".py") or change.link or not change.new or len(change.new) > MAX_SOURCE:
            continue
        if is_test_data(change.path):  # often wrong on purpose
            continue
        old = change.old or b""
        if error := _syntax_error(change.new):
            if syntax and not _syntax_error(old):
                found.append(f"{change.path}:{error}")
            continue
        now = _undefined(change.path, change.new)
        known = {message for _, message in _undefined(change.path, old)} if now else set()
        # A name that was already undefined is provided in some way that we cannot see.
        found += [f"{change.path}:{line}: {text}" for line, text in now if text not in known][:_MAX_A_FILE]
    return found


def _syntax_error(data: bytes) -> str | None:
    """Compiling finds more than parsing does, such as `return` outside a function. Nothing is run."""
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


def _undefined(path: str, data: bytes) -> list[tuple[int, str]]:
    source = decode(data)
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
