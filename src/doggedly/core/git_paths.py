"""Paths that lead into git's own folder."""

import re

_GIT = re.compile(r"(?:\.git|git~1)[. ]*(?::.*)?", re.IGNORECASE | re.DOTALL)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def belongs_to_git(path: str) -> bool:
    """Whether some file system would take a part of it for `.git`."""
    return any(map(_GIT.fullmatch, re.split(r"[/\\]", _INVISIBLE.sub("", path))))
