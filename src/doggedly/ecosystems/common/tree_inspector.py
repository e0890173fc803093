"""Facts about a syntax tree, for the rules about cheating. Each language adds its own signs."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, ClassVar

from doggedly.ecosystems.common.language import (
    Branch,
    Comment,
    Entry,
    Fact,
    FixedResult,
    Inspector,
    Listing,
    Mark,
    Step,
    Suspicion,
    Value,
    WeakTest,
)
from doggedly.ecosystems.common.mutants import core, statements_of
from doggedly.ecosystems.common.tree import Node, dotted

if TYPE_CHECKING:
    from doggedly.ecosystems.common.tree_language import TreeLanguage

CALLS = ("call", "call_expression", "new_expression", "macro_invocation")
KEYWORDS = ("keyword_argument", "dictionary_splat")
_EQUALS = ("==", "===")
_MATCHERS = {
    "startsWith",
    "endsWith",
    "includes",
    "equals",
    "starts_with",
    "ends_with",
    "HasPrefix",
    "HasSuffix",
}
_CASES = ("switch_case", "expression_case", "match_arm")


class TreeInspector(Inspector):
    members: ClassVar[Collection[str]] = (
        *("member_expression", "selector_expression", "field_expression", "scoped_identifier"),
    )
    """The types of node that name something inside something else."""
    conversions: ClassVar[Collection[str]] = (
        "vec",
        "String",
        "from",
        "Some",
        "Ok",
        "to_string",
        "to_owned",
        "into",
    )
    """Names that turn a literal into the type that is wanted, and leave it a literal."""

    def __init__(self, language: "TreeLanguage") -> None:
        self._language = language

    @abstractmethod
    def is_stub(self, node: Node) -> bool: ...

    @abstractmethod
    def swallows_error(self, node: Node) -> bool: ...

    @abstractmethod
    def checks(self, node: Node, test: Node, helpers: set[str]) -> bool:
        """Whether this part of a test can make it fail."""

    def suspicion(self, node: Node) -> Suspicion | None:
        return "stub" if self.is_stub(node) else "swallows" if self.swallows_error(node) else None

    def identity(self, node: Node) -> str:
        """Return what tells this suspicious node from others, wherever it is moved."""
        return self._language.fingerprint(node)

    def helpers(self, path: str, root: Node, is_helper: Callable[[str], bool]) -> set[str]:
        """The names of what belongs to the tests and may check something."""
        return set()

    def facts(self, source: str) -> Iterator[Fact]:
        root = self._language.root(source)
        yield from self.comments(root, self._language.tree(source).comments if root else [])
        yield from self._facts(root.walk(self._language.is_inline_test))

    def inline_test_facts(self, source: str) -> Iterator[Fact]:
        root = self._language.root(source)
        code = set(root.walk(self._language.is_inline_test))
        return self._facts(node for node in root.walk() if node not in code)

    def weak_tests(self, path: str, source: str, is_helper: Callable[[str], bool]) -> Iterator[WeakTest]:
        root = self._language.root(source)
        helpers = self.helpers(path, root, is_helper)
        for name, test in self._language.test_nodes(root):
            if not any(self.checks(node, test, helpers) for node in self.reached(test)):
                has_assertions = any(map(self.is_assertion, test.walk()))
                shown = name if test["name"] else repr(name)
                yield WeakTest(test.line, shown, has_assertions, self._language.fingerprint(test))

    def value(self, *nodes: Node) -> Value | None:
        parts = [part for node in nodes for part in node.walk()]
        if any(
            part.type in ("identifier", "this", "self") and part.text not in self.conversions
            for part in parts
        ):
            return None
        return tuple(text for part in parts for text in self.literals(part)) or None

    def reached(self, test: Node) -> Iterator[Node]:
        """Yield the parts of a test whose failure the runner could see."""
        return test.walk(self.is_assertion)

    def is_assertion(self, node: Node) -> bool:
        """Whether it is an assertion that a weak test may have: `assert(true)`, `assert_eq!(x, x)`."""
        if (
            node.type not in CALLS
            or not dotted(node).startswith(("assert", "expect"))
            or ".not." in dotted(node)
        ):
            return False
        given = [*arguments(node["function"]["object"]), *arguments(node)]
        texts = ["".join(part.text for part in argument) for argument in given]
        same = len(texts) == 2 and texts[0] == texts[1] and "(" not in texts[0]
        return same or (texts in (["true"], ["1"]) and not dotted(node).startswith("expect.assertions"))

    def literals(self, node: Node) -> list[str]:
        if node.type in self._language.mutator.strings:
            return ['"' + "".join(part.text for part in node.parts) + '"']
        return [node.text] if node.type in ("true", "false", *self._language.mutator.numbers) else []

    def comments(self, root: Node, comments: list[Node]) -> Iterator[Comment]:
        for comment in comments:
            body = next(
                (above for above in [comment.parent, comment.parent.parent] if above.field == "body"), None
            )
            code = statements_of(body) if body else []
            small = (
                body is not None
                and "parameters" in (part.field for part in body.parent.children)
                and len(code) < 2
            )
            yield Comment(
                comment.line,
                comment.text.strip("/*! \n"),
                small and all(part.line == part.last_line for part in code),
            )

    def _facts(self, nodes: Iterable[Node]) -> Iterator[Fact]:
        for node in nodes:
            if not node.named:
                continue
            if self._is_statement(node) and node.type not in ("except_clause", "case_clause"):
                yield self.step(node, list(node.walk(self._is_statement)))
            yield from self.branches(node)
            yield from self.collections(node)
            if node["body"] and (named := self._language.named_function(node)):
                yield from self.fixed_result(node, named[0])
            if suspicion := self.suspicion(node):
                yield Mark(node.line, suspicion, self.identity(node))

    def _is_statement(self, node: Node) -> bool:
        return node.parent.type in self._language.blocks and node.type not in self._language.blocks

    def step(self, statement: Node, own: list[Node]) -> Step:
        """Describe a statement from its `own` nodes, which leave out the statements inside it."""
        used = (
            node
            for node in own
            if node.type in self.members or (node.type == "identifier" and node.field != "name")
        )
        assigned = [core(node["left"]) for node in own if "assignment" in node.type]
        found = [(text, node.line) for node in own for text in self.literals(node)]
        tests = [
            node
            for node in own
            if node.type == "comparison_operator" or node["operator"].text in (*_EQUALS, "!=", "!==")
        ]
        return Step(
            line=statement.line,
            names=frozenset(map(dotted, used)),
            targets=frozenset({*map(dotted, assigned), statement["name"].text} - {""}),
            literals=tuple(text for text, _ in found),
            lines=tuple(line for _, line in found),
            calls=tuple(
                (dotted(call), tuple(self.value(*argument) for argument in arguments(call)))
                for call in own
                if call.type in CALLS
            ),
            compared=tuple(value for test in tests for side in test.parts if (value := self.value(side))),
            negates=any(
                node.type in ("!", "not_operator") and node.parent.type != "macro_invocation" for node in own
            ),
        )

    def branches(self, node: Node) -> Iterator[Branch]:
        if node["consequence"]:
            parts = list(node["condition"].walk())
            sides = [side for part in parts if part["operator"].text in _EQUALS for side in part.parts]
            sides += [
                part["arguments"]
                for part in parts
                if dotted(part["function"]).rpartition(".")[2] in _MATCHERS
            ]
            body = statements_of(node["consequence"])
        elif node.type in _CASES and len(node.parts) > 1:
            sides, body = node.parts[:1], statements_of(node.parts[1])
        else:
            return
        if body and (result := self.value(_result(body[0]))):
            yield Branch(node.line, tuple(text for side in sides for text in self.value(side) or ()), result)

    def collections(self, node: Node) -> Iterator[Fact]:
        if node.type in ("pair", "keyed_element"):
            table = node.parent if node.type == "pair" else node.parent.parent
            user = next(
                (above for above in table.ancestors() if above.type != "parenthesized_expression"), table
            )
            key = (
                (f'"{node.first.text}"',)
                if node.first.type == "property_identifier"
                else self.value(node.first)
            )
            looked_up = user.type in ("subscript_expression", "index_expression")
            yield Entry(table.line, key or (), self.value(node.last) or (), looked_up)
        elif node.type == "array" and node.field == "value" and (items := self.value(node)):
            yield Listing(node.line, items)

    def fixed_result(self, function: Node, name: str) -> Iterator[FixedResult]:
        body = statements_of(function["body"])
        given = [part for part in function["parameters"].parts if part.type != "self_parameter"]
        value = self.value(_result(body[0])) if len(body) == 1 else None
        if value and (given or function["parameter"] or value == ("true",)):
            yield FixedResult(body[0].line, name.replace("::", ".").rpartition(".")[2], value)


def arguments(call: Node) -> list[list[Node]]:
    """The nodes of each. A macro's are loose tokens with commas between."""
    if call.type != "macro_invocation":
        return [[part] for part in call["arguments"].parts if part.type not in KEYWORDS]
    groups = groupby(call.child("token_tree").children[1:-1], key=lambda token: token.text == ",")
    return [list(tokens) for is_comma, tokens in groups if not is_comma]


def _result(statement: Node) -> Node:
    action = core(statement)
    return action["right"] if "assignment" in action.type else action
