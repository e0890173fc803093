"""Which lines of each file a model has been shown."""

import posixpath
import re

from doggedly.core.document import decode, is_binary
from doggedly.core.ports.workspace import Repository
from doggedly.core.run import Json
from doggedly.core.text import plural
from doggedly.editing import partial_reads
from doggedly.tools.excerpts import MAX_LINE

_MAX_NAMED = 20


class Reads:
    """A file has its reads as `[commit, first row, end row]`, oldest first, or none once it is all known."""

    def __init__(self, saved: Json) -> None:
        self.saved: Json = dict(saved)

    def note(self, path: str, commit: str, text: str, rows: range) -> None:
        lines = text.removesuffix("\n").split("\n")
        if len(rows) == len(lines) and max(map(len, lines)) <= MAX_LINE:
            self.saved[path] = []
        elif self.saved.get(path) != []:
            self.saved[path] = [*self.saved.get(path, ()), [commit, rows.start, rows.stop]]

    def wrote(self, path: str) -> None:
        self.saved[path] = []

    async def note_cut(self, repository: Repository, commit: str, command: str, shown: str) -> None:
        """A command such as `cat` has printed a file that it names, and the middle was cut out."""
        words = dict.fromkeys(map(posixpath.normpath, re.findall(r"""[^\s'";&|<>()]+""", command)))
        printed = set(shown.split("\n"))
        for path, data in (await repository.read(commit, list(words)[:_MAX_NAMED])).items():
            text = "" if is_binary(data) else decode(data)
            lines = text.split("\n")
            head = next((row for row, line in enumerate(lines) if line not in printed), len(lines))
            if "".join(lines[:head]).strip():
                self.note(path, commit, text, range(head))

    async def unseen_loss(self, repository: Repository, path: str, old: str, new: str) -> str | None:
        """In words, what goes between `old` and `new` without ever having been shown."""
        if path not in self.saved and partial_reads.is_blind_cut(old, new):
            return "over half of its text, which you have not read"
        rows_of: dict[str, set[int]] = {}
        for commit, start, stop in self.saved.get(path, ()):
            text = decode((await repository.read(commit, [path]))[path])
            rows_of.setdefault(text, set()).update(range(start, stop))
        shown = [
            line
            for text, rows in rows_of.items()
            for row, line in enumerate(text.split("\n"))
            if row in rows and len(line) <= MAX_LINE
        ]
        lost = partial_reads.unseen_loss(old, new, read=next(iter(rows_of), ""), shown=shown)
        return f"{plural(lost, 'line')} that you have not been shown" if lost else None
