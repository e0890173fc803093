"""Reading a Python test's failure, and keeping the little of it that a weak model needs."""

import ast
import re
from dataclasses import dataclass

from doggedly.base.text import one_line
from doggedly.coding.fix.small_model import functions
from doggedly.coding.fix.small_model.functions import Function

_FRAME = re.compile(r"^(\S+\.py):(\d+) in (\S+?)(?::(.*))?$", re.MULTILINE)
_DETAIL = re.compile(r"\s*(\+ +(where|and) |[-+] |At index |(Left|Right) contains |\{.*\} != \{)")
_MAX_DETAILS = 4


@dataclass(frozen=True)
class Frame:
    path: str
    line: int
    function: str
    code: str


def frames(failure: str) -> list[Frame]:
    """The outermost first."""
    return [Frame(path, int(line), name, code.strip()) for path, line, name, code in _FRAME.findall(failure)]


def error(failure: str) -> str:
    """Its first line. If the test runner shortened the values there, also its lines on how they differ."""
    first, *rest = _FRAME.sub("", failure).split("\n")
    details = [one_line(line, 120) for line in rest if _DETAIL.match(line)] if "..." in first else []
    return "\n".join([one_line(first, 300), *details[:_MAX_DETAILS]])


def line_in(function: Function, failure: str) -> str:
    """The line of this function that was running when the error was raised, or ""."""
    inside = [frame.code for frame in frames(failure) if function.holds(frame.path, frame.line)]
    return inside[-1] if inside else ""


def failing_test(test: str, source: str, failure: str) -> str:
    """The test up to the statement that failed, less unrelated assertions. `source` is its file."""
    path, *names = test.partition("[")[0].split("::")
    found = [each for each in functions.defined_in({path: source}) if not each.is_constant]
    for frame in frames(failure):
        for function in found:
            if function.holds(frame.path, frame.line) and function.name == frame.function:
                return _up_to(function, frame.line)
    named = [each for each in found if [each.name] == names[-1:]]
    named.sort(key=lambda each: each.owner not in names)
    return named[0].shown if named else ""


def _up_to(function: Function, line: int) -> str:
    run = [statement for statement in function.body if statement.lineno <= line]
    if not run:
        return function.shown
    # An assertion that held may still have changed an object that the failing statement uses.
    state = _variables(function.node) & _mentioned(run[-1])
    unrelated = [each for each in run[:-1] if _only_checks(each) and state.isdisjoint(_mentioned(each))]
    hidden = {row for each in unrelated for row in range(each.lineno - 1, functions.end(each))}
    hidden.update(range(functions.end(run[-1]), functions.end(function.node)))
    return "\n".join(filter(str.strip, function.without(hidden).split("\n")))


def _variables(test: ast.AST) -> set[str]:
    nodes = list(ast.walk(test))
    found = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    found |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return found | {name for name in _mentioned(test) if re.match(r"self\.(?!assert)", name)}


def _mentioned(node: ast.AST) -> set[str]:
    return set(re.findall(r"(?:\bself\.)?\w+", ast.unparse(node)))


def _only_checks(statement: ast.stmt) -> bool:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return isinstance(statement, ast.Assert) or (is_call and ast.unparse(statement).startswith("self.assert"))
