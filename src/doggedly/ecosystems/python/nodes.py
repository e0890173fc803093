"""Small questions about Python's syntax trees. Nothing here recurses."""

import ast
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

from doggedly.ecosystems.common.text import Text
from doggedly.ecosystems.python.syntax import dotted, parse_python

Def = ast.FunctionDef | ast.AsyncFunctionDef
Scope = ast.Module | ast.ClassDef | Def
Located = ast.expr | ast.stmt

_TYPE_MAKERS = {"TypeVar", "ParamSpec", "TypeVarTuple", "NewType"}


class Module:
    """A parsed file. Its tree is shared, and must not be changed. A broken one has no statements."""

    def __init__(self, source: str) -> None:
        # To Python a lone carriage return ends a line, and to git it does not.
        tree = parse_python(source.replace("\r", " "))
        self.broken = tree is None
        self.tree = tree or ast.Module([], [])
        self.text = Text(source)
        self._lines = source.split("\n")

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while above := self._parents.get(node):
            yield (node := above)

    def start(self, node: Located) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: Located) -> int:
        return self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def code(self, node: Located) -> str:
        return self.text.source[self.start(node) : self.end(node)]

    def name_of(self, node: ast.ClassDef | Def) -> str:
        owners = [above.name for above in self.ancestors(node) if isinstance(above, ast.ClassDef | Def)]
        return ".".join([*reversed(owners), node.name])

    def _offset(self, line: int, column: int) -> int:
        """`ast` counts columns in bytes."""
        row = self._lines[line - 1]
        return self.text.start_of(line) + (column if row.isascii() else len(row.encode()[:column].decode()))


@lru_cache(maxsize=4)
def parse(source: str) -> Module:
    return Module(source)


def walk(top: ast.AST, skip: Callable[[ast.AST], bool]) -> Iterator[ast.AST]:
    """Parents before children, without the branches that `skip` picks."""
    waiting = [top]
    while waiting:
        node = waiting.pop()
        if node is top or not skip(node):
            yield node
            waiting += reversed(list(ast.iter_child_nodes(node)))


def last_name(node: ast.AST) -> str:
    return dotted(node).rpartition(".")[2]


def first_line(node: ast.ClassDef | Def) -> int:
    return min(part.lineno for part in (node, *node.decorator_list))


def targets(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Assign):
        return node.targets
    return [node.target] if isinstance(node, ast.AnnAssign | ast.AugAssign) else []


def is_documentation(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and dotted(getattr(node.test, "left", node.test)) == "__name__"


def code_of(function: Def) -> list[ast.stmt]:
    return [statement for statement in function.body if not is_documentation(statement)]


def is_placeholder(statement: ast.stmt) -> bool:
    """`pass`, `...` or `raise NotImplementedError`."""
    if isinstance(statement, ast.Raise):
        return statement.exc is not None and last_name(statement.exc) == "NotImplementedError"
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )


def is_declaration(module: Module, function: Def) -> bool:
    """An overload, or an empty method that is abstract or belongs to a protocol."""
    marks = {last_name(decorator) for decorator in function.decorator_list}
    owner = module.parent(function)
    bases = owner.bases if isinstance(owner, ast.ClassDef) else []
    in_protocol = any(
        last_name(getattr(base, "value", base) if isinstance(base, ast.Subscript) else base) == "Protocol"
        for base in bases
    )
    abstract = in_protocol or any(mark.startswith("abstract") for mark in marks)
    return "overload" in marks or (abstract and all(map(is_placeholder, code_of(function))))


def is_inert(module: Module, node: ast.AST) -> bool:
    """Whether it is documentation, an import or a type: nothing that decides what the program does."""
    above = module.parent(node)
    if node is getattr(above, "annotation", None) or node is getattr(above, "returns", None):
        return True
    if isinstance(node, ast.If):
        return last_name(node.test) == "TYPE_CHECKING" and not node.orelse
    if isinstance(node, Def):
        return is_declaration(module, node)
    if isinstance(node, ast.AnnAssign) and (node.value is None or last_name(node.annotation) == "TypeAlias"):
        return True
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
        return dotted(targets(node)[0]) == "__all__" or last_name(node.value) in _TYPE_MAKERS
    newer_syntax = type(node).__name__ in ("TypeAlias", *_TYPE_MAKERS)
    return newer_syntax or isinstance(node, ast.Import | ast.ImportFrom) or is_documentation(node)
