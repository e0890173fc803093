"""One Python function at a time: which may hold a bug, how it is shown, and putting a new version back."""

import ast
import re
import textwrap
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from doggedly.editing import fragments
from doggedly.languages.syntax import parse_python, unbound
from doggedly.loops.fix.small_model import completion

_Node = ast.FunctionDef | ast.AsyncFunctionDef
_NAMED = re.compile(r"""(?<!['"\w])(?:test_)?(\w+)""")
_UNKNOWN = re.compile(r"(?:name|no attribute|keyword argument) '(\w+)'(?!.*Did you mean)")
_FRAME = re.compile(r"^(\S+\.py):(\d+) in ", re.MULTILINE)


@dataclass(frozen=True)
class Function:
    path: str
    owner: str
    """Its class, or ""."""
    node: _Node
    source: str
    """The whole file."""

    @property
    def shown(self) -> str:
        """Without its docstring, which a model would spend its time copying."""
        return _excerpt(self.source.split("\n"), self.node, _docstring_rows(self.node))

    def raised_at(self, failure: str) -> ast.stmt | None:
        """The simple statement in this function that is last in the failure's trace."""
        lines = [int(line) for path, line in _FRAME.findall(failure) if path == self.path][-1:]
        inside = [
            node
            for node in ast.walk(self.node)
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Expr)
            and any(node.lineno <= line <= _end(node) for line in lines)
        ]
        return inside[0] if inside else None

    def without(self, statement: ast.stmt) -> str:
        """As it is shown, with a gap for the statement."""
        lines, node = self.source.split("\n"), self.node
        lines[statement.lineno - 1] = lines[statement.lineno - 1][: statement.col_offset] + "<missing line>"
        hidden = {*_docstring_rows(node), *range(statement.lineno, _end(statement))}
        return _excerpt(lines, node, hidden)

    def with_statement(self, statement: ast.stmt, code: str) -> str | None:
        """The file with `code` in the statement's place, or None if `code` is not one statement."""
        code = textwrap.dedent(code).strip()
        tree, lines = parse_python(code), self.source.split("\n")
        margin = lines[statement.lineno - 1][: statement.col_offset]
        if (
            not tree
            or len(tree.body) != 1
            or isinstance(tree.body[0], _Node | ast.ClassDef)
            or margin.strip()
        ):
            return None
        lines[statement.lineno - 1 : _end(statement)] = _moved(code.split("\n"), 0, margin)
        return _mended("\n".join(lines), tree)

    def replaced(self, code: str) -> str | None:
        """The file with the function of this name in `code` in its place, or None if there is none."""
        code = textwrap.dedent(code)
        tree = parse_python(code)
        versions = [node for _, node in _defined(tree) if node.name == self.node.name] if tree else []
        if not tree or not versions:
            return None
        new, old, lines = versions[-1], self.node, self.source.split("\n")
        margin = lines[old.lineno - 1][: old.col_offset]
        written = _moved(code.split("\n")[new.lineno - 1 : _end(new)], new.col_offset, margin)
        if (rows := _docstring_rows(old)) and not _docstring_rows(new) and new.body[0].lineno > new.lineno:
            start = new.body[0].lineno - new.lineno
            while not written[start - 1].strip() or written[start - 1].lstrip().startswith("#"):
                start -= 1
            written[start:start] = lines[rows.start : rows.stop]
        source = "\n".join([*lines[: old.lineno - 1], *written, *lines[_end(old) :]])
        return _mended(source, tree)


def _mended(source: str, reply: ast.Module) -> str:
    """With the imports that the reply needs, and its misspelt names put right."""
    missing = unbound(source)
    given = [
        ast.unparse(node)
        for node in reply.body
        if isinstance(node, ast.Import | ast.ImportFrom)
        and any((alias.asname or alias.name).partition(".")[0] in missing for alias in node.names)
    ]
    source = fragments.with_imports(source, given)
    source = fragments.with_imports(source, completion.imports_for(unbound(source), source))
    return completion.respelt(source, {node.id for node in ast.walk(reply) if isinstance(node, ast.Name)})


def error_in(failure: str, source: str) -> str:
    """Its first line, with the nearest name in the file if it is about one that does not exist."""
    error = failure.partition("\n")[0]
    if unknown := _UNKNOWN.search(error):
        names = sorted(set(re.findall(r"[A-Za-z_]\w*", source)) - {unknown[1]})
        return error + "".join(
            f". Did you mean: '{name}'?" for name in get_close_matches(unknown[1], names, 1, 0.75)
        )
    return error


def suspects(files: Mapping[str, str], failure: str, clues: str) -> list[Function]:
    """The functions that a failure points to, the likeliest first. `clues` are the task and the tests."""
    found = [
        Function(path, owner, node, source)
        for path, source in files.items()
        for owner, node in _defined(parse_python(source))
    ]
    frames = [(path, int(line)) for path, line in _FRAME.findall(failure) if path in files]
    in_failure, in_clues = (set(_NAMED.findall(text)) for text in (failure, clues))

    def direct(function: Function) -> float:
        node = function.node
        inside = [path == function.path and node.lineno <= line <= _end(node) for path, line in frames]
        raised = any(inside[-1:])
        named = function.owner if node.name.startswith("__") and function.owner else node.name
        return 6 * raised + 2 * any(inside) + 2 * (named in in_failure) + (named in in_clues)

    scores = [direct(function) for function in found]
    uses = [set(re.findall(r"\w+", function.shown.partition("\n")[2])) for function in found]

    def score(index: int) -> float:
        function = found[index]
        callers = [
            scores[other] for other, used in enumerate(uses) if other != index and function.node.name in used
        ]
        return max(scores[index], min(max(callers, default=0), 3) / 2) + 4 * (function.path in clues)

    ranked = sorted(range(len(found)), key=lambda index: -score(index))
    return [found[index] for index in ranked if score(index)]


def source_of(source: str, name: str) -> str:
    """The first function of that name, as it is shown."""
    matching = (each for each in _defined(parse_python(source)) if each[1].name == name)
    return next((Function("", owner, node, source).shown for owner, node in matching), "")


def _defined(tree: ast.Module | None) -> Iterator[tuple[str, _Node]]:
    """Functions and methods that do something."""
    for top in tree.body if tree else ():
        owner, nodes = (top.name, top.body) if isinstance(top, ast.ClassDef) else ("", [top])
        for node in nodes:
            if isinstance(node, _Node) and not all(map(_idle, node.body)):
                yield owner, node


def _idle(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _end(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def _docstring_rows(node: _Node) -> range:
    first = node.body[0]
    alone = ast.get_docstring(node) is not None and node.lineno < first.lineno
    return range(first.lineno - 1, _end(first)) if alone else range(0)


def _excerpt(lines: list[str], node: _Node, hidden: Container[int]) -> str:
    kept = [lines[row] for row in range(node.lineno - 1, _end(node)) if row not in hidden]
    return "\n".join(_moved(kept, node.col_offset, ""))


def _moved(lines: list[str], indent: int, margin: str) -> list[str]:
    """A line left of the function is inside a string, and stays where it is."""
    return [margin + line[indent:] if line.strip() and not line[:indent].strip() else line for line in lines]
