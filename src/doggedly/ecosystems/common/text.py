"""Offsets and lines in source text."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

MAX_SOURCE = 2_000_000
"""Characters. A larger file is generated, and is not analysed."""

Edit = tuple[int, int, str]
"""Start, end, and the text to put between them."""


class Text:
    def __init__(self, source: str) -> None:
        self.source = source
        self._starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def start_of(self, line: int) -> int:
        return self._starts[min(line, len(self._starts)) - 1]


def edited(source: str, edits: Iterable[Edit]) -> str:
    parts, position = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        parts += [source[position:start], text]
        position = end
    return "".join(parts) + source[position:]
