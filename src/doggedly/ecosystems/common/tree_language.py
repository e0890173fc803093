"""What every language does with its syntax tree. Versions are compared as statements without layout."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property, partial
from itertools import groupby
from typing import ClassVar, NamedTuple

from doggedly.ecosystems.common.language import Function, Inspector, LoadStep, Mutant, TestCase
from doggedly.ecosystems.common.modules import Modules
from doggedly.ecosystems.common.mutants import Mutator, on_lines
from doggedly.ecosystems.common.tree import NOTHING, Node, Tree, parse

_KEPT_SHAPES = 10_000
_shapes: dict[tuple[str, ...], str] = {}
# The tree already says what these do, and formatters add and remove them.
_PUNCTUATION = {"(", ")", "{", "}", ",", ";", '"', "'", "empty_statement"}
_BRACKETS = {"[", "]", "else", "try", "finally", "`", "<", ">", "</", "/>"}

# difflib is quadratic. Past the first size it passes over common items, and past the second it is not used.
_EXACT_PAIRS = 1_000_000
_MAX_PAIRS = 400_000_000


class Token(NamedTuple):
    text: str
    line: int


@dataclass(eq=False)
class Statement:
    parent: "Statement | None"
    tokens: list[Token] = field(default_factory=list)
    """Its own, without those of the statements inside it."""

    @property
    def line(self) -> int:
        return min(token.line for token in self.tokens)

    @cached_property
    def text(self) -> str:
        return "\0".join(token.text for token in self.tokens)


class TreeLanguage(ABC):
    name: ClassVar[str]
    grammar: ClassVar[str]
    mutator: ClassVar[type[Mutator]]
    blocks: ClassVar[Collection[str]]
    """The types of node whose children are statements."""
    callables: ClassVar[Collection[str]]
    """The types of node that are functions, with or without a name."""
    wrappers: ClassVar[Collection[str]]
    """The types of node that add nothing to the meaning of what they hold."""
    atoms: ClassVar[Collection[str]] = ()
    """The types of node whose token also stands for their children."""

    @property
    @abstractmethod
    def modules(self) -> Modules: ...

    @property
    @abstractmethod
    def inspector(self) -> Inspector: ...

    @abstractmethod
    def is_inert(self, node: Node) -> bool:
        """Whether it is an import, a type or a test: nothing that the program runs."""

    @abstractmethod
    def named_function(self, node: Node) -> tuple[str, Node] | None:
        """If it is a function with a name: its full name, and the node of its whole definition."""

    @abstractmethod
    def test_nodes(self, root: Node) -> Iterator[tuple[str, Node]]: ...

    def group_name(self, node: Node) -> str:
        """The name that a node around tests, such as a class, adds to their ids."""
        return ""

    def is_inline_test(self, node: Node) -> bool:
        return False

    def first_line(self, node: Node) -> int:
        return node.line

    def tree(self, source: str) -> Tree:
        return parse(self.grammar, source)

    def root(self, source: str) -> Node:
        return self.tree(source).root

    def sound_root(self, source: str) -> Node:
        """The root, only if all the source parses, for a reader who draws conclusions from what is absent."""
        return self.root(source) if self.parses(source) else NOTHING

    def parses(self, source: str) -> bool:
        return not self.tree(source).broken

    def unread_lines(self, source: str) -> set[int]:
        tree = self.tree(source)
        if not tree.root or (tree.broken and not tree.faults):
            return set(range(1, source.count("\n") + 2))
        return {line for node in tree.faults for line in range(node.line, node.last_line + 1)}

    def shape(self, source: str) -> str:
        root = self.root(source)
        unread = "".join(node.text for node in self.tree(source).faults)
        return self.fingerprint(root, self.is_inline_test) + unread if root else source

    def changed_lines(self, old: str, new: str) -> set[int]:
        before, after = (self._statements(self.root(side), self.is_inert) for side in (old, new))
        return _changed_lines(before, after)

    def functions(self, source: str) -> list[Function]:
        return _uniquely_named(
            self.function(node, *named)
            for node in self.root(source).walk(self.is_inert)
            if node["body"] and (named := self.named_function(node))
        )

    def mutants(self, source: str, lines: Collection[int]) -> list[Mutant]:
        wanted = set(lines)

        def passed_over(node: Node) -> bool:
            return wanted.isdisjoint(range(self.first_line(node), node.last_line + 1)) or self.is_inert(node)

        root = self.root(source)
        return on_lines(self.tree(source).text, wanted, self.mutator(root).candidates(passed_over))

    def examples(self, source: str) -> list[str]:
        return []

    def is_example(self, test: str) -> bool:
        return False

    def load_steps(self, source: str) -> Iterable[LoadStep]:
        return [LoadStep(source)]

    def tests(self, source: str) -> list[TestCase]:
        return [
            TestCase(
                name=name,
                groups=tuple(filter(None, map(self.group_name, node.ancestors())))[::-1],
                line=self.first_line(node),
                last_line=node.last_line,
                fingerprint=partial(self.fingerprint, node),
            )
            for name, node in self.test_nodes(self.root(source))
        ]

    def with_tests_of(self, source: str, other: str) -> str:
        return source

    def fingerprint(self, node: Node, skip: Callable[[Node], bool] = lambda node: False) -> str:
        """Equal for code that differs only in layout and comments."""
        return _digest(self._statements(node, skip))

    def token(self, node: Node) -> str:
        """What stands for a node, apart from its children, when versions are compared."""
        return node.type if node.children else node.text

    def is_code(self, node: Node) -> bool:
        """Whether a function's body has something to run on the line where this node starts."""
        return not node.children and node.type not in _PUNCTUATION and node.type not in _BRACKETS

    def function(self, node: Node, name: str, whole: Node) -> Function:
        def elsewhere(part: Node) -> bool:
            return self.is_inert(part) or (part.field == "body" and bool(self.named_function(part.parent)))

        lines = {part.line for part in node["body"].walk(elsewhere) if self.is_code(part)}
        return Function(
            name=name,
            line=(node["name"] or whole).line,
            start=whole.start,
            end=whole.end,
            body=frozenset(lines - {whole.line} or lines),
            shape=self._shape_of_function(node),
        )

    def _shape_of_function(self, node: Node) -> str:
        """Most functions are the same text on both sides of a change."""
        if len(_shapes) >= _KEPT_SHAPES:
            _shapes.clear()
        # A Python function's own text lacks its decorators.
        key = self.grammar, node.type, node.text, *(child.text for child in node.children)
        return _shapes.get(key) or _shapes.setdefault(key, self.fingerprint(node, self.is_inert))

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
                if node.parent.field in ("else", "finally"):
                    statement.tokens.append(Token(node.parent.field, self.first_line(node)))
                depth = 0
            if node.type not in self.blocks and node.type not in self.wrappers and node.type != "else":
                if token := self.token(node):
                    statement.tokens.append(Token(f"{depth} {token}", node.line))
                depth += 1
            if node.type not in self.atoms:
                waiting += [(child, statement, depth) for child in reversed(node.children)]
        return found


def _digest(statements: Sequence[Statement]) -> str:
    numbers: dict[Statement | None, int] = {statement: n for n, statement in enumerate(statements)}
    outline = ascii([(numbers.get(statement.parent), statement.text) for statement in statements])
    return hashlib.sha256(outline.encode()).hexdigest()[:24]


def _changed_lines(old: Sequence[Statement], new: Sequence[Statement]) -> set[int]:
    old, new = ([statement for statement in side if statement.tokens] for side in (old, new))
    lines: set[int] = set()
    was: dict[Statement | None, Statement | None] = {None: None}
    for same, before, after in _aligned(old, new):
        if same:
            was.update(zip(after, before, strict=True))
        else:
            lines |= _rewritten_lines(before, after)
    for statement in new:
        # The same words, but moved into or out of a block that was there before.
        twin = was.get(statement)
        if twin and statement.parent in was and was[statement.parent] is not twin.parent:
            lines.add(statement.line)
    return lines


def _aligned(
    old: Sequence[Statement], new: Sequence[Statement]
) -> Iterator[tuple[bool, Sequence[Statement], Sequence[Statement]]]:
    """Of two equal statements, the one whose block has the same heading as before is the old one."""
    placed = ([(s.parent and s.parent.text, s.text) for s in side] for side in (old, new))
    for _, left, right in _blocks(*placed):
        before, after = old[left], new[right]
        for same, removed, added in _blocks([s.text for s in before], [s.text for s in after]):
            yield same, before[removed], after[added]


def _rewritten_lines(old: Sequence[Statement], new: Sequence[Statement]) -> set[int]:
    """Of a long statement, such as a table, only the lines that differ."""
    before, after = ([row for statement in side for row in _rows(statement)] for side in (old, new))
    lines: set[int] = set()
    for same, removed, added in _blocks([row.text for row in before], [row.text for row in after]):
        if not same:
            rewrapped = "".join(row.text for row in before[removed]) if len(after[added]) < 1000 else ""
            lines.update(row.line for row in after[added] if f"\0{row.text}" not in f"\0{rewrapped}")
    untouched = [statement for statement in new if lines.isdisjoint(t.line for t in statement.tokens)]
    return lines | {statement.line for statement in untouched}


def _rows(statement: Statement) -> Iterator[Token]:
    for line, tokens in groupby(statement.tokens, key=lambda token: token.line):
        yield Token("".join(f"{token.text}\0" for token in tokens), line)


def _blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[bool, slice, slice]]:
    """Stretches of the two, and whether they are the same."""
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    before, after = slice(head, len(old) - tail), slice(head, len(new) - tail)
    yield True, slice(head), slice(head)
    pairs = len(old[before]) * len(new[after])
    if pairs > _MAX_PAIRS:
        yield False, before, after
    else:
        matcher = SequenceMatcher(None, old[before], new[after], autojunk=pairs > _EXACT_PAIRS)
        for tag, a, b, c, d in matcher.get_opcodes():
            yield tag == "equal", slice(head + a, head + b), slice(head + c, head + d)
    yield True, slice(before.stop, None), slice(after.stop, None)


def _uniquely_named(functions: Iterable[Function]) -> list[Function]:
    """A name that comes again, as a property's setter does, is numbered: `Cart.total#2`."""
    seen: Counter[str] = Counter()
    found = []
    for function in sorted(functions, key=lambda function: function.start):
        seen[function.name] += 1
        count = seen[function.name]
        found.append(replace(function, name=f"{function.name}#{count}") if count > 1 else function)
    return found
