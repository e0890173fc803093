"""Python's tests inside source files: the examples in docstrings."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile

from doggedly.ecosystems.common.tree import NOTHING, Edit, Node, Tree, edited
from doggedly.ecosystems.python import nodes
from doggedly.ecosystems.python.nodes import CLASS, FUNCTION
from doggedly.ecosystems.python.parser import parse

_ENDS_EXAMPLE = ("```", '"""', "'''")


def examples(text: str) -> list[str]:
    """Each `>>>` with its expected output, in a docstring, a whole file or a page of documentation."""
    found: list[list[str]] = []
    inside = False
    for line in map(str.strip, text.split("\n")):
        if line.startswith(">>>"):
            found.append([])
        inside = line.startswith(">>>") or (inside and bool(line) and not line.startswith(_ENDS_EXAMPLE))
        if inside:
            found[-1].append(line)
    return ["\n".join(lines) for lines in found]


def split(example: str) -> tuple[str, str]:
    """Its code and its expected output."""
    lines = example.split("\n")
    code = list(takewhile(lambda line: line.startswith((">>>", "...")), lines))
    return "\n".join(line[4:] for line in code), "\n".join(lines[len(code) :])


def called_names(found: Iterable[str]) -> set[str]:
    return {nodes.last_name(node) for node in _nodes(found) if node.type == "call"}


def rebound_names(found: Iterable[str]) -> set[str]:
    """Return the names that the examples give to a function or class of their own choosing."""
    names: set[str] = set()
    for node in _nodes(found):
        names.update(alias.asname for alias in nodes.aliases(node))
        if node.type == "assignment" and node["right"].type in ("lambda", "identifier", "attribute"):
            names.update(map(nodes.last_name, nodes.targets(node)))
        elif node.type in (CLASS, FUNCTION):
            names.add(node["name"].text)
    return names - {""}


def _nodes(found: Iterable[str]) -> Iterator[Node]:
    return (node for example in found for node in parse(split(example)[0]).root.walk())


def transplanted(mine: Tree, theirs: Tree) -> str:
    return edited(mine.text.source, _edits(mine, theirs))


def _first_statements(root: Node) -> dict[tuple[str, int], Node]:
    """Return the first statement of the module and of each class and function, by name and occurrence."""
    seen: Counter[str] = Counter()
    found = {("", 1): root.first}
    for node in root.find(CLASS, FUNCTION):
        seen[name := nodes.full_name(node)] += 1
        found[name, seen[name]] = node["body"].first
    return found


def _examples_in(first: Node) -> list[str]:
    return examples(nodes.texts(first.first)[0]) if nodes.is_docstring(first) else []


def _edits(mine: Tree, theirs: Tree) -> Iterator[Edit]:
    others = _first_statements(theirs.root)
    for key, first in _first_statements(mine.root).items():
        other = others.get(key, NOTHING)
        if _examples_in(first) == _examples_in(other):
            continue
        text = other.text if _examples_in(other) else '""'
        if nodes.is_docstring(first):
            yield first.start, first.end, text
        elif not key[0]:
            yield 0, 0, f"{text}\n"
        else:
            start = min(first.start, first.children[0].start)  # decorators come before the start
            indent = mine.text.source[mine.text.start_of(mine.text.line_at(start)) : start]
            yield start, start, f"{text}\n{indent}" if indent.isspace() else f"{text}; "
