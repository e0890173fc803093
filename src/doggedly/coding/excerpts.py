"""The parts of files that one role read, for the next one."""

from collections.abc import Sequence
from typing import Any

from doggedly.base.encoding import decode, is_binary
from doggedly.base.secrets import is_secret_file
from doggedly.base.text import storable
from doggedly.git.repository import Repository


async def excerpts(
    repository: Repository, commit: str, read: Sequence[Sequence[Any]], first: Sequence[str], chars: int
) -> dict[str, str]:
    """Map headings to the excerpts that fit in `chars`: those of the files in `first`, then shorter ones.

    Each of `read` is a path, a first line, and a last line or 0.
    """
    files = await repository.read(commit, sorted({path for path, *_ in read if not is_secret_file(path)}))
    found = []
    for path, data in files.items():
        lines = [] if is_binary(data) else storable(decode(data)).removesuffix("\n").split("\n")
        spans = sorted(
            (max(start, 1), min(end or len(lines), len(lines))) for name, start, end in read if name == path
        )
        for start, end in _merged(spans):
            whole = (start, end) == (1, len(lines))
            heading = path if whole else f"{path}, lines {start} to {end} of {len(lines)}"
            found.append((path not in first, heading, "\n".join(lines[start - 1 : end])))
    chosen = {}
    for _, heading, text in sorted(found, key=lambda each: (each[0], len(each[2]))):
        if 0 < len(text) <= chars:
            chosen[heading] = text
            chars -= len(text)
    return dict(sorted(chosen.items()))


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start <= end:
            merged.append((start, end))
    return merged
