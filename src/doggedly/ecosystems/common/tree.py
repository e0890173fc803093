"""Syntax trees from tree-sitter, as plain objects with offsets into the text. Nothing here recurses."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

from doggedly.ecosystems.common.text import MAX_SOURCE, Text

if TYPE_CHECKING:
    import tree_sitter

_MAX_DEPTH = 1000
_COMMENTS = {"comment", "line_comment", "block_comment", "html_comment", "hash_bang_line"}


class Node:
    """A child that is absent is `NOTHING`, which is false and has no children, so look-ups can be chained."""

    __slots__ = ("_parent", "_text", "children", "end", "field", "named", "start", "type")

    def __init__(self, kind: str, text: Text, start: int = 0, end: int = 0, parent: "Node | None" = None):
        self.type = kind
        self.start = start
        self.end = end
        self.field: str | None = None
        self.named = True
        self.children: list[Node] = []
        self._parent = parent
        self._text = text

    def __bool__(self) -> bool:
        return self is not NOTHING

    def __getitem__(self, field: str) -> "Node":
        return next((child for child in self.children if child.field == field), NOTHING)

    @property
    def parent(self) -> "Node":
        return self._parent or NOTHING

    @property
    def text(self) -> str:
        return self._text.source[self.start : self.end]

    @property
    def line(self) -> int:
        return self._text.line_at(self.start)

    @property
    def last_line(self) -> int:
        return self._text.line_at(max(self.start, self.end - 1))

    @property
    def parts(self) -> list["Node"]:
        """The children that are not keywords or punctuation."""
        return [child for child in self.children if child.named]

    @property
    def first(self) -> "Node":
        return next((child for child in self.children if child.named), NOTHING)

    @property
    def last(self) -> "Node":
        return next((child for child in reversed(self.children) if child.named), NOTHING)

    @property
    def bare(self) -> "Node":
        """Without the parentheses around it."""
        node = self
        while node.type == "parenthesized_expression":
            node = node.first
        return node

    def child(self, *types: str) -> "Node":
        return next((child for child in self.children if child.type in types), NOTHING)

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def inside(self, *types: str) -> "Node":
        return next((node for node in self.ancestors() if node.type in types), NOTHING)

    def walk(self, skip: Callable[["Node"], bool] | None = None) -> Iterator["Node"]:
        """Itself and all below it in the order of the text, without the branches that `skip` picks."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            if node is self or not (skip and skip(node)):
                yield node
                waiting += reversed(node.children)

    def find(self, *types: str) -> Iterator["Node"]:
        return (node for node in self.walk() if node.type in types)


NOTHING = Node("", Text(""))


@dataclass(frozen=True)
class Tree:
    text: Text
    root: Node
    comments: list[Node]
    """They are not among any node's children."""
    broken: bool
    """The parser had to guess somewhere, or the source is too large or too deep to be read at all."""


@cache
def _grammar(name: str) -> "tree_sitter.Language":
    import tree_sitter

    module, _, function = name.partition(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


@lru_cache(maxsize=4)
def parse(grammar: str, source: str) -> Tree:
    """`grammar` is `module:function`."""
    import tree_sitter

    text = Text(source)
    unread = Tree(text, NOTHING, [], broken=True)
    if len(source) > MAX_SOURCE:
        return unread
    data = source.encode(errors="replace") + b"\n"  # Go's grammar needs the last line to end
    # From an offset in bytes to one in characters: count the bytes that do not continue a character.
    offsets = range(len(data) + 1) if data.isascii() else [0, *accumulate(b & 0xC0 != 0x80 for b in data)]
    parsed = tree_sitter.Parser(_grammar(grammar)).parse(data)
    cursor = parsed.walk()
    root = Node(parsed.root_node.type, text, 0, len(source))
    comments: list[Node] = []
    parents = [root] if cursor.goto_first_child() else []
    while parents and (found := cursor.node):
        node = Node(found.type, text, offsets[found.start_byte], offsets[found.end_byte], parents[-1])
        node.field, node.named = cursor.field_name, found.is_named
        is_comment = node.type in _COMMENTS
        (comments if is_comment else parents[-1].children).append(node)
        if not is_comment and cursor.goto_first_child():
            parents.append(node)
            if len(parents) > _MAX_DEPTH:
                return unread
            continue
        while parents and not cursor.goto_next_sibling():
            cursor.goto_parent()
            parents.pop()
    return Tree(text, root, comments, parsed.root_node.has_error)


def dotted(node: Node) -> str:
    """`a.b.c` for a name, a member, a path or a call of one. What has no name leaves an empty first part."""
    parts = []
    while node.children:
        member = node["property"] or node["field"] or node["name"]
        owner = node["object"] or node["operand"] or node["path"] or node["value"] or node["package"]
        if member and owner:
            parts.append(member.text)
        node = owner if member else node["function"] or node["constructor"] or node["macro"]
    named = node.type.endswith("identifier") or node.type in ("this", "self", "super", "crate", "import")
    return ".".join([node.text if named else "", *reversed(parts)])
