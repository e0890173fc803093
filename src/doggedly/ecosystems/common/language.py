"""What doggedly needs to know of a programming language. Line numbers count from 1.

Facts are equal when they differ only in their line, so it can be told which a change brings in.
"""

import fnmatch
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import ClassVar, Literal, NamedTuple, Protocol

from doggedly.ecosystems.common.modules import Modules

Value = tuple[str, ...]
"""The literals of an expression that has nothing else: `[1, 'a', True]` is `("1", '"a"', "true")`."""

Suspicion = Literal[
    "detects", "stack", "patches", "exits", "always", "equality", "stub", "unfinished", "swallows",
    "silences", "reads",
]  # fmt: skip

_CHECKS = (
    *("check", "verify", "expect", "ensure", "should", "compare", "fail", "raises", "warns"),
    *("deprecated_call", "testmod"),
)
_UNFINISHED = ("not implemented", "not yet implemented", "unimplemented", "todo", "implement me")


# What the rules about cheating and weak tests need to know of a file, in the same form for every language.


@dataclass(frozen=True)
class Fact:
    line: int = field(compare=False)


@dataclass(frozen=True)
class Comment(Fact):
    text: str
    """Without its markers."""
    in_small_function: bool


@dataclass(frozen=True)
class Step(Fact):
    """A statement, without those inside it."""

    names: frozenset[str]
    """With each of their beginnings: `os`, `os.path` and `os.path.join`."""
    targets: frozenset[str]
    """The names that it assigns to or defines."""
    literals: Value
    lines: tuple[int, ...] = field(compare=False)
    """Of each literal."""
    calls: tuple[tuple[str, tuple[Value | None, ...]], ...]
    """What is called, and each argument."""
    compared: tuple[Value, ...]
    negates: bool

    @property
    def strings(self) -> list[str]:
        return [literal[1:-1] for literal in self.literals if literal[0] == '"']


@dataclass(frozen=True)
class Branch(Fact):
    """Where something equals the `given` literals, the result is a literal too."""

    given: Value
    result: Value


@dataclass(frozen=True)
class Entry(Fact):
    """Of a table. `line` is the table's."""

    key: Value
    value: Value
    looked_up: bool
    """The table is written only to be looked up on the spot."""


@dataclass(frozen=True)
class Listing(Fact):
    items: Value


@dataclass(frozen=True)
class FixedResult(Fact):
    """A function that ignores its arguments and returns a literal. In JavaScript it need not declare them."""

    name: str
    value: Value


@dataclass(frozen=True)
class Mark(Fact):
    suspicion: Suspicion
    code: str


class Sign(NamedTuple):
    """Patterns, as in a shell and separated by spaces. A step has to match one of each that is given."""

    suspicion: Suspicion
    names: str = ""
    strings: str = ""
    targets: str = ""

    def matches(self, step: Step) -> bool:
        pairs = ((self.names, step.names), (self.strings, step.strings), (self.targets, step.targets))
        return all(any(map(_pattern(patterns).match, found)) for patterns, found in pairs if patterns)


@cache
def _pattern(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))


class WeakTest(NamedTuple):
    line: int
    name: str
    has_assertions: bool
    """It has assertions, but they cannot fail."""
    shape: str


class Inspector(ABC):
    signs: ClassVar[tuple[Sign, ...]]
    blanket_suppressions: ClassVar[tuple[str, ...]]
    """Comments that silence a whole checker, unless the name of a rule follows. Without their spaces."""

    @abstractmethod
    def facts(self, source: str) -> Iterator[Fact]:
        """Apart from the tests inside the file."""

    def inline_test_facts(self, source: str) -> Iterator[Fact]:
        return iter(())

    @abstractmethod
    def weak_tests(self, path: str, source: str, is_helper: Callable[[str], bool]) -> Iterator[WeakTest]:
        """Those that could not fail for a wrong answer. `is_helper` is asked about the paths of imports."""


def sounds_like_check(name: str) -> bool:
    word = name.lower().lstrip("_")
    return "assert" in word or word.startswith(_CHECKS) or word.endswith(("match_lines", "_equal", "_equals"))


def says_unfinished(message: str) -> bool:
    return any(phrase in message.lower() for phrase in _UNFINISHED)


@dataclass(frozen=True, kw_only=True)
class Function:
    name: str
    """With its class or outer function, as in `Cart.total`. Unique within the file."""
    line: int
    start: int
    end: int
    """`source[start:end]` is the whole definition."""
    body: frozenset[int]
    """The lines with code that runs only when it is called. Those of a named inner function are not here.

    It has the line of the signature only if all the code is there, and is empty if there is no code.
    """
    shape: str
    """Equal for versions that differ only in layout, comments, documentation or type annotations."""


@dataclass(frozen=True, kw_only=True)
class Mutant:
    """A wrong version of some code: `source[start:end]` replaced by `text`."""

    line: int
    start: int
    end: int
    text: str
    kind: Literal["value", "condition", "operator", "constant", "statement", "undo"]
    description: str
    """For a person: "`<` as `<=`", "a wrong return value", "without `cart.clear()`"."""

    def applied(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]


@dataclass(frozen=True, kw_only=True)
class TestCase:
    name: str
    """Its own name or title, without those of the classes or groups around it."""
    groups: tuple[str, ...] = ()
    """Those names, the outermost first."""
    line: int
    """That of its first decorator or attribute, if it has any."""
    last_line: int
    fingerprint: Callable[[], str] = field(default=str, compare=False)

    @cached_property
    def shape(self) -> str:
        """Equal for versions that differ only in layout and comments."""
        return self.fingerprint()


class LoadStep(NamedTuple):
    text: str
    is_import: bool = False


class Language(Protocol):
    """No method raises on source that is broken, huge or deeply nested: it reads what it can."""

    @property
    def name(self) -> str: ...

    @property
    def modules(self) -> Modules:
        """What a file defines and imports, and where its imports lead."""

    @property
    def inspector(self) -> Inspector:
        """What the rules about cheating and weak tests look at."""

    def parses(self, source: str) -> bool: ...

    def unread_lines(self, source: str) -> set[int]:
        """The lines that could not be parsed, about which the other methods may be wrong."""

    def shape(self, source: str) -> str:
        """Equal for versions that differ only in layout, comments, documentation and tests inside the file.

        Imports and types count. Of source that does not parse, everything counts.
        """

    def changed_lines(self, old: str, new: str) -> set[int]:
        """The lines of `new` with code that differs from `old`. Comments, documentation, layout, type
        declarations, imports and tests inside the file do not count.
        """

    def functions(self, source: str) -> list[Function]:
        """Those with a body, apart from tests inside the file and declarations such as overloads."""

    def mutants(self, source: str, lines: Collection[int]) -> list[Mutant]:
        """Every mutant of these lines that is likely to compile and to behave differently."""

    def tests(self, source: str) -> list[TestCase]: ...

    def examples(self, source: str) -> list[str]:
        """The examples in comments, if each runs as a test in a process of its own."""

    def is_example(self, test: str) -> bool:
        """Whether this is the id of one of those."""

    def load_steps(self, source: str) -> Iterable[LoadStep]:
        """The imports, calls and stores by which loading a test file may affect other tests."""

    def with_tests_of(self, source: str, other: str) -> str:
        """`source`, with the tests that live inside source files as they are in `other`."""
