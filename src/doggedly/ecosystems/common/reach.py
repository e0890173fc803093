"""Finding the tests that can reach a change, from the text of the code alone."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from doggedly.ecosystems.common.modules import Snapshot
from doggedly.ecosystems.common.report import Part
from doggedly.git.changes import FileChange

MAX_FILES = 2000


class CannotTell(Exception):
    """Any test may reach the change. The message says why, and follows the word "because"."""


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
