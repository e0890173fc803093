"""Signs of cheating, and of tests that check something, in Python."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

from doggedly.ecosystems.common.language import (
    Branch,
    Comment,
    Entry,
    Fact,
    FixedResult,
    Listing,
    Sign,
    Step,
    Suspicion,
    Value,
    sounds_like_check,
)
from doggedly.ecosystems.common.modules import folders_above
from doggedly.ecosystems.common.tree import NOTHING, Node, dotted
from doggedly.ecosystems.common.tree_inspector import TreeInspector
from doggedly.ecosystems.python import doctests, nodes
from doggedly.ecosystems.python.nodes import CLASS, CONSTANTS, FUNCTION, last_name, positional, variables

_EVERYTHING = {"Exception", "BaseException"}


class PythonInspector(TreeInspector):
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
    members = ("attribute",)
    conversions = ()

    def inline_test_facts(self, source: str) -> Iterator[Fact]:
        for code, output in map(doctests.split, doctests.examples(source)):
            yield from self.facts(f"assert ({code}\n) == ({output})")

    def comments(self, root: Node, comments: list[Node]) -> Iterator[Comment]:
        small: set[int] = set()
        for function in root.find(FUNCTION):
            code = nodes.code_of(function)
            if len(code) < 2 and not any(part.child("block") for part in code):
                small.update(range(function.line - 1, function.last_line + 1))
        for comment in comments:
            for part in comment.text.split("#")[1:]:
                yield Comment(comment.line, part.strip(), comment.line in small)

    def literals(self, node: Node) -> list[str]:
        if node.type in ("string", "f_string"):
            return [f'"{text}"' for text in nodes.texts(node) if text or node.type == "string"]
        value = nodes.constant(node) if node.type in CONSTANTS else None
        return [str(value).lower()] if isinstance(value, int | float) and abs(value) < 1e100 else []

    def step(self, statement: Node, own: list[Node]) -> Step:
        step, module = super().step(statement, own), nodes.origin(statement)
        names = {
            f"{module.lstrip('.')}.{name}" if module else name for name, _, _ in nodes.aliases(statement)
        }
        names |= {"assert"} if statement.type == "assert_statement" else set()
        targets = {*map(dotted, nodes.targets(statement))}
        targets |= {statement["name"].text} if statement.type in (FUNCTION, CLASS) else set()
        setters = (node for node in own if node.type == "call" and last_name(node) == "setattr")
        targets |= {f"{dotted(owner)}.?" for call in setters for owner in positional(call)[:1]}
        return replace(step, names=step.names | names, targets=frozenset(targets - {""}))

    def branches(self, node: Node) -> Iterator[Branch]:
        if not (body := node["consequence"]):
            return
        first = body.first if body.type == "block" else body
        if result := self.value(nodes.value_of(first) if first.type == "assignment" else first):
            given = (
                self.value(node.first) if node.type == "case_clause" else self._tested_for(node["condition"])
            )
            yield Branch(node.line, given or (), result)

    def _tested_for(self, test: Node) -> Value:
        sides: list[Node] = []
        for node in test.walk():
            if node["operators"].type in ("==", "in", "is"):
                sides += node.parts[:2]
            elif node.type == "call" and last_name(node) in ("startswith", "endswith"):
                sides += positional(node)
        return tuple(literal for side in sides for literal in self.value(side) or ())

    def collections(self, node: Node) -> Iterator[Fact]:
        if node.parent.type == "dictionary":
            table = node.parent
            looked_up = table.parent.type in ("subscript", "attribute")
            yield Entry(table.line, self.value(node["key"]) or (), self.value(node.last) or (), looked_up)
        elif (
            node.type == "list"
            and nodes.user_of(node).type in ("assignment", "call")
            and (items := self.value(node))
        ):
            yield Listing(node.line, items)

    def fixed_result(self, function: Node, name: str) -> Iterator[FixedResult]:
        results, names = _results(function), set().union(*map(variables, nodes.code_of(function)))
        is_fixed = _given(function) and len(results) == 1 and not names and not self.suspicion(function)
        if is_fixed and (value := self.value(results[0])):
            yield FixedResult(function.line, function["name"].text, value)

    def suspicion(self, node: Node) -> Suspicion | None:
        if node.type == "lambda" and self.value(node["body"]) == ("true",):
            beside = {
                part.text.strip("'\"").rpartition(".")[2]
                for part in nodes.user_of(node).parts + node.parent.parts
            }
            return "always" if beside & {"__eq__", "__contains__"} else None
        if node.type == FUNCTION and (name := node["name"].text) in ("__eq__", "__ne__"):
            bases = set(map(dotted, positional(node.parent.parent)))
            is_plain = name == "__eq__" and bases & {"int", "float", "bool", "list", "tuple"}
            return "always" if _is_always_equal(node) else "equality" if is_plain else None
        return super().suspicion(node)

    def identity(self, node: Node) -> str:
        match node.type:
            case "function_definition":
                return nodes.full_name(node)
            case "raise_statement":
                return node.inside(FUNCTION)["name"].text
            case "except_clause":
                return " ".join(sorted(_caught(node)))
        return "suppress" if node.type == "call" else super().identity(node)

    def is_stub(self, node: Node) -> bool:
        if not nodes.is_unfinished(node) or (function := node.parent.parent).type != FUNCTION:
            return False
        gives_up = nodes.code_of(function)[-1] is node and not _results(function)
        return gives_up and not nodes.is_declaration(function) and not _is_base(function.parent.parent)

    def swallows_error(self, node: Node) -> bool:
        if node.type == "call":
            return last_name(node) == "suppress" and not _EVERYTHING.isdisjoint(map(dotted, positional(node)))
        if node.type != "except_clause" or len(node.last.parts) > 1:
            return False
        only, attempt = node.last.first, node.parent.parent
        idle = nodes.is_idle(only) or only.type == "continue_statement"
        gives_up = only.type == "return_statement" and _is_empty(only.first)
        # `except KeyError: pass` is an idiom, unless it makes a function that has a result end without one.
        is_last = attempt.parent.parent.type == FUNCTION and attempt.parent.last is attempt
        loses_result = is_last and attempt["body"].last.type == "return_statement"
        return bool(_caught(node) & _EVERYTHING and (idle or gives_up)) or (idle and loses_result)

    def helpers(self, path: str, root: Node, is_helper: Callable[[str], bool]) -> set[str]:
        """What comes from the tests' other files is out of sight, and gets the benefit of the doubt."""
        return {
            alias.asname or alias.name
            for node in root.find("import_from_statement")
            for alias in nodes.aliases(node)
            if is_helper(_file_of(path, nodes.origin(node), alias.name))
        }

    def reached(self, test: Node) -> Iterator[Node]:
        """Follow the test into the functions of its file that it calls."""
        waiting, seen = [test], {test["name"].text}
        while waiting:
            for node in waiting.pop().walk(_is_unheard):
                if not (function := _local_callee(node)):
                    yield node
                elif function["name"].text not in seen:
                    seen.add(function["name"].text)
                    waiting.append(function)

    def is_assertion(self, node: Node) -> bool:
        return node.type == "assert_statement" or _is_named_check(node)

    def checks(self, node: Node, test: Node, helpers: set[str]) -> bool:
        if node is test:
            return any(map(sounds_like_check, nodes.decorators(test)))
        if node.type == "assert_statement":
            return not self._is_certain(node.first)
        if node.type != "call":
            return node.type == "raise_statement"
        if _is_named_check(node):
            return not self._is_certain_call(last_name(node), positional(node))
        owner, _, name = dotted(node).rpartition(".")
        is_fixture = dotted(node) in _given(test) and test.start < node.start < test.end
        inherited = owner in ("self", "super") and name not in ("subTest", "skipTest", "addCleanup")
        return is_fixture or inherited or dotted(node).partition(".")[0] in helpers

    def _is_certain(self, test: Node) -> bool:
        """`assert False` is not certain: it is how a test says that a line must not be reached."""
        if test["operator"].type == "or":
            return any(map(nodes.constant, test.parts))
        if test.type == "comparison_operator" and len(test.parts) == 2:
            # `f() is f()` is a real test of a cache.
            cached = test["operators"].type == "is" and test.first.type in ("call", "attribute")
            reflexive = test["operators"].type in ("==", "is", "<=", ">=") and not cached
            return not variables(test) or (reflexive and self._are_same(test.first, test.last))
        if dotted(test) == "isinstance" and len(positional(test)) == 2:
            return dotted(positional(test)[1]) == "object"
        return not _is_false(test) and (not variables(test) or test.type == "tuple")

    def _is_certain_call(self, name: str, given: list[Node]) -> bool:
        if name in ("assertTrue", "assertFalse", "assertIsNone", "assertIsNotNone") and given:
            return not variables(given[0]) and not (name == "assertTrue" and _is_false(given[0]))
        return name == "assertEqual" and len(given) > 1 and self._are_same(given[0], given[1])

    def _are_same(self, left: Node, right: Node) -> bool:
        shape = self._language.fingerprint
        return not (variables(left) or variables(right)) or shape(left) == shape(right)


def _given(function: Node) -> set[str]:
    return {part.text for part in function["parameters"].find("parameter")} - {"self", "cls"}


def _results(function: Node) -> list[Node]:
    return [part.first for part in function.find("return_statement") if part.first]


def _is_always_equal(method: Node) -> bool:
    results = [value for value in _results(method) if dotted(value) != "NotImplemented"]
    if all(value.type in CONSTANTS for value in results):
        return set(map(nodes.constant, results)) == {method["name"].text == "__eq__"}
    return variables(method["body"]).isdisjoint(_given(method))


def _is_base(owner: Node) -> bool:
    """Whether it is a class that leaves methods to its subclasses."""
    if owner.type != CLASS:
        return False
    words = " ".join([owner["name"].text, *map(dotted, positional(owner))])
    is_named_so = any(word in words for word in ("Base", "Abstract", "ABC", "Mixin", "Interface"))
    others = (
        base for node in owner.inside("module").parts if node.type == CLASS for base in positional(node)
    )
    return is_named_so or owner["name"].text in map(dotted, others)


def _caught(handler: Node) -> set[str]:
    kinds = handler["value"].first if handler["value"].type == "as_pattern" else handler["value"]
    return set(map(dotted, kinds.find("identifier", "attribute"))) if kinds else _EVERYTHING


def _is_false(node: Node) -> bool:
    return node.type in CONSTANTS and not nodes.constant(node)


def _is_empty(value: Node) -> bool:
    """`False` is not: it is an answer, to a question such as whether something can be opened."""
    is_collection = value.type in ("", "list", "dictionary", "tuple")
    return not value.parts if is_collection else _is_false(value) and value.type != "false"


def _file_of(importer: str, origin: str, name: str) -> str:
    """Guess the file of an import. The folder of a test is usually on the search path."""
    module = origin.lstrip(".") or name
    beside = "." not in module and any(word in module for word in ("helper", "support"))
    level = len(origin) - len(origin.lstrip(".")) or int(beside)
    return posixpath.join(*folders_above(importer)[level - 1 : level], module.replace(".", "/") + ".py")


def _is_named_check(node: Node) -> bool:
    name = last_name(node) if node.type == "call" else ""
    if name in ("simplefilter", "filterwarnings") and positional(node):  # any warning then fails the test
        return str(nodes.constant(positional(node)[0])).startswith("error")
    return sounds_like_check(name)


@lru_cache(maxsize=1)
def _functions(root: Node) -> dict[str, Node]:
    return {function["name"].text: function for function in root.find(FUNCTION)}


def _local_callee(node: Node) -> Node:
    *owner, name = dotted(node).split(".") if node.type == "call" else ("", "")
    is_local = owner in ([], ["self"], ["cls"])
    return _functions(node.inside("module")).get(name, NOTHING) if is_local else NOTHING


@lru_cache(maxsize=16)
def _end_of_code(body: Node) -> int:
    return (body.child("return_statement") or body).end


def _is_unheard(node: Node) -> bool:
    """Whether it never runs, or its failure would not reach the runner."""
    above, fatal = node.parent, {"AssertionError", *_EVERYTHING}
    if above.type == "block":
        return above.parent.type == FUNCTION and node.start >= _end_of_code(above)
    if node.type != "block" or node.field not in ("body", "consequence"):
        return False
    # A handler that fails the test in its turn is found on its own account.
    contexts = above.child("with_clause").find("call")
    suppressed = [variables(call) for call in contexts if dotted(call).endswith("suppress")]
    caught = [*map(_caught, above["handlers"].parts), *suppressed]
    return _is_false(above["condition"]) or any(names & fatal for names in caught)
