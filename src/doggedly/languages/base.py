"""What doggedly needs to know of a programming language. Line numbers count from 1."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, Protocol

from doggedly.languages.facts import Inspector
from doggedly.languages.modules import Modules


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
    line: int
    """That of its first decorator or attribute, if it has any."""
    last_line: int


class Language(Protocol):
    """No method raises on source that is broken, huge or deeply nested: it finds nothing there."""

    @property
    def name(self) -> str: ...

    @property
    def modules(self) -> Modules:
        """What a file defines and imports, and where its imports lead."""

    @property
    def inspector(self) -> Inspector:
        """What the rules about cheating and weak tests look at."""

    def parses(self, source: str) -> bool: ...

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

    def with_tests_of(self, source: str, other: str) -> str:
        """`source`, with the tests that live inside source files as they are in `other`."""
