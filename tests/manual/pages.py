"""The manual's pages, taken apart."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_BLOCK = re.compile(r"^( *)(`{3,}|~{3,})(.*)\n((?s:.*?))^ *\2$", re.MULTILINE)
_FILE_NAME = re.compile(r"`([\w.-]+)`:\s*$")


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    file: str | None
    """The name that the sentence before it ends with, as in "Save this as `orders.py`:"."""


def blocks(markdown):
    for found in _BLOCK.finditer(markdown):
        named = _FILE_NAME.search(markdown, max(0, found.start() - 200), found.start())
        yield Block(found[3].strip(), re.sub(f"(?m)^{found[1]}", "", found[4]), named and named[1])


def prose(markdown):
    return _BLOCK.sub("", markdown)


def code_spans(markdown):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(markdown))]


def links(markdown):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(markdown)))


def anchors(markdown):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(markdown))
    plain = (re.sub(r"\]\([^)]*\)|[^\w\- ]", "", heading.lower()) for heading in headings)
    return {heading.replace(" ", "-") for heading in plain}
