"""Rust's tests inside source files: items that are compiled only for tests, and examples in doc comments."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from doggedly.ecosystems.common.tree import Edit, Node, Tree, edited
from doggedly.ecosystems.rust import nodes

_RUN_AS_RUST = {"", "rust", "should_panic", "no_run", "compile_fail", "test_harness", "standalone_crate"}
_Key = tuple[str, int]


class _Docs(NamedTuple):
    start: int
    """Where a doc comment would go."""
    comments: list[Node]


class Item(NamedTuple):
    module: str
    shape: str
    role: Literal["code", "test", "support"]
    """Support is whatever else is compiled only for tests."""
    tricks: tuple[str, ...]
    """What code does that could fool the tests."""


def items(root: Node, shape: Callable[[Node], str]) -> Iterator[Item]:
    """A module stands only for its heading, and is followed by its items."""
    waiting = [(item, "", nodes.is_test_code(root)) for item in reversed(root.parts)]
    while waiting:
        item, module, testing = waiting.pop()
        if item.type in ("attribute_item", "empty_statement"):
            continue
        testing = testing or nodes.is_test_code(item)
        parts = [*nodes.attributes(item), item]
        if item.type == "mod_item" and item["body"]:
            module, parts = f"{module}::{item['name'].text}", [*parts[:-1], *item.parts[:-1]]
            waiting += [(inner, module, testing) for inner in reversed(item["body"].parts)]
        holds_test = testing and (nodes.is_test(item) or (item.type != "mod_item" and _declares_test(item)))
        tricks = (
            () if testing else tuple(filter(None, (_trick(node) for part in parts for node in part.walk())))
        )
        yield Item(
            module,
            " ".join(map(shape, parts)),
            "test" if holds_test else "support" if testing else "code",
            tricks,
        )


def _declares_test(item: Node) -> bool:
    """As `proptest! { #[test] fn ... }` does."""
    return item.type != "macro_definition" and any(part.text == "[test]" for part in item.find("token_tree"))


def _trick(node: Node) -> str | None:
    if node.type == "token_tree":  # inside another macro, `cfg!(test)` is only tokens
        tokens = pairwise(token for token in node.children if token.type != "!")
        if any(token.text == "cfg" and nodes.mentions_test(after) for token, after in tokens):
            return "behaves differently under test"
    if node.type in ("attribute", "macro_invocation") and node.first.text in ("cfg", "cfg_attr"):
        return "behaves differently under test" if nodes.mentions_test(node) else None
    name = (node["name"] if node.type == "macro_definition" else node["alias"]).text
    return "redefines assert" if name.startswith("assert") or name in ("panic", "test") else None


def transplanted(mine: Tree, theirs: Tree) -> str:
    if nodes.is_test_code(mine.root) or nodes.is_test_code(theirs.root):
        return theirs.text.source
    return edited(mine.text.source, [*_item_edits(mine, theirs), *_doc_edits(mine, theirs)])


def doc_tests(comments: Iterable[Node]) -> list[str]:
    """The examples that rustdoc compiles, with their fences and without their layout."""
    found: list[str] = []
    fence = None
    for line in (line for comment in comments for line in _doc_lines(comment)):
        if line.startswith(("```", "~~~")) and (fence is None or not line.strip("`~")):
            fence = line.lstrip("`~") if fence is None else None
            found += [fence] if fence is not None and _is_run(fence) else []
        elif fence is not None and _is_run(fence):
            found[-1] += "".join(line.split())
    return found


def is_doc(comment: Node) -> bool:
    return comment.text.startswith(("///", "//!", "/**", "/*!")) and not comment.text.startswith(
        ("////", "/**/")
    )


def _doc_lines(comment: Node) -> list[str]:
    if not is_doc(comment):
        return []
    if comment.type == "line_comment":
        return [comment.text[3:].strip()]
    return [line.strip().removeprefix("*").strip() for line in comment.text[3:-2].split("\n")]


def _is_run(fence: str) -> bool:
    words = fence.replace(",", " ").split()
    return all(word in _RUN_AS_RUST or word.startswith(("edition", "E0")) for word in words)


def _keyed(items: Iterable[Node]) -> dict[_Key, Node]:
    seen: Counter[str] = Counter()
    found = {}
    for item in items:
        name = f"{item.type} {nodes.path_of(item) if nodes.own_name(item) else ''}"
        seen[name] += 1
        found[name, seen[name]] = item
    return found


def _containers(tree: Tree) -> dict[_Key, Node]:
    """The file, and its modules and `impl` blocks that are not tests."""
    scopes = ("source_file", "mod_item", "impl_item", "trait_item")
    found = _keyed(node for node in _outline(tree) if node.type in scopes)
    return {key: node["body"] or node for key, node in found.items() if node["body"] or node is tree.root}


def _outline(tree: Tree) -> Iterator[Node]:
    return tree.root.walk(lambda node: node.type in ("block", "token_tree") or nodes.is_test_code(node))


def _span(tree: Tree, item: Node) -> tuple[int, int]:
    """With its attributes and doc comments, which would otherwise fall to the next item."""
    firsts = [item, *nodes.attributes(item), *_docs_of(tree, item).comments]
    return min(first.start for first in firsts), item.end


def _item_edits(mine: Tree, theirs: Tree) -> Iterator[Edit]:
    others = _containers(theirs)
    for key, body in _containers(mine).items():
        have = _keyed(filter(nodes.is_test_code, body.parts))
        wanted = _keyed(filter(nodes.is_test_code, others[key].parts if key in others else []))
        texts = {name: theirs.text.source[slice(*_span(theirs, item))] for name, item in wanted.items()}
        yield from ((*_span(mine, item), texts.get(name, "")) for name, item in have.items())
        end = body.end if body is mine.root else body.end - 1
        yield from ((end, end, f"\n{text}\n") for name, text in texts.items() if name not in have)


def _docs_of(tree: Tree, item: Node) -> _Docs:
    """The comments between the item and the one before it, or for a file its `//!`."""
    if item is tree.root:
        return _Docs(0, [c for c in tree.comments if c.parent is item and is_doc(c) and c.text[2] == "!"])
    first = [*nodes.attributes(item), item][0]
    siblings = item.parent.children
    place = bisect_left(siblings, first.start, key=lambda sibling: sibling.start)
    low, high = (
        bisect_left(tree.comments, offset, key=lambda comment: comment.start)
        for offset in (siblings[place - 1].end if place else 0, item.start)
    )
    return _Docs(first.start, [c for c in tree.comments[low:high] if is_doc(c) and c.text[2] != "!"])


def _documented(tree: Tree) -> dict[_Key, _Docs]:
    items = (
        node
        for node in _outline(tree)
        if node is tree.root or (node.parent.type.endswith(("_list", "source_file")) and nodes.own_name(node))
    )
    return {key: _docs_of(tree, item) for key, item in _keyed(items).items()}


def _doc_edits(mine: Tree, theirs: Tree) -> Iterator[Edit]:
    others = _documented(theirs)
    for key, docs in _documented(mine).items():
        wanted = others[key].comments if key in others else []
        if doc_tests(docs.comments) != doc_tests(wanted):
            indent = mine.text.source[mine.text.start_of(mine.text.line_at(docs.start)) : docs.start]
            text = "".join(f"{comment.text.rstrip()}\n{indent * indent.isspace()}" for comment in wanted)
            yield docs.start, docs.start, text
            yield from ((comment.start, comment.end, "") for comment in docs.comments)
