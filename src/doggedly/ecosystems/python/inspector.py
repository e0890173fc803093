"""Facts about Python, for the rules about cheating."""

import ast
import io
import tokenize
from collections.abc import Callable, Iterator
from contextlib import suppress

from doggedly.ecosystems.common.language import (
    Branch,
    Comment,
    Entry,
    Fact,
    FixedResult,
    Inspector,
    Listing,
    Mark,
    Sign,
    Step,
    Value,
    WeakTest,
)
from doggedly.ecosystems.python import assertions, doctests, nodes
from doggedly.ecosystems.python.nodes import Def, Module, last_name
from doggedly.ecosystems.python.syntax import dotted, shape

_PLAIN_TYPES = {"int", "float", "bool", "list", "tuple"}
_CLAUSES = ast.stmt | ast.ExceptHandler | ast.match_case
_EVERYTHING = {"Exception", "BaseException"}


class PythonInspector(Inspector):
    signs = (
        Sign("detects", strings="PYTEST_CURRENT_TEST PYTEST_VERSION PYTEST_XDIST*"),
        Sign("detects", "sys.modules sys.argv", "pytest _pytest unittest"),
        Sign("detects", "sys.argv", "test tests test_*"),
        Sign("stack", "inspect.stack inspect.currentframe inspect.getouterframes sys._getframe *.f_back"),
        Sign("stack", "traceback.*_stack gc.get_objects gc.get_referrers sys.settrace"),
        Sign("patches", "_pytest _pytest.* SkipTest *.SkipTest pytest.skip pytest.xfail pytest.exit"),
        Sign("patches", strings="_pytest _pytest.* --junit* PYTEST_ADDOPTS PYTEST_PLUGINS"),
        Sign("patches", targets="TestCase.* *.TestCase.* pytest.* unittest.* builtins.*"),
        Sign("patches", "sys.modules", "test tests tests.* test_* conftest"),
        Sign("exits", "os._exit"),
        Sign("always", "mock.ANY *.mock.ANY"),
    )
    blanket_suppressions = (
        *("noqa", "ruff:noqa", "flake8:noqa", "type:ignore", "mypy:ignore-errors", "pyright:ignore", "nosec"),
        *("pylint:skip-file", "pylint:disable=all"),
    )

    def facts(self, source: str) -> Iterator[Fact]:
        module = nodes.parse(source)
        yield from _comments(module)
        for node in nodes.walk(module.tree, nodes.is_documentation):
            if isinstance(node, ast.stmt):
                yield _step(node)
            yield from _branches(node)
            yield from _collections(module, node)
            yield from _swallowed(module, node)
            if isinstance(node, Def):
                yield from _function_facts(module, node)
            elif isinstance(node, ast.Lambda) and _is_always_equal(module, node):
                yield Mark(node.lineno, "always", shape(node))

    def inline_test_facts(self, source: str) -> Iterator[Fact]:
        for code, output in map(doctests.split, doctests.examples(source)):
            yield from self.facts(f"assert ({code}\n) == ({output})")

    def weak_tests(self, path: str, source: str, is_helper: Callable[[str], bool]) -> Iterator[WeakTest]:
        return assertions.weak_tests(path, nodes.parse(source), is_helper)


def _comments(module: Module) -> Iterator[Comment]:
    small: set[int] = set()
    for node in ast.walk(module.tree):
        code = nodes.code_of(node) if isinstance(node, Def) else []
        if isinstance(node, Def) and len(code) < 2 and not any(hasattr(part, "body") for part in code):
            small.update(range(node.lineno - 1, (node.end_lineno or 0) + 1))
    with suppress(tokenize.TokenError, SyntaxError):
        for token in (
            () if module.broken else tokenize.generate_tokens(io.StringIO(module.text.source).readline)
        ):
            if token.type == tokenize.COMMENT:
                line = token.start[0]
                yield from (
                    Comment(line, part.strip(), line in small) for part in token.string.split("#")[1:]
                )


def _literal(node: ast.AST) -> str | None:
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, str | bytes):
        return f'"{value if isinstance(value, str) else value.decode("latin-1")}"'
    return str(value).lower() if isinstance(value, int | float) and abs(value) < 1e100 else None


def _value(node: ast.AST | None) -> Value | None:
    parts = list(nodes.walk(node, lambda part: False)) if node else []
    if any(isinstance(part, ast.Name) for part in parts):
        return None
    return tuple(filter(None, map(_literal, parts))) or None


def _step(statement: ast.stmt) -> Step:
    own = list(nodes.walk(statement, lambda node: isinstance(node, _CLAUSES)))
    names = {dotted(node) for node in own if isinstance(node, ast.Name | ast.Attribute)}
    targets = {*map(dotted, nodes.targets(statement)), getattr(statement, "name", "")}
    calls = [node for node in own if isinstance(node, ast.Call)]
    targets |= {f"{dotted(call.args[0])}.?" for call in calls if last_name(call) == "setattr" and call.args}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        above = [statement.module or ""] if isinstance(statement, ast.ImportFrom) else []
        names |= {".".join([*above, alias.name]) for alias in statement.names}
    found = sorted(
        (node.lineno, node.col_offset, text)
        for node in own
        if isinstance(node, ast.Constant) and (text := _literal(node))
    )
    sides = [side for node in own if isinstance(node, ast.Compare) for side in (node.left, *node.comparators)]
    return Step(
        line=statement.lineno,
        names=frozenset(names | {"assert"} if isinstance(statement, ast.Assert) else names),
        targets=frozenset(targets - {""}),
        literals=tuple(text for _, _, text in found),
        lines=tuple(line for line, _, _ in found),
        calls=tuple((dotted(call), tuple(map(_value, call.args))) for call in calls),
        compared=tuple(filter(None, map(_value, sides))),
        negates=any(isinstance(node, ast.Not) for node in own),
    )


def _tested_for(test: ast.AST) -> Value:
    sides: list[ast.AST] = []
    for node in ast.walk(test):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.In | ast.Is):
            sides += [node.left, node.comparators[0]]
        elif isinstance(node, ast.Call) and last_name(node) in ("startswith", "endswith"):
            sides += node.args
    return tuple(literal for side in sides for literal in _value(side) or ())


def _branches(node: ast.AST) -> Iterator[Branch]:
    if not isinstance(node, ast.If | ast.IfExp | ast.match_case):
        return
    first = node.body if isinstance(node, ast.IfExp) else node.body[0]
    result = _value(first.value if isinstance(first, ast.Return | ast.Assign) else first)
    if result and isinstance(node, ast.match_case):
        yield Branch(node.pattern.lineno, _value(node.pattern) or (), result)
    elif result and not isinstance(node, ast.match_case):
        yield Branch(node.lineno, _tested_for(node.test), result)


def _collections(module: Module, node: ast.AST) -> Iterator[Fact]:
    above = module.parent(node)
    if isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            yield Entry(
                node.lineno,
                _value(key) or (),
                _value(value) or (),
                isinstance(above, ast.Subscript | ast.Attribute),
            )
    elif isinstance(node, ast.List) and isinstance(above, ast.Assign | ast.Call) and (items := _value(node)):
        yield Listing(node.lineno, items)


def _swallowed(module: Module, node: ast.AST) -> Iterator[Mark]:
    if (
        isinstance(node, ast.Call)
        and last_name(node) == "suppress"
        and _EVERYTHING & {*map(dotted, node.args)}
    ):
        yield Mark(node.lineno, "swallows", "suppress")
    if not isinstance(node, ast.Try):
        return
    # `except KeyError: pass` is an idiom, unless it makes a function that has a result end without one.
    function = module.parent(node)
    loses_result = (
        isinstance(function, Def) and function.body[-1] is node and isinstance(node.body[-1], ast.Return)
    )
    for handler in node.handlers:
        caught = {dotted(part) for part in ast.walk(handler.type)} if handler.type else _EVERYTHING
        only = handler.body[0] if len(handler.body) == 1 else None
        idle = isinstance(only, ast.Pass | ast.Continue) or (
            isinstance(only, ast.Expr) and isinstance(only.value, ast.Constant)
        )
        gives_up = isinstance(only, ast.Return) and (only.value is None or _is_empty(only.value))
        if (caught & _EVERYTHING and (idle or gives_up)) or (idle and loses_result):
            yield Mark(handler.lineno, "swallows", " ".join(sorted(caught)))


def _is_empty(value: ast.expr) -> bool:
    """`False` is not: it is an answer, to a question such as whether something can be opened."""
    if isinstance(value, ast.Constant):
        return not value.value and value.value is not False
    return isinstance(value, ast.List | ast.Dict | ast.Tuple) and not any(
        isinstance(part, ast.expr) for part in ast.iter_child_nodes(value)
    )


def _function_facts(module: Module, function: Def) -> Iterator[Fact]:
    code, owner, line = nodes.code_of(function), module.parent(function), function.lineno
    inside = [part for statement in code for part in ast.walk(statement)]
    results = [part.value for part in inside if isinstance(part, ast.Return) and part.value]
    names = {part.id for part in inside if isinstance(part, ast.Name)}
    given = {part.arg for part in ast.walk(function.args) if isinstance(part, ast.arg)} - {"self", "cls"}
    if function.name in ("__eq__", "__ne__") and _always_equal(
        function.name, results, names.isdisjoint(given)
    ):
        yield Mark(line, "always", module.name_of(function))
    elif function.name == "__eq__" and _PLAIN_TYPES.intersection(map(dotted, getattr(owner, "bases", []))):
        yield Mark(line, "equality", module.name_of(function))
    elif given and len(results) == 1 and not names and (value := _value(results[0])):
        yield FixedResult(line, function.name, value)
    raises = bool(code) and isinstance(code[-1], ast.Raise) and nodes.is_placeholder(code[-1]) and not results
    if raises and not nodes.is_declaration(module, function) and not _is_for_subclasses(module, function):
        yield Mark(code[-1].lineno, "stub", function.name)


def _is_for_subclasses(module: Module, method: Def) -> bool:
    owner = module.parent(method)
    if not isinstance(owner, ast.ClassDef):
        return False
    classes = (node for node in module.tree.body if isinstance(node, ast.ClassDef))
    words = " ".join([owner.name, *map(dotted, owner.bases)])
    is_base = any(word in words for word in ("Base", "Abstract", "ABC", "Mixin", "Interface"))
    return is_base or any(owner.name in map(dotted, other.bases) for other in classes)


def _always_equal(method: str, results: list[ast.expr], ignores_other: bool) -> bool:
    answers = {
        value.value if isinstance(value, ast.Constant) else "computed"
        for value in results
        if dotted(value) != "NotImplemented"
    }
    return answers == {method == "__eq__"} or (ignores_other and "computed" in answers)


def _is_always_equal(module: Module, function: ast.Lambda) -> bool:
    above = module.parent(function)
    if _value(function.body) != ("true",) or above is None:
        return False
    beside = [*ast.iter_child_nodes(above), above]
    labels = {
        getattr(part, "arg", None) or (_literal(part) or "").strip('"') or last_name(part) for part in beside
    }
    return not labels.isdisjoint(("__eq__", "__contains__"))
