"""Cutting a document into passages, each a slice of its text under one heading and on one page."""

import re
from collections.abc import Iterator

from doggedly.core.ports.sources import Document, Passage
from doggedly.core.text import one_line

SIZE = 1200

_SECTION = re.compile(
    r"^(?P<fence>```|~~~)|^#{1,6} +(?P<hashes>\S.*)|^(?P<underlined>\w.{0,200}+)\n[=\-~^*]{4,}$|\f",
    re.MULTILINE,
)
_ASIDES = ("note", "tip", "warning", "caution", "important", "see also")
_CUTS = ("\n\n", ".\n", ". ", "。", "\n", " ")


def split(document: Document) -> Iterator[Passage]:
    for heading, start, end in _sections(document.text):
        while start < end:
            cut = _cut(document.text, start, end)
            text = document.text[start:cut]
            if text.strip():
                yield Passage(
                    location=document.location,
                    title=document.title,
                    heading="" if heading == document.title else heading,
                    start=start + len(text) - len(text.lstrip()),
                    text=text.strip(),
                )
            start = cut


def _sections(text: str) -> Iterator[tuple[str, int, int]]:
    """A heading with nothing under it stays with the next section, so that no text is lost."""
    heading, start, body, fenced = "", 0, 0, False
    for mark in _SECTION.finditer(text):
        name = mark["hashes"] or mark["underlined"] or heading
        if mark["fence"]:
            fenced = not fenced
        elif mark[0] == "\f" or not (fenced or name.lower() in _ASIDES):
            if text[body : mark.start()].strip():
                yield heading, start, mark.start()
                start = mark.start()
            heading, body = one_line(name, 120), mark.end()
    yield heading, start, len(text)


def _cut(text: str, start: int, end: int) -> int:
    if end - start <= SIZE * 1.25:
        return end
    for mark in _CUTS:
        if (found := text.rfind(mark, start + SIZE // 3, start + SIZE)) >= 0:
            return found + len(mark)
    return start + SIZE
