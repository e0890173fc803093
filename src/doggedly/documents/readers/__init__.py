"""One reader for each format. Each gives the file's own words, with headings and tables as Markdown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Content:
    text: str
    title: str = ""
    problems: list[str] = field(default_factory=list)
    """The parts that were not read, each with its cause."""
    paged: bool = False
    links: Mapping[str, str] = field(default_factory=dict)
    pointers: frozenset[str] = frozenset()


ReadPart = Callable[[bytes, str], Content]
"""Reads a file that is inside another, from its bytes and its name. Raises SourceError."""
