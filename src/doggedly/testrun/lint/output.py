"""Reading any tool's output for its complaints, and telling the new ones from the old."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from doggedly.base.encoding import decode
from doggedly.base.text import ESCAPE_SEQUENCE, one_line
from doggedly.git.changes import FileChange

# What may stand before a file's name, as in `would reformat a.py`, `[warn] a.js` and ` --> a.rs:1:2`.
_LEAD = re.compile(r"\s*(?:(?:-->|\[\w+\]|[A-Za-z]+:?) +){0,3}")
_POSITION = re.compile(r"(?::| at line )(\d{1,9})(?::\d+)?|\((\d{1,9}),\d+\)")
_END_OF_NAME = re.compile(r"[:( ]|$")
_UNDER_HEADING = re.compile(r"\s+(?:[^\w\s] +)?(\d{1,9}):\d+\s+(\S.*)")
_ASIDE = re.compile(r"(?:note|help|information)\b")


class Complaint(NamedTuple):
    file: str
    line: int
    """0 if it is about the whole file."""
    message: str

    @property
    def is_warning(self) -> bool:
        return bool(re.search(r"(?i)^warn|\[warning/", self.message))


def read(output: str, files: Collection[str], folder: str = "") -> list[Complaint]:
    """Only a line that names one of `files` counts, so no tool needs a parser of its own."""
    lines = [line[:2000].rstrip() for line in ESCAPE_SEQUENCE.sub("", output).split("\n")]
    found, heading = [], ""
    for at, line in enumerate(lines):
        following = lines[at + 1] if at + 1 < len(lines) else ""
        if heading and (entry := _UNDER_HEADING.fullmatch(line)):
            found.append(Complaint(heading, int(entry[1]), one_line(entry[2], 400)))
        elif named := _named_file(line, files, folder):
            lead, file, rest = named
            position = _POSITION.match(rest)
            message = rest[position.end() if position else 0 :].strip(" :-━")
            heading = "" if position or message else file
            if heading and (_UNDER_HEADING.fullmatch(following) or f"{line.strip()}:" in following):
                continue
            if not message and position and lead in ("", "-->"):
                message = lines[at - 1] if lead else following
            message = "is not formatted" if message == "format" else message  # Biome's one word
            if not _ASIDE.match(message := one_line(message or lead.rstrip(":"), 400)):
                found.append(Complaint(file, int(position[1] or position[2]) if position else 0, message))
    return list(dict.fromkeys(found))


def _named_file(line: str, files: Collection[str], folder: str) -> tuple[str, str, str] | None:
    """Split a line into what leads up to a file's name, the file, and the rest."""
    lead = _LEAD.match(line)
    for start in (word.start() for word in re.finditer(r"\S+", line[: lead.end() + 1] if lead else "")):
        for end in (each.start() for each in _END_OF_NAME.finditer(line[: start + 300], start + 1)):
            # The sandbox has made absolute paths relative to the top.
            for path in (posixpath.normpath(posixpath.join(top, line[start:end])) for top in (folder, "")):
                if path in files:
                    return line[:start].strip(), path, line[end:]
    return None


def new_ones(
    now: Sequence[Complaint], before: Sequence[Complaint], changes: Sequence[FileChange]
) -> list[Complaint]:
    """Lines move and files are renamed, so complaints are matched by their words and their code."""
    old = {each.path: decode(each.old).split("\n") for each in changes if each.old is not None}
    new = {each.path: decode(each.new).split("\n") for each in changes if each.new is not None}
    moved = old.keys() ^ new.keys()

    def by_words(each: Complaint, sources: Mapping[str, list[str]]) -> object:
        return "" if each.file in moved else each.file, re.sub(r"\b\d+\b", "", each.message)

    def by_code(each: Complaint, sources: Mapping[str, list[str]]) -> object:
        code = "".join(sources.get(each.file, [])[max(each.line - 1, 0) : each.line]).strip()
        return by_words(each, sources), code

    def by_start(each: Complaint, sources: Mapping[str, list[str]]) -> object:
        """A type checker spells out a record's type, which reads otherwise once it has another field."""
        return by_code(each._replace(message=each.message.partition("{")[0]), sources)

    key: Callable[[Complaint, Mapping[str, list[str]]], object]
    for key in (by_code, by_words, by_start):
        keys_now, keys_before = [key(each, new) for each in now], [key(each, old) for each in before]
        now, before = _without(now, keys_now, keys_before), _without(before, keys_before, keys_now)
    return list(now)


def _without(complaints: Sequence[Complaint], keys: list[object], others: list[object]) -> list[Complaint]:
    left, kept = Counter(others), []
    for complaint, key in zip(complaints, keys, strict=True):
        left[key] -= 1
        kept += [complaint] if left[key] < 0 else []
    return kept
