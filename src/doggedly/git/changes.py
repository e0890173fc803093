"""What reading a repository returns. Paths are relative to its top, with forward slashes."""

from dataclasses import dataclass

LARGE_BYTES = 8 << 20


class LargeFile(bytes):
    """What is read in place of a file over LARGE_BYTES. It looks binary, and is equal for equal files."""

    size: int

    @classmethod
    def of(cls, blob: str, size: int) -> "LargeFile":
        stand_in = cls(f"\0A large file, {blob}".encode())
        stand_in.size = size
        return stand_in


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """One file between two commits. None means that it is absent on that side."""

    path: str
    old: bytes | None
    new: bytes | None
    link: bool = False
    """The new file is a symbolic link, and `new` is its target."""


@dataclass(frozen=True, kw_only=True)
class Merge:
    commit: str
    """Holds conflict markers in the files that conflict."""
    conflicts: list[str]


@dataclass(frozen=True, kw_only=True)
class LogEntry:
    id: str
    date: str
    """The day on which it was written, as 2024-05-31."""
    author: str
    subject: str


def first_changed_line(change: FileChange) -> int:
    old, new = ((data or b"").split(b"\n") for data in (change.old, change.new))
    differing = (row for row, (one, other) in enumerate(zip(old, new, strict=False), 1) if one != other)
    return next(differing, min(len(old), len(new)))
