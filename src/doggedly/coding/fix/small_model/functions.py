"""One Python function at a time: how it is shown, and putting a new version back."""

import ast
import textwrap
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass

from doggedly.coding.editing import whole_files
from doggedly.coding.fix.small_model import completion
from doggedly.coding.python_syntax import parse_python, unbound

_Def = ast.FunctionDef | ast.AsyncFunctionDef
_Node = _Def | ast.Assign | ast.AnnAssign
_MAX_PURPOSE = 200


@dataclass(frozen=True)
class Function:
    """Or a constant: an assignment to one name in a module or a class, which is mended in the same way."""

    path: str
    owner: str
    """Its class, or ""."""
    node: _Node
    source: str
    """The whole file."""

    @property
    def name(self) -> str:
        return _name(self.node)

    @property
    def is_constant(self) -> bool:
        return not isinstance(self.node, _Def)

    @property
    def body(self) -> list[ast.stmt]:
        return self.node.body if isinstance(self.node, _Def) else [self.node]

    @property
    def body_lines(self) -> range:
        return range(self.body[0].lineno, end(self.node) + 1)

    @property
    def purpose(self) -> str:
        """The first paragraph of its docstring, if that is short."""
        docstring = ast.get_docstring(self.node) if isinstance(self.node, _Def) else None
        first = " ".join((docstring or "").partition("\n\n")[0].split())
        return first if len(first) <= _MAX_PURPOSE else ""

    @property
    def shown(self) -> str:
        """Without its docstring, which a model would spend its time copying."""
        return self.without(())

    def without(self, rows: Collection[int]) -> str:
        """As it is shown, less these rows of the file, which count from 0."""
        return _excerpt(self.source.split("\n"), self.node, {*rows, *_docstring_rows(self.node)})

    def holds(self, path: str, line: int) -> bool:
        return path == self.path and self.node.lineno <= line <= end(self.node)

    def replaced(self, code: str) -> str | None:
        """The file with the definition of this name in `code` in its place, or None if there is none."""
        code = textwrap.dedent(code)
        tree = parse_python(code)
        versions = [
            each
            for each in defined_in({"": code})
            if (each.name, each.is_constant) == (self.name, self.is_constant)
        ]
        if not tree or not versions:
            return None
        new, old, lines = versions[-1].node, self.node, self.source.split("\n")
        margin = lines[old.lineno - 1][: old.col_offset]
        written = _moved(code.split("\n")[new.lineno - 1 : end(new)], new.col_offset, margin)
        start = versions[-1].body[0].lineno - new.lineno
        if (rows := _docstring_rows(old)) and not _docstring_rows(new) and start > 0:
            while not written[start - 1].strip() or written[start - 1].lstrip().startswith("#"):
                start -= 1
            written[start:start] = lines[rows.start : rows.stop]
        source = "\n".join([*lines[: old.lineno - 1], *written, *lines[end(old) :]])
        return _with_imports(source, tree)

    def with_imports_of(self, code: str) -> str | None:
        """The file with what it lacks of `code`, if that holds imports and nothing else."""
        tree = parse_python(textwrap.dedent(code))
        if tree and tree.body and all(isinstance(node, ast.Import | ast.ImportFrom) for node in tree.body):
            return _with_imports(self.source, tree)
        return None


def _with_imports(source: str, reply: ast.Module) -> str:
    """With the imports that the reply needs."""
    missing = unbound(source)
    given = [
        ast.unparse(node)
        for node in reply.body
        if isinstance(node, ast.Import | ast.ImportFrom)
        and any((alias.asname or alias.name).partition(".")[0] in missing for alias in node.names)
    ]
    source = whole_files.with_imports(source, given)
    return whole_files.with_imports(source, completion.imports_for(unbound(source), source))


def defined_in(files: Mapping[str, str]) -> list[Function]:
    """Functions and methods that do something, and constants."""
    found = []
    for path, source in files.items():
        lines = source.split("\n")
        for owner, node in _defined(parse_python(source) or ast.Pass(), ""):
            # Whole lines are replaced, so a statement that shares one is left out.
            if isinstance(node, _Def) or _stands_alone(node, lines):
                found.append(Function(path, owner, node, source))
    return found


def _stands_alone(node: ast.stmt, lines: list[str]) -> bool:
    before = "".join(lines[node.lineno - 1 : node.lineno])[: node.col_offset]
    after = "".join(lines[end(node) - 1 : end(node)]).encode(errors="replace")[node.end_col_offset :]
    return not before.strip() and not after.lstrip().startswith(b";")


def _defined(parent: ast.AST, owner: str) -> Iterator[tuple[str, _Node]]:
    """Also under an `if` or a `try`. A function within a function is a part of that one."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Def):
            if not all(map(_idle, node.body)):
                yield owner, node
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            if node.value and _name(node).isidentifier():
                yield owner, node
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _defined(node, node.name if isinstance(node, ast.ClassDef) else owner)


def _name(node: _Node) -> str:
    if isinstance(node, _Def):
        return node.name
    return " = ".join(map(ast.unparse, node.targets if isinstance(node, ast.Assign) else [node.target]))


def _idle(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def end(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def _docstring_rows(node: _Node) -> range:
    if not isinstance(node, _Def):
        return range(0)
    first = node.body[0]
    alone = ast.get_docstring(node) is not None and node.lineno < first.lineno
    return range(first.lineno - 1, end(first)) if alone else range(0)


def _excerpt(lines: list[str], node: _Node, hidden: Container[int]) -> str:
    kept = [lines[row] for row in range(node.lineno - 1, end(node)) if row not in hidden]
    return "\n".join(_moved(kept, node.col_offset, ""))


def _moved(lines: list[str], indent: int, margin: str) -> list[str]:
    """A line left of the function is inside a string, and stays where it is."""
    return [margin + line[indent:] if line.strip() and not line[:indent].strip() else line for line in lines]
