"""What the languages that are read with tree-sitter have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import ClassVar

from doggedly.ecosystems.common import statements
from doggedly.ecosystems.common.language import Function, Mutant, TestCase
from doggedly.ecosystems.common.mutants import Mutator, on_lines
from doggedly.ecosystems.common.statements import Statement, Token
from doggedly.ecosystems.common.tree import NOTHING, Node, Tree, parse

# The tree already says what these do, and formatters add and remove them.
_PUNCTUATION = {"(", ")", "{", "}", ",", ";", '"', "'", "empty_statement"}
_BRACKETS = {"[", "]", "else", "try", "finally", "`", "<", ">", "</", "/>"}


class TreeLanguage(ABC):
    name: ClassVar[str]
    grammar: ClassVar[str]
    mutator: ClassVar[type[Mutator]]
    blocks: ClassVar[Collection[str]]
    """The types of node whose children are statements."""
    wrappers: ClassVar[Collection[str]]
    """The types of node that add nothing to the meaning of what they hold."""

    @abstractmethod
    def is_inert(self, node: Node) -> bool:
        """Whether it is an import, a type or a test: nothing that the program runs."""

    @abstractmethod
    def named_function(self, node: Node) -> tuple[str, Node] | None:
        """If it is a function with a name: its full name, and the node of its whole definition."""

    @abstractmethod
    def test_nodes(self, root: Node) -> Iterator[tuple[str, Node]]: ...

    def is_inline_test(self, node: Node) -> bool:
        return False

    def first_line(self, node: Node) -> int:
        return node.line

    def tree(self, source: str) -> Tree:
        return parse(self.grammar, source)

    def root(self, source: str) -> Node:
        tree = self.tree(source)
        return NOTHING if tree.broken else tree.root

    def parses(self, source: str) -> bool:
        return not self.tree(source).broken

    def shape(self, source: str) -> str:
        root = self.root(source)
        return self.fingerprint(root, self.is_inline_test) if root else source

    def changed_lines(self, old: str, new: str) -> set[int]:
        before, after = (self._statements(self.root(side), self.is_inert) for side in (old, new))
        return statements.changed_lines(before, after)

    def functions(self, source: str) -> list[Function]:
        return statements.uniquely_named(
            self._function(node, *named)
            for node in self.root(source).walk(self.is_inert)
            if node["body"] and (named := self.named_function(node))
        )

    def mutants(self, source: str, lines: Collection[int]) -> list[Mutant]:
        wanted = set(lines)

        def passed_over(node: Node) -> bool:
            return wanted.isdisjoint(range(node.line, node.last_line + 1)) or self.is_inert(node)

        root = self.root(source)
        return on_lines(self.tree(source).text, wanted, self.mutator(root).candidates(passed_over))

    def tests(self, source: str) -> list[TestCase]:
        return [
            TestCase(name=name, line=self.first_line(node), last_line=node.last_line)
            for name, node in self.test_nodes(self.root(source))
        ]

    def with_tests_of(self, source: str, other: str) -> str:
        return source

    def fingerprint(self, node: Node, skip: Callable[[Node], bool] = lambda node: False) -> str:
        """Equal for code that differs only in layout and comments."""
        return statements.fingerprint(self._statements(node, skip))

    def token(self, node: Node) -> str:
        """What stands for a node, apart from its children, when versions are compared."""
        return node.type if node.children else node.text

    def _function(self, node: Node, name: str, whole: Node) -> Function:
        def elsewhere(part: Node) -> bool:
            return self.is_inert(part) or (part.field == "body" and bool(self.named_function(part.parent)))

        lines = {
            part.line
            for part in node["body"].walk(elsewhere)
            if not part.children and part.type not in _PUNCTUATION and part.type not in _BRACKETS
        }
        return Function(
            name=name,
            line=(node["name"] or whole).line,
            start=whole.start,
            end=whole.end,
            body=frozenset(lines - {whole.line} or lines),
            shape=self.fingerprint(node, self.is_inert),
        )

    def _statements(self, top: Node, skip: Callable[[Node], bool]) -> list[Statement]:
        found = [Statement(None)]
        waiting = [(top, found[0], 0)] if top else []
        while waiting:
            node, statement, depth = waiting.pop()
            if node.type in _PUNCTUATION or skip(node):
                continue
            if node.field == "alternative" and node.parent.type in ("if_statement", "if_expression"):
                found.append(statement := Statement(statement, [Token("else", node.line)]))
                depth = 0
            if node is not top and node.parent.type in self.blocks and node.type not in self.blocks:
                found.append(statement := Statement(statement if statement.tokens else None))
                depth = 0
            if node.type not in self.blocks and node.type not in self.wrappers and node.type != "else":
                if token := self.token(node):
                    statement.tokens.append(Token(f"{depth} {token}", node.line))
                depth += 1
            waiting += [(child, statement, depth) for child in reversed(node.children)]
        return found
