"""Python tests that could not fail for a wrong answer."""

import ast
import posixpath
from collections.abc import Callable, Iterator

from doggedly.ecosystems.common.language import WeakTest, sounds_like_check
from doggedly.ecosystems.common.modules import folders_above
from doggedly.ecosystems.python import structure
from doggedly.ecosystems.python.nodes import Def, Module, last_name
from doggedly.ecosystems.python.syntax import dotted, shape

_CATCH_ALL = {"AssertionError", "Exception", "BaseException"}


def weak_tests(path: str, module: Module, is_helper: Callable[[str], bool]) -> Iterator[WeakTest]:
    file = _TestFile(path, module.tree, is_helper)
    for test in structure.tests(module):
        marked = any(sounds_like_check(last_name(mark)) for mark in test.decorator_list)
        if not marked and not file.checks(test):
            tries = any(isinstance(node, ast.Assert) or _named_check(node) for node in ast.walk(test))
            yield WeakTest(test.lineno, test.name, tries, shape(test))


class _TestFile:
    def __init__(self, path: str, tree: ast.Module, is_helper: Callable[[str], bool]) -> None:
        parts = list(ast.walk(tree))
        self._functions = {node.name: node for node in parts if isinstance(node, Def)}
        # What comes from the tests' other files is out of sight, and gets the benefit of the doubt.
        self._helpers = {
            alias.asname or alias.name
            for node in parts
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
            if is_helper(_file_of(path, node, alias))
        }

    def checks(self, test: Def) -> bool:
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


def _file_of(importer: str, node: ast.ImportFrom, alias: ast.alias) -> str:
    """Roughly. The folder of a test is usually on the search path."""
    module = node.module or alias.name
    beside = "." not in module and any(word in module for word in ("helper", "support"))
    level = node.level or int(beside)
    return posixpath.join(*folders_above(importer)[level - 1 : level], module.replace(".", "/") + ".py")


def _named_check(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    if last_name(node) in ("simplefilter", "filterwarnings") and node.args:  # any warning then fails the test
        return str(getattr(node.args[0], "value", "")).startswith("error")
    return sounds_like_check(last_name(node))


def _inherited(call: ast.Call) -> bool:
    owner, _, name = dotted(call).rpartition(".")
    return owner in ("self", "super") and name not in ("subTest", "skipTest", "addCleanup")


def _live(function: Def) -> Iterator[ast.AST]:
    """What runs, and whose failure would reach the runner."""
    waiting: list[ast.AST] = [function]
    while waiting:
        node = waiting.pop()
        yield node
        children = list(ast.iter_child_nodes(node))
        if _swallows(node) or (isinstance(node, ast.If | ast.While) and _truth(node.test) is False):
            children = [child for child in children if child not in getattr(node, "body", [])]
        ends = [n for n, child in enumerate(children) if isinstance(child, ast.Return)]
        waiting += children[: ends[0] + 1] if ends and isinstance(node, Def) else children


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
