"""Python's modules and their names."""

import ast
import posixpath
from collections.abc import Iterator

from doggedly.ecosystems.common.modules import (
    UNKNOWN,
    Access,
    Definition,
    Import,
    Kind,
    Modules,
    Outline,
    Snapshot,
    folders_above,
)
from doggedly.ecosystems.python import nodes
from doggedly.ecosystems.python.nodes import Def, Module, last_name
from doggedly.ecosystems.python.syntax import dotted

_PLAIN_BASES = {
    "object",
    "Generic",
    "Protocol",
    "ABC",
    "Exception",
    "Enum",
    "IntEnum",
    "StrEnum",
    "NamedTuple",
}
_SCRIPTS = {"setup.py", "conftest.py", "noxfile.py", "manage.py", "tasks.py", "fabfile.py", "conf.py"}


class PythonModules(Modules):
    def outline(self, path: str, source: str) -> Outline:
        return _Reader(path, nodes.parse(source)).outline()

    async def resolve(self, files: Snapshot, importer: str, module: str) -> str | None:
        dots = len(module) - len(module.lstrip("."))
        stem = module[dots:].replace(".", "/")
        if dots:
            return await files.first(_files(folders_above(importer)[dots - 1 : dots], stem))
        # The search path is not known. It is likely to be above the importer, or above a file that changed.
        top = f"/{stem.partition('/')[0]}"
        roots = [
            posixpath.join(above, sub) for above in folders_above(importer) for sub in ("", "src", "lib")
        ]
        roots += [f"/{path}".partition(top)[0][1:] for path in files.changed if top in f"/{path}"]
        for found in await files.existing(_files(list(dict.fromkeys(roots)), stem)):
            if not await files.first([f"{found[: found.rindex(stem)]}__init__.py"]):
                return found
        return None

    async def successor(self, files: Snapshot, path: str) -> str | None:
        stem = path.removesuffix(".py").removesuffix("/__init__")
        moved = stem.removeprefix("src/") if stem.startswith("src/") else f"src/{stem}"
        return await files.first([path, *_files([""], stem), *_files([""], moved)])

    async def is_entry(self, files: Snapshot, path: str) -> bool:
        parts = path.removesuffix("__init__.py").split("/")
        if any(part.startswith("_") or part == "migrations" for part in parts) or path in _SCRIPTS:
            return False
        if len(parts) == 1 or await files.first([f"{posixpath.dirname(path)}/__init__.py"]):
            return True
        return not any(map(nodes.is_main_guard, nodes.parse(await files.text(path)).tree.body))

    async def submodule(self, files: Snapshot, path: str, name: str) -> str | None:
        return await self.resolve(files, path, f".{name}") if path.endswith("__init__.py") else None


def _files(roots: list[str], stem: str) -> list[str]:
    stems = [posixpath.join(root, stem) for root in roots]
    packages = [posixpath.join(name, "__init__.py") for name in stems]
    return [path for pair in zip(packages, stems, strict=True) for path in (pair[0], f"{pair[1]}.py")]


class _Reader:
    def __init__(self, path: str, module: Module) -> None:
        self._path = path
        self._module = module
        self._found = Outline(dynamic=module.broken)
        lists = [node for node in module.tree.body if "__all__" in map(dotted, nodes.targets(node))]
        self._listed = {
            part.value for node in lists for part in ast.walk(node) if isinstance(part, ast.Constant)
        }

    def outline(self) -> Outline:
        for node in _statements(self._module.tree):
            self._define(node)
        calls = {dotted(node) for node in ast.walk(self._module.tree) if isinstance(node, ast.Call)}
        self._found.dynamic |= "__getattr__" in self._found.definitions or "globals" in calls
        self._found.imports = list(self._imports())
        return self._found

    def _access(self, name: str, meant: bool = True) -> Access:
        public = name in self._listed if self._listed else meant and not name.startswith("_")
        return "public" if public else "internal"

    def _define(self, node: ast.AST) -> None:
        add = self._found.add
        if isinstance(node, Def):
            add(Definition(node.name, "function", node.lineno, self._access(node.name)))
        elif isinstance(node, ast.ClassDef):
            self._define_class(node)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                self._define_import(node, alias)
        elif type(node).__name__ == "TypeAlias":
            add(
                Definition(
                    dotted(getattr(node, "name", node)), "type", getattr(node, "lineno", 1), "internal"
                )
            )
        for name in _bound(node):
            constant = name.id.isupper() and not nodes.is_inert(self._module, node)
            kind: Kind = "constant" if constant else "variable"
            add(Definition(name.id, kind, name.lineno, self._access(name.id, constant and len(name.id) > 1)))

    def _define_import(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> None:
        name = alias.asname or alias.name.partition(".")[0]
        if isinstance(node, ast.Import):
            self._found.add(Definition(name, "module", alias.lineno, self._access(name, meant=False)))
            return
        origin = Import(_source(node), alias.name, alias.lineno)
        own = bool(node.level) or origin.module.partition(".")[0] in self._path.split("/")
        typing_only = last_name(getattr(self._module.parent(node), "test", node)) == "TYPE_CHECKING"
        meant = alias.asname == alias.name or (own and self._path.endswith("__init__.py") and not typing_only)
        if name == "*":
            self._found.wildcards.append((origin, "public" if meant else "internal"))
        else:
            self._found.add(Definition(name, "name", alias.lineno, self._access(name, meant), origin))

    def _define_class(self, node: ast.ClassDef) -> None:
        named = [base.value if isinstance(base, ast.Subscript) else base for base in node.bases]
        bases = [getattr(base, "id", UNKNOWN) for base in named if last_name(base) not in _PLAIN_BASES]
        members = list(_members(node))
        bases += [UNKNOWN for name, _, _ in members if name == "__getattr__"]
        self._found.add(
            Definition(node.name, "class", node.lineno, self._access(node.name), None, tuple(bases))
        )
        for name, kind, line in members:
            access: Access = "internal" if name.startswith("_") or kind == "field" else "public"
            self._found.add(Definition(f"{node.name}.{name}", kind, line, access))

    def _imports(self) -> Iterator[Import]:
        """With `module.name`, which is an import put off. Those whose failure is expected are left out."""
        modules: dict[str, str] = {}
        for node in nodes.walk(self._module.tree, self._may_fail):
            if isinstance(node, ast.Import):
                modules |= {alias.asname or alias.name: alias.name for alias in node.names}
                yield from (Import(alias.name, "", alias.lineno) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (
                    Import(_source(node), alias.name.strip("*"), alias.lineno) for alias in node.names
                )
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                module = modules.get(dotted(node.value))
                if module and not isinstance(node.value, ast.Call):
                    yield Import(module, node.attr, node.lineno)

    def _may_fail(self, node: ast.AST) -> bool:
        above = self._module.parent(node)
        if isinstance(above, ast.Try) and node in above.body:
            caught = [handler.type for handler in above.handlers if handler.type]
        else:
            caught = [item.context_expr for item in node.items] if isinstance(node, ast.With) else []
        names = {dotted(part) for expression in caught for part in ast.walk(expression)}
        return not names.isdisjoint(("ImportError", "ModuleNotFoundError", "AttributeError"))


def _source(node: ast.ImportFrom) -> str:
    return "." * node.level + (node.module or "")


def _statements(scope: ast.Module | ast.ClassDef) -> Iterator[ast.AST]:
    """Those of this scope, also under `if` and `try`."""
    waiting: list[ast.AST] = list(reversed(scope.body))
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, Def | ast.ClassDef) and not nodes.is_main_guard(node):
            waiting += reversed(
                [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr)]
            )


def _bound(node: ast.AST) -> list[ast.Name]:
    parts = (part for target in nodes.targets(node) for part in ast.walk(target))
    return [part for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]


def _members(owner: ast.ClassDef) -> Iterator[tuple[str, Kind, int]]:
    for node in _statements(owner):
        if isinstance(node, Def | ast.ClassDef):
            yield node.name, "method" if isinstance(node, Def) else "class", node.lineno
        yield from (
            (name.id, "constant" if name.id.isupper() else "field", name.lineno) for name in _bound(node)
        )
    for node in ast.walk(owner):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr, "field", node.lineno
