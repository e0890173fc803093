"""Tests that could not fail for a wrong answer."""

import ast
import re
from collections.abc import Iterator

from doggedly.languages.syntax import (
    MAX_SOURCE,
    SCRIPT_SUFFIXES,
    closing,
    dotted,
    masked,
    parse_python,
    shape,
)

Function = ast.FunctionDef | ast.AsyncFunctionDef

_NONE = "asserts nothing"
_EMPTY = "has only assertions that cannot fail"
_CHECKING = re.compile(
    r"assert|^_*(?:check|verify|expect|ensure|should|compare|fail|raises|warns|deprecated_call|testmod)"
    r"|match_lines$|_equals?$",
    re.IGNORECASE,
)
_CATCH_ALL = {"AssertionError", "Exception", "BaseException"}

_TEST_HEADS = {
    SCRIPT_SUFFIXES: re.compile(r"(?<![\w.])(?:it|test)(?:\.only)?(?=\(\s*[\"'`])"),
    (".go",): re.compile(r"\bfunc (?=Test\w*\(\w+ \*testing\.T\))[^{]*"),
    (".rs",): re.compile(r"#\[(?:\w+::)?test\][^{]*"),
}
_MAY_CHECK = re.compile(
    r"assert|expect|should|check|verify|equal|throw|reject|match|fail|snapshot|panic|unwrap|\?|\bdone\b"
    r"|\bok\(|\b[a-z]\b(?!\.(?:Log|Parallel|Helper))(?=[.,)])",
    re.IGNORECASE,
)
_CANNOT_FAIL = re.compile(
    r"\bassert(?:\.ok|!)?\(\s*(?:true|1)\s*\)|\bexpect\(true\)\.toBeTruthy\(\)"
    r"|\bexpect\(([\w.]+)\)\.to(?:Be|Equal|StrictEqual)\(\1\)|\bassert(?:\.\w*[eE]qual|_eq!)\(([\w.]+),\s*\2\)"
)


def weak_tests(path: str, source: str, before: str = "") -> list[str]:
    """The tests that are new or changed since `before` and check nothing, as `path:line: name why`."""
    if len(source) > MAX_SOURCE:
        return []
    found = _python(source, before) if path.endswith(".py") else _with_braces(path, source, before)
    return [f"{path}:{row}: {name} {why}" for row, name, why in found]


def _python(source: str, before: str) -> Iterator[tuple[int, str, str]]:
    tree = parse_python(source)
    if tree is None:
        return
    known = {shape(test) for test in _tests(parse_python(before) or ast.Module([], []))}
    module = _Module(tree)
    for test in _tests(tree):
        if shape(test) not in known and not module.checks(test):
            tries = any(isinstance(node, ast.Assert) or _named_check(node) for node in ast.walk(test))
            yield test.lineno, test.name, _EMPTY if tries else _NONE


def _tests(tree: ast.Module) -> Iterator[Function]:
    for node in tree.body:
        for member in node.body if isinstance(node, ast.ClassDef) else [node]:
            if isinstance(member, Function) and member.name.startswith("test"):
                marks = [dotted(decorator) for decorator in member.decorator_list]
                if not any(mark.endswith("fixture") or _CHECKING.search(mark) for mark in marks):
                    yield member


class _Module:
    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        self._functions = {node.name: node for node in nodes if isinstance(node, Function)}
        # What comes from the tests' other files is out of sight, and gets the benefit of the doubt.
        self._helpers = {
            alias.asname or alias.name
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            and (node.level or re.search(r"test|helper|support", node.module or ""))
            and not re.match(r"pytest|unittest", node.module or "")
            for alias in node.names
        }

    def checks(self, test: Function) -> bool:
        seen = {test.name}
        waiting = [test]
        while waiting:
            function = waiting.pop()
            given = {argument.arg for argument in function.args.args} if function is test else set()
            for node in _live(function):
                if isinstance(node, ast.Raise) or (isinstance(node, ast.Assert) and not _certain(node.test)):
                    return True
                if not isinstance(node, ast.Call):
                    continue
                *owner, name = dotted(node).split(".")
                if name in self._functions and owner in ([], ["self"], ["cls"]):
                    waiting += [] if name in seen else [self._functions[name]]
                    seen.add(name)
                elif _named_check(node):
                    if not _certain_call(name, node):
                        return True
                elif [*owner, name][0] in self._helpers or (name in given and not owner) or _inherited(node):
                    return True
        return False


def _named_check(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and bool(_CHECKING.search(dotted(node).rpartition(".")[2]))


def _inherited(call: ast.Call) -> bool:
    return bool(re.fullmatch(r"(?:self|super)\.(?!subTest|skipTest|addCleanup)\w+", dotted(call)))


def _live(function: Function) -> Iterator[ast.AST]:
    """What runs, and whose failure would reach the runner."""
    waiting: list[ast.AST] = [function]
    while waiting:
        node = waiting.pop()
        yield node
        children = list(ast.iter_child_nodes(node))
        if _swallows(node) or (isinstance(node, ast.If | ast.While) and _truth(node.test) is False):
            children = [child for child in children if child not in getattr(node, "body", [])]
        ends = [n for n, child in enumerate(children) if isinstance(child, ast.Return)]
        waiting += children[: ends[0] + 1] if ends and isinstance(node, Function) else children


def _swallows(node: ast.AST) -> bool:
    """A handler that fails the test in its turn is found on its own account."""
    if isinstance(node, ast.Try):
        return any(handler.type is None or _catches_all(handler.type) for handler in node.handlers)
    return isinstance(node, ast.With) and any(
        dotted(item.context_expr).endswith("suppress") and _catches_all(item.context_expr)
        for item in node.items
    )


def _catches_all(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Name) and part.id in _CATCH_ALL for part in ast.walk(node))


def _truth(node: ast.expr) -> bool | None:
    return bool(node.value) if isinstance(node, ast.Constant) else None


def _literal(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def _same(left: ast.expr, right: ast.expr) -> bool:
    return (_literal(left) and _literal(right)) or shape(left) == shape(right)


def _certain(test: ast.expr) -> bool:
    """`assert False` is not among them: it is how a test says that a line must not be reached."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or):
        return any(_truth(value) for value in test.values)
    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        # `f() is f()` is a real test of a cache.
        cached = isinstance(test.ops[0], ast.Is) and isinstance(test.left, ast.Call | ast.Attribute)
        reflexive = isinstance(test.ops[0], ast.Eq | ast.Is | ast.LtE | ast.GtE) and not cached
        return _literal(test) or (reflexive and _same(test.left, test.comparators[0]))
    if isinstance(test, ast.Call) and dotted(test) == "isinstance" and len(test.args) == 2:
        return dotted(test.args[1]) == "object"
    return _truth(test) is not False and (_literal(test) or (isinstance(test, ast.Tuple) and bool(test.elts)))


def _certain_call(name: str, call: ast.Call) -> bool:
    if name in ("assertTrue", "assertFalse", "assertIsNone", "assertIsNotNone") and call.args:
        return _literal(call.args[0]) and not (name == "assertTrue" and _truth(call.args[0]) is False)
    return name == "assertEqual" and len(call.args) > 1 and _same(call.args[0], call.args[1])


def _with_braces(path: str, source: str, before: str) -> Iterator[tuple[int, str, str]]:
    """Without a parser, only a test with no sign of a check at all is named."""
    head = next((pattern for suffixes, pattern in _TEST_HEADS.items() if path.endswith(suffixes)), None)
    code = masked(path, source)
    own = code.partition("#[cfg(test)]")[2] or code
    helpers = set(re.findall(r"\b(?:function|func|fn|const|let|var|macro_rules!) (\w+)(?! = require)", own))
    if re.search(r"(?:from|require\()\s*['\"][^'\"]*(?:helper|util|support|common)", source):
        return
    for start in head.finditer(code) if head else []:
        end = closing(code, start.end())
        if end == len(code) and code[-1] not in ")}":
            return  # it does not compile, which the runner will say
        body, text = code[start.end() : end], source[start.start() : end]
        rest = _CANNOT_FAIL.sub("", body)
        called = set(re.findall(r"(\w+)!?\(", rest))
        passed_on = "{" not in body and "=>" not in body
        if (
            text in before
            or passed_on
            or called & helpers
            or _MAY_CHECK.search(rest)
            or "should_panic" in text
        ):
            continue
        name = re.search(r"(?:fn|func) (\w+)|[\"'`]([^\n]*?)[\"'`]", text)
        row = code.count("\n", 0, start.start()) + 1
        yield row, name[1] or repr(name[2]) if name else "a test", _NONE if rest == body else _EMPTY
