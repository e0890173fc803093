"""The code that `cfg` keeps out of a build. LLVM would count such a statement with those around it."""

import posixpath
import re
from collections.abc import Collection

from doggedly.ecosystems.common.runner import Job, read_text
from doggedly.ecosystems.common.tree import Node
from doggedly.ecosystems.rust.language import Rust

# Any other name may be set by a profile, a flag or a build script.
_KNOWN = re.compile(r"unix|windows|target_(?!feature)\w+=.*|feature=.*")
_HOLDS_ITS_ATTRIBUTES = ("match_arm", "field_initializer", "shorthand_field_initializer")
_MAX_NESTING = 20


def left_out(job: Job, file: str, options: Collection[str]) -> set[int]:
    """Find the lines that are surely not built. `options` are written as by `rustc --print cfg`."""
    root = _root(job, file)
    if _is_undeclared(job, file, options):
        return set(range(1, root.last_line + 1))
    return _lines(root, options)


def _root(job: Job, file: str) -> Node:
    return Rust().root(read_text(job.tree, file) or "")


def _is_undeclared(job: Job, file: str, options: Collection[str]) -> bool:
    """Whether each `mod` that names the file is left out."""
    folder, name = posixpath.split(file.removesuffix(".rs").removesuffix("/mod"))
    parents = [f"{folder}.rs", *(posixpath.join(folder, f"{top}.rs") for top in ("mod", "lib", "main"))]
    declared = [
        node.line not in left_out(job, parent, options)
        for parent in parents
        if parent != file and parent in job.files and name not in ("lib", "main")
        for node in _root(job, parent).find("mod_item")
        if node["name"].text == name
    ]
    return bool(declared) and not any(declared)


def _lines(root: Node, options: Collection[str]) -> set[int]:
    lines: set[int] = set()
    for item in root.find("attribute_item", "inner_attribute_item"):
        if item.first.first.text == "cfg" and _values(item.first["arguments"], options, 0) == [False]:
            owner, start = item.parent, item.parent.line
            if item.type == "attribute_item" and owner.type not in _HOLDS_ITS_ATTRIBUTES:
                after = (part for part in owner.parts if part.start > item.start and part.type != item.type)
                owner, start = next(after, item), item.line
            lines.update(range(start, owner.last_line + 1))
    return lines


def _values(group: Node, options: Collection[str], depth: int) -> list[bool | None]:
    """Evaluate each condition between a pair of parentheses. None is unknown."""
    conditions: list[list[Node]] = [[]]
    for token in group.children[1:-1]:
        if token.type == ",":
            conditions.append([])
        else:
            conditions[-1].append(token)
    return [_value(tokens, options, depth) for tokens in conditions if tokens]


def _value(tokens: list[Node], options: Collection[str], depth: int) -> bool | None:
    if tokens[-1].type != "token_tree":
        option = "".join(token.text for token in tokens)
        return option in options if _KNOWN.fullmatch(option) else None
    values = _values(tokens[-1], options, depth + 1) if depth < _MAX_NESTING else [None]
    match tokens[0].text:
        case "all":
            return False if False in values else None if None in values else True
        case "any":
            return True if True in values else None if None in values else False
        case "not" if None not in values:
            return not any(values)
    return None
