"""Python's modules and their names."""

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
from doggedly.ecosystems.common.tree import NOTHING, Node, dotted
from doggedly.ecosystems.python import nodes
from doggedly.ecosystems.python.nodes import CLASS, FUNCTION, last_name
from doggedly.ecosystems.python.parser import parse

_PLAIN_BASES = {
    *("object", "Generic", "Protocol", "ABC", "Exception", "Enum", "IntEnum", "StrEnum", "NamedTuple"),
}
_SCRIPTS = {"setup.py", "conftest.py", "noxfile.py", "manage.py", "tasks.py", "fabfile.py", "conf.py"}


class PythonModules(Modules):
    def outline(self, path: str, source: str) -> Outline:
        tree = parse(source)
        return _Reader(path, NOTHING if tree.broken else tree.root).outline()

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
        return not any(map(nodes.is_main_guard, parse(await files.text(path)).root.parts))

    async def submodule(self, files: Snapshot, path: str, name: str) -> str | None:
        return await self.resolve(files, path, f".{name}") if path.endswith("__init__.py") else None


def _files(roots: list[str], stem: str) -> list[str]:
    stems = [posixpath.join(root, stem) for root in roots]
    packages = [posixpath.join(name, "__init__.py") for name in stems]
    return [path for pair in zip(packages, stems, strict=True) for path in (pair[0], f"{pair[1]}.py")]


class _Reader:
    def __init__(self, path: str, root: Node) -> None:
        self._path = path
        self._root = root
        self._found = Outline(dynamic=not root)
        lists = [node for node in root.parts if "__all__" in map(dotted, nodes.targets(node))]
        self._listed = {nodes.constant(part) for node in lists for part in node.find(*nodes.CONSTANTS)}

    def outline(self) -> Outline:
        for node in _statements(self._root):
            self._define(node)
        makes_names = any(call.first.text == "globals" for call in self._root.find("call"))
        self._found.dynamic |= makes_names or "__getattr__" in self._found.definitions
        self._found.imports = list(self._imports())
        return self._found

    def _access(self, name: str, meant: bool = True) -> Access:
        public = name in self._listed if self._listed else meant and not name.startswith("_")
        return "public" if public else "internal"

    def _define(self, node: Node) -> None:
        add = self._found.add
        if node.type == FUNCTION:
            add(Definition(node["name"].text, "function", node.line, self._access(node["name"].text)))
        elif node.type == CLASS:
            self._define_class(node)
        elif node.type == "type_alias_statement":
            add(Definition((node["left"].first or node["left"]).text, "type", node.line, "internal"))
        for alias in nodes.aliases(node):
            self._define_import(node, alias)
        for name, line in _bound(node):
            constant = name.isupper() and not nodes.is_inert(node)
            kind: Kind = "constant" if constant else "variable"
            add(Definition(name, kind, line, self._access(name, constant and len(name) > 1)))

    def _define_import(self, node: Node, alias: nodes.Alias) -> None:
        name = alias.asname or alias.name.partition(".")[0]
        if node.type == "import_statement":
            self._found.add(Definition(name, "module", alias.line, self._access(name, meant=False)))
            return
        origin = Import(nodes.origin(node), alias.name, alias.line)
        own = origin.module.partition(".")[0] in ("", *self._path.split("/"))
        typing_only = last_name(node.parent.parent["condition"]) == "TYPE_CHECKING"
        meant = alias.asname == alias.name or (own and self._path.endswith("__init__.py") and not typing_only)
        if name == "*":
            self._found.wildcards.append((origin, "public" if meant else "internal"))
        else:
            self._found.add(Definition(name, "name", alias.line, self._access(name, meant), origin))

    def _define_class(self, node: Node) -> None:
        owner, members = node["name"].text, list(_members(node))
        named = [base for base in nodes.bases(node) if last_name(base) not in _PLAIN_BASES]
        bases = [base.text if base.type == "identifier" else UNKNOWN for base in named]
        bases += [UNKNOWN for name, _, _ in members if name == "__getattr__"]
        self._found.add(Definition(owner, "class", node.line, self._access(owner), None, tuple(bases)))
        for name, kind, line in members:
            access: Access = "internal" if name.startswith("_") or kind == "field" else "public"
            self._found.add(Definition(f"{owner}.{name}", kind, line, access))

    def _imports(self) -> Iterator[Import]:
        """With `module.name`, which is an import put off. Those whose failure is expected are left out."""
        modules: dict[str, str] = {}
        for node in self._root.walk(_may_fail):
            if node.type == "import_statement":
                modules |= {alias.asname or alias.name: alias.name for alias in nodes.aliases(node)}
                yield from (Import(name, "", line) for name, _, line in nodes.aliases(node))
            elif node.type == "import_from_statement":
                yield from (
                    Import(nodes.origin(node), name.strip("*"), line) for name, _, line in nodes.aliases(node)
                )
            elif node.type == "attribute" and (module := modules.get(dotted(node.first))):
                is_deleted = node.parent.type == "delete_statement"
                if node.first.type != "call" and not nodes.is_stored(node) and not is_deleted:
                    yield Import(module, node["attribute"].text, node.line)


def _may_fail(node: Node) -> bool:
    if node.field == "body" and node.parent.type == "try_statement":
        caught = [handler["value"] for handler in node.parent["handlers"].parts]
    elif node.type == "with_statement":
        caught = [node.first]
    else:
        return False
    return any(
        nodes.variables(part) & {"ImportError", "ModuleNotFoundError", "AttributeError"} for part in caught
    )


def _statements(block: Node) -> Iterator[Node]:
    """Yield the statements of this scope, also under `if` and `try`."""

    def elsewhere(node: Node) -> bool:
        if node.type == "block":
            return node.parent.type in (FUNCTION, CLASS) or nodes.is_main_guard(node.parent)
        return node.parent.type not in ("block", "module")

    return block.walk(elsewhere)


def _bound(node: Node) -> list[tuple[str, int]]:
    names = (part for target in nodes.targets(node) for part in target.find("identifier"))
    return [(name.text, name.line) for name in names if nodes.is_stored(name)]


def _members(owner: Node) -> Iterator[tuple[str, Kind, int]]:
    for node in _statements(owner["body"]):
        if node.type in (FUNCTION, CLASS):
            yield node["name"].text, "method" if node.type == FUNCTION else "class", node.line
        yield from ((name, "constant" if name.isupper() else "field", line) for name, line in _bound(node))
    for node in filter(nodes.is_stored, owner.find("attribute")):
        yield node["attribute"].text, "field", node.line
