"""Finding the tests that can reach a change, from the text of the code and from what ran on the base."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

from doggedly.ecosystems.common.modules import Snapshot
from doggedly.ecosystems.common.report import Part
from doggedly.git.changes import FileChange

MAX_FILES = 2000


class CannotTell(Exception):
    """Any test may reach the change. The message says why, and follows the word "because"."""


class Test(NamedTuple):
    file: str
    name: str
    """Its id, without parameters."""


class Callers(NamedTuple):
    tests: list[Test]
    ran_outside_tests: bool


@dataclass(frozen=True, kw_only=True)
class CallMap:
    """Which tests ran each function of the base. It is stored as JSON."""

    tests: Sequence[tuple[str, str]]
    functions: Mapping[str, Mapping[str, str]]
    """By file and name, bits in hexadecimal. The lowest is for imports, and the others are for `tests`."""

    def callers(self, path: str, function: str) -> Callers | None:
        """Return None if nothing is known. Functions that share a name, as a property's do, count as one."""
        if (bits := self.functions.get(path, {}).get(function.partition("#")[0])) is None:
            return None
        outside, *ran = (bit == "1" for bit in reversed(f"{int(bits, 16):b}"))
        return Callers([Test(*test) for test in compress(self.tests, ran)], outside)


@dataclass(frozen=True, kw_only=True)
class Question:
    changes: Sequence[FileChange]
    """The changed source files of one language, with its tests."""
    head: Snapshot
    files: Collection[str]
    """All the files of the head."""
    is_test: Callable[[str], bool]
    """Whether a file is named like one that holds tests."""
    is_prose: Callable[[str], bool]
    calls: CallMap | None = None


Reach = Callable[[Question], Awaitable[Part]]


async def by_imports(
    question: Question,
    names: Callable[[str], Awaitable[tuple[Collection[str], Collection[str]]]],
) -> Part:
    """Follow the files that quote a reached file's name, as an import does.

    `names` gives the last parts of the paths by which a file is imported, and the files that need no import.
    """
    reached = waiting = {change.path for change in question.changes}
    while waiting:
        found: set[str] = set()
        for path in sorted(waiting):
            words, neighbours = await names(path)
            ending = rf"""["'`/](?:{"|".join(map(re.escape, sorted(words)))})(?:\.\w+)?/?["'`?]"""
            found.update(neighbours, await question.head.matching(ending) if words else ())
        found = {path for path in found - reached if not question.is_prose(path)}
        reached, waiting = reached | found, found
        if len(reached) > MAX_FILES or question.head.cut_short:
            raise CannotTell("too many files use the changed ones")
    return Part(files=sorted(reached), skip=[])


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
