"""Documents, their passages and tables, and the errors of reading them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

    Vectors = NDArray[numpy.float32]

SEARCH_SERVICES = ("searxng", "tavily", "brave")


class SourceError(Exception):
    """One source could not be read. `passing` means that a later try may work."""

    def __init__(
        self, message: str, *, passing: bool = False, retry_after: float | None = None, status: int = 0
    ) -> None:
        super().__init__(message)
        self.passing = passing
        self.retry_after = retry_after
        self.status = status


class NoEmbeddings(Exception):
    """There is no embedding model. The message says why, and `chosen` that the user turned it off."""

    def __init__(self, message: str, *, chosen: bool = False) -> None:
        super().__init__(message)
        self.chosen = chosen


@dataclass(frozen=True, kw_only=True)
class Document:
    location: str
    title: str
    text: str
    """Headings are Markdown lines, and blank lines part the paragraphs."""
    time: float
    """When it was read from its location."""
    paged: bool = False
    """A form feed ends each page of the text."""
    problem: str = ""
    """What part of it could not be read."""
    links: Mapping[str, str] = field(default_factory=dict)
    """A web page's links, as written, each with its words."""
    pointers: frozenset[str] = frozenset()
    """The lines of the text that are little more than a link."""


@dataclass(frozen=True, kw_only=True)
class Passage:
    location: str
    title: str
    heading: str
    start: int
    """Where `text` begins in the document's."""
    text: str
    context: str = ""
    """The header of the table that it begins in the middle of."""
    navigation: bool = False
    """It is a table of contents, an index or a list of links, which only points at evidence."""
    score: float = 0.0
    """Higher is better, among the results of one search."""


@dataclass(frozen=True, kw_only=True)
class Table:
    start: int
    end: int
    """Its place in the document's text."""
    header: str
    """As the text has it."""
    columns: list[str]
    rows: list[list[str]]


@dataclass(frozen=True, kw_only=True)
class Unread:
    location: str
    cause: str
    in_part: bool
    """The rest of it was read."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    location: str
    title: str
    chars: int


@dataclass(frozen=True, kw_only=True)
class Indexed:
    documents: int
    changed: int
    left_out: list[Unread]

    @property
    def unread(self) -> int:
        return len(self.left_out)

    @property
    def problems(self) -> list[str]:
        """The first files that were left out, in whole or in part, each with its cause."""
        return [f"{each.location}: {each.cause}" for each in self.left_out[:20]]


@dataclass(frozen=True, kw_only=True)
class Embedded:
    """How much of an index can be searched by meaning."""

    passages: int
    done: int
    chars_left: int


@dataclass(frozen=True, kw_only=True)
class Access:
    """The private addresses that the user allowed: all, or those of some `host` or `host:port`."""

    private: bool = False
    hosts: Sequence[str] = ()
