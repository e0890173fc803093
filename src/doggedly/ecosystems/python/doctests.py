"""Python's tests inside source files: the examples in docstrings."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile

from doggedly.ecosystems.common.text import Edit, edited
from doggedly.ecosystems.python import nodes
from doggedly.ecosystems.python.nodes import Module, Scope
from doggedly.ecosystems.python.syntax import parse_python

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
    return {nodes.last_name(node) for node in _nodes(found) if isinstance(node, ast.Call)}


def rebound_names(found: Iterable[str]) -> set[str]:
    """Those that the examples give to a function or class of their own choosing."""
    names: set[str] = set()
    for node in _nodes(found):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute):
            names.update(map(nodes.last_name, node.targets))
        elif isinstance(node, ast.ClassDef | nodes.Def | ast.alias):
            names.add((node.asname or "") if isinstance(node, ast.alias) else node.name)
    return names - {""}


def _nodes(found: Iterable[str]) -> Iterator[ast.AST]:
    return (node for example in found for node in ast.walk(parse_python(split(example)[0]) or ast.Pass()))


def transplanted(mine: Module, theirs: Module) -> str:
    return edited(mine.text.source, _edits(mine, theirs))


def _scopes(module: Module) -> dict[tuple[str, int], Scope]:
    seen: Counter[str] = Counter()
    found: dict[tuple[str, int], Scope] = {}
    for node in nodes.walk(module.tree, lambda node: isinstance(node, ast.expr)):
        if isinstance(node, Scope):
            name = "" if isinstance(node, ast.Module) else module.name_of(node)
            seen[name] += 1
            found[name, seen[name]] = node
    return found


def _examples_of(scope: Scope | None) -> list[str]:
    return examples(ast.get_docstring(scope, clean=False) or "") if scope else []


def _edits(mine: Module, theirs: Module) -> Iterator[Edit]:
    others = _scopes(theirs)
    for key, scope in _scopes(mine).items():
        other = others.get(key)
        if _examples_of(scope) == _examples_of(other):
            continue
        text = theirs.code(other.body[0]) if other and _examples_of(other) else '""'
        if ast.get_docstring(scope) is not None:
            yield mine.start(scope.body[0]), mine.end(scope.body[0]), text
        elif isinstance(scope, ast.Module):
            yield 0, 0, f"{text}\n"
        else:
            yield _inserted(mine, scope.body[0], text)


def _inserted(module: Module, first: ast.stmt, docstring: str) -> Edit:
    line = nodes.first_line(first) if isinstance(first, ast.ClassDef | nodes.Def) else first.lineno
    indent = module.text.source[module.text.start_of(first.lineno) : module.start(first)]
    if not indent.isspace():  # the body is on the line of the `def`
        return module.start(first), module.start(first), f"{docstring}; "
    return module.text.start_of(line), module.text.start_of(line), f"{indent}{docstring}\n"
