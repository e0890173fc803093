"""One Python function at a time: which may hold a bug, how it is shown, and putting a new version back."""

import ast
import re
import textwrap
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from doggedly.editing import fragments
from doggedly.languages.syntax import parse_python, unbound
from doggedly.loops.fix.small_model import completion

_Node = ast.FunctionDef | ast.AsyncFunctionDef
_NAMED = re.compile(r"""(?<!['"\w])(?:test_)?(\w+)""")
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
        return _with_imports(source, tree)


def _with_imports(source: str, reply: ast.Module) -> str:
    """With the imports that the reply needs."""
    missing = unbound(source)
    given = [
        ast.unparse(node)
        for node in reply.body
        if isinstance(node, ast.Import | ast.ImportFrom)
        and any((alias.asname or alias.name).partition(".")[0] in missing for alias in node.names)
    ]
    source = fragments.with_imports(source, given)
    return fragments.with_imports(source, completion.imports_for(unbound(source), source))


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
