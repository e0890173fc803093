"""What can be seen to be wrong with Python without running it."""

import ast
import warnings

from pyflakes import checker, messages

from doggedly.ecosystems.python.syntax import parse_python

_UNDEFINED = (messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport)


def syntax_error(data: bytes) -> str | None:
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
