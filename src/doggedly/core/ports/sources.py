"""Documents, pages and search services."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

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


class Sources(Protocol):
    """Raises SourceError for one bad source, and Broken for what only the user can mend."""

    def check(self, *, service: str | None, fetches: bool) -> None:
        """Raise DoggedlyError if a key, an address or an extra is missing. Nothing is sent."""

    async def index(self, paths: Sequence[str]) -> Indexed:
        """Bring the index of these files and folders up to date."""

    async def search_docs(
        self, paths: Sequence[str], words: Sequence[str], limit: int, *, naming: Sequence[str] = ()
    ) -> list[Passage]:
        """The best passages for any of `words`. With `naming`, only those that hold one of its phrases."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each text, from about its first 200 words. Raises NoEmbeddings."""

    async def embed_docs(self, paths: Sequence[str], *, wait: bool = False) -> Embedded:
        """Embed the passages that have no vector. Raises NoEmbeddings.

        Unless they are few or `wait` is set, that goes on in the background until `close`.
        """

    async def search_meaning(
        self, paths: Sequence[str], query: str, limit: int, *, include: Sequence[Passage] = ()
    ) -> list[Passage]:
        """The nearest passages by cosine, of `include` and those embedded so far. Raises NoEmbeddings."""

    async def document(self, paths: Sequence[str], location: str) -> Document: ...

    async def catalog(self, paths: Sequence[str]) -> list[Entry]:
        """Every document that has been read, by location."""

    def passages(self, document: Document) -> list[Passage]:
        """All of the document, in order."""

    def tables(self, document: Document) -> list[Table]: ...

    async def search_web(self, service: str, query: str, limit: int) -> list[str]:
        """The results' URLs. An empty list means that nothing was found, never that we were blocked."""

    async def fetch(self, url: str, access: Access) -> Document: ...

    async def select(self, document: Document, words: Sequence[str], limit: int) -> list[Passage]:
        """The document's best passages for `words`, filled up from its opening."""

    async def close(self) -> None: ...
