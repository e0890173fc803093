"""What a file defines and imports, and how a language gets from an import to a file."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from doggedly.base.encoding import decode
from doggedly.ecosystems.common.tree import MAX_SOURCE
from doggedly.git.repository import Repository

Kind = Literal["function", "class", "type", "method", "field", "constant", "variable", "module", "name"]
Access = Literal["public", "internal", "hidden"]
"""Meant for users; within their reach, but not meant for them; out of their reach."""

UNKNOWN = "?"
"""In place of a base class that has no plain name."""

_RANKS = {"hidden": 0, "internal": 1, "public": 2}
_MAX_HITS = 5000
_WORDS_A_SEARCH = 80
_LONGEST_WORD = 50


class Import(NamedTuple):
    module: str
    """As it is written. Empty for the same file."""
    name: str
    """Empty for the module itself."""
    line: int


@dataclass(frozen=True)
class Definition:
    name: str
    """A member has its owner before it, with a dot in every language: `Cart.total`."""
    kind: Kind
    line: int
    access: Access
    origin: Import | None = None
    """What it is another name for."""
    bases: tuple[str, ...] = ()
    """Where it gets more members from."""


@dataclass
class Outline:
    definitions: dict[str, Definition] = field(default_factory=dict)
    imports: list[Import] = field(default_factory=list)
    wildcards: list[tuple[Import, Access]] = field(default_factory=list)
    """Modules whose names all become this one's."""
    generated: set[str] = field(default_factory=set)
    """Names that a macro may define."""
    dynamic: bool = False
    """It may have any name at all: they are made at run time, or the file could not be read."""

    def add(self, definition: Definition) -> None:
        """Of two with one name, as under `if` and `else`, the first of the most public stays."""
        known = self.definitions.get(definition.name)
        if known is None or _RANKS[definition.access] > _RANKS[known.access]:
            self.definitions[definition.name] = definition


class Snapshot:
    """The files of one commit, read when they are first asked for."""

    def __init__(self, repository: Repository, commit: str, changed: Collection[str]) -> None:
        self.changed = changed
        self.cut_short = False
        """A search had more hits than were looked at."""
        self._repository = repository
        self._commit = commit
        self._data: dict[str, bytes | None] = {}
        self._searches: dict[tuple[str, str], list[str]] = {}

    async def existing(self, paths: Iterable[str]) -> list[str]:
        paths = [posixpath.normpath(path) for path in paths]
        if unread := [path for path in dict.fromkeys(paths) if path not in self._data]:
            self._data |= dict.fromkeys(unread) | await self._repository.read(self._commit, unread)
        return [path for path in paths if self._data[path] is not None]

    async def first(self, paths: Iterable[str]) -> str | None:
        return next(iter(await self.existing(paths)), None)

    async def nearest(self, path: str, name: str) -> str | None:
        """The closest file of this name beside or above `path`."""
        return await self.first(posixpath.join(folder, name) for folder in folders_above(path))

    async def text(self, path: str | None) -> str:
        found = await self.first([path]) if path else None
        return decode((self._data[found] or b"")[: 4 * MAX_SOURCE + 4]) if found else ""

    async def mentioning(self, words: Iterable[str], under: str = "", *, after: str = "") -> list[str]:
        """The files in which any of these whole words occurs.

        With `after`, only on a line that has that word earlier, or that has it and then opens a list.
        """
        escaped = sorted(
            {re.escape(word[:_LONGEST_WORD]) + r"\b" * (len(word) <= _LONGEST_WORD) for word in words if word}
        )
        found: dict[str, None] = {}
        for start in range(0, len(escaped), _WORDS_A_SEARCH):
            pattern = rf"(^|\W)({'|'.join(escaped[start : start + _WORDS_A_SEARCH])})"
            if after:
                pattern = rf"(^|\W){re.escape(after)}\b(.*{pattern}| \w+ \($)"
            found |= dict.fromkeys(await self.matching(pattern, under))
        return list(found)

    async def matching(self, pattern: str, under: str = "") -> list[str]:
        """The files that have a line with this regular expression."""
        if (pattern, under) not in self._searches:
            hits = await self._repository.search(self._commit, pattern, under=under, limit=_MAX_HITS)
            self.cut_short |= len(hits) == _MAX_HITS
            self._searches[pattern, under] = list(dict.fromkeys(path for path, _, _ in hits))
        return self._searches[pattern, under]


class Modules(ABC):
    """A language's rules for imports."""

    separator: ClassVar[str] = "."
    hides_from_neighbours: ClassVar[bool] = True
    """Whether a hidden name is out of reach of the project's own files too."""

    @abstractmethod
    def outline(self, path: str, source: str) -> Outline: ...

    @abstractmethod
    async def resolve(self, files: Snapshot, importer: str, module: str) -> str | None:
        """The file that an import means, if it is in the repository."""

    @abstractmethod
    async def successor(self, files: Snapshot, path: str) -> str | None:
        """The file that is found by the imports which led to `path`: it may have become a folder."""

    @abstractmethod
    async def is_entry(self, files: Snapshot, path: str) -> bool:
        """Whether users are meant to import this file itself."""

    async def companions(self, files: Snapshot, path: str, name: str) -> list[str]:
        """Other files that may define this name on behalf of `path`."""
        return []

    async def submodule(self, files: Snapshot, path: str, name: str) -> str | None:
        return None

    def word(self, path: str) -> str:
        """Return the word by which an import names this file."""
        folder, name = posixpath.split(posixpath.splitext(path)[0])
        return posixpath.basename(folder) if name in ("__init__", "index", "mod") else name


def folders_above(path: str) -> list[str]:
    """The nearest first. The last is the top, which is the empty string."""
    parts = path.split("/")[:-1]
    return ["/".join(parts[:end]) for end in range(len(parts), -1, -1)]
