"""Markdown as a tree of plain elements, so that the page never handles markup."""

from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

MAX_CHARS = 100_000
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_SAFE_LINKS = ("http://", "https://", "mailto:")

Node = str | list[Any]
"""Text, or a list of a tag, its attributes and its children."""


def tree(text: str) -> list[Node]:
    """HTML stays text. An image becomes a link, since loading it would tell its host what was read."""
    if len(text) > MAX_CHARS:
        return [["pre", {}, text]]
    try:
        return _children(SyntaxTreeNode(_PARSER.parse(text)))
    except RecursionError:
        return [["pre", {}, text]]


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [node for child in parent.children for node in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak" | "hardbreak":
            return [["br", {}]]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            return [["pre", {"tabindex": 0}, node.content]]
        case "link" | "image":
            return _link(str(node.attrs.get("href") or node.attrs.get("src") or ""), _children(node))
        case "heading":
            return [["h3", {}, *_children(node)]]  # below the page's own headings
        case "inline":
            return _children(node)
    start = {"start": node.attrs["start"]} if "start" in node.attrs else {}
    return _children(node) if node.hidden else [[node.tag, start, *_children(node)]]


def _link(address: str, label: list[Node]) -> list[Node]:
    if not address.lower().startswith(_SAFE_LINKS):
        return [*label, f" ({address})"] if address else label
    attributes = {"href": address, "title": address, "rel": "noreferrer", "target": "_blank"}
    return [["a", attributes, *(label or [address])]]
