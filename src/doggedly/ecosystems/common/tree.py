"""Source text, and its syntax tree from tree-sitter as plain objects. Nothing here recurses."""

import importlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter

MAX_SOURCE = 2_000_000
"""Characters. A larger file is generated, and is not analysed."""

KEPT_TREES = 16

Edit = tuple[int, int, str]
"""Start, end, and the text to put between them."""

_MAX_DEPTH = 1000
_COMMENTS = {"comment", "line_comment", "block_comment", "html_comment", "hash_bang_line"}
_ROLES: dict[str | None, str] = {
    **dict.fromkeys(("property", "field", "name", "attribute"), "member"),
    **dict.fromkeys(("object", "operand", "path", "value", "package"), "owner"),
    **dict.fromkeys(("function", "constructor", "macro"), "callee"),
}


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
        for child in self.children:
            if child.field == field:
                return child
        return NOTHING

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

    def all(self, *fields: str) -> list["Node"]:
        return [child for child in self.children if child.field in fields]

    def adopt(self, children: Iterable["Node"]) -> "Node":
        """Take these children in place of its own. Only a parser may, since trees are shared."""
        self.children = list(children)
        for child in self.children:
            child._parent = self
        return self

    def wrap(self, kind: str, field: str | None, children: list["Node"]) -> "Node":
        """Make a node of this tree around these children."""
        node = Node(kind, self._text, children[0].start, children[-1].end, self)
        node.field = field
        return node.adopt(children)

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
    faults: Sequence[Node] = ()
    """Where it had to guess. The rest of the tree can be used."""


@cache
def _grammar(name: str) -> "tree_sitter.Language":
    import tree_sitter

    module, _, function = name.partition(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


@lru_cache(maxsize=KEPT_TREES)
def parse(grammar: str, source: str) -> Tree:
    """`grammar` is `module:function`. The tree is shared, and must not be changed."""
    return parse_as(grammar, source, source)


def parse_as(grammar: str, source: str, spelling: str) -> Tree:
    """Parse `spelling`, which has the same length, and give the nodes the text of `source`."""
    import tree_sitter

    text = Text(source)
    unread = Tree(text, NOTHING, [], broken=True)
    if len(source) > MAX_SOURCE:
        return unread
    data = spelling.encode(errors="replace") + b"\n"  # Go's grammar needs the last line to end
    # From an offset in bytes to one in characters: count the bytes that do not continue a character.
    offsets = range(len(data) + 1) if data.isascii() else [0, *accumulate(b & 0xC0 != 0x80 for b in data)]
    parsed = tree_sitter.Parser(_grammar(grammar)).parse(data)
    cursor = parsed.walk()
    root = Node(parsed.root_node.type, text, 0, len(source))
    comments: list[Node] = []
    faults = [root] if parsed.root_node.is_error else []
    parents = [root] if cursor.goto_first_child() else []
    while parents and (found := cursor.node):
        node = Node(found.type, text, offsets[found.start_byte], offsets[found.end_byte], parents[-1])
        node.field, node.named = cursor.field_name, found.is_named
        if found.is_error or found.is_missing:
            faults.append(node)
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
    return Tree(text, root, comments, parsed.root_node.has_error, faults)


def dotted(node: Node) -> str:
    """`a.b.c` for a name, a member, a path or a call of one. What has no name leaves an empty first part."""
    parts = []
    while node.children:
        roles = {_ROLES.get(child.field): child for child in reversed(node.children)}
        if "member" in roles and "owner" in roles:
            parts.append(roles["member"].text)
        node = roles.get("owner" if "member" in roles else "callee", NOTHING)
    named = node.type.endswith("identifier") or node.type in ("this", "self", "super", "crate", "import")
    return ".".join([node.text if named else "", *reversed(parts)])
