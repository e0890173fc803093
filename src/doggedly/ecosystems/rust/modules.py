"""Rust's modules, where Cargo's conventions put them."""

import posixpath
import tomllib
from collections.abc import Callable, Iterator

from doggedly.ecosystems.common.modules import (
    UNKNOWN,
    Access,
    Definition,
    Import,
    Kind,
    Modules,
    Outline,
    Snapshot,
)
from doggedly.ecosystems.common.tree import Node, dotted
from doggedly.ecosystems.rust import nodes

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("function_item", "function_signature_item"), "function"),
    **dict.fromkeys(("struct_item", "enum_item", "union_item", "trait_item", "type_item"), "type"),
    **dict.fromkeys(("const_item", "static_item", "enum_variant"), "constant"),
    "field_declaration": "field",
    "mod_item": "module",
}
_ROOTS = ("lib.rs", "main.rs")


class RustModules(Modules):
    separator = "::"
    hides_from_neighbours = False

    def __init__(self, root: Callable[[str], Node]) -> None:
        self._root = root

    def outline(self, path: str, source: str) -> Outline:
        root = self._root(source)
        outline = Outline(dynamic=not root)
        waiting = [(item, "") for item in reversed(root.parts)]
        while waiting:
            item, owner = waiting.pop()
            if item.type == "use_declaration":
                _use(outline, item, owner)
            elif (item.first if item.type == "expression_statement" else item).type.startswith("macro_"):
                outline.generated.update(word.text for word in item.find("identifier"))
            elif item.type == "impl_item":
                name = dotted(item["type"]["type"] or item["type"]).rpartition(".")[2]
                waiting += [(member, f"{owner}{name}.") for member in reversed(item["body"].parts)]
            elif item.type in _KINDS and not nodes.is_test_code(item):
                outline.add(_definition(item, owner))
                members = item["body"].parts if _KINDS[item.type] in ("type", "module") else []
                waiting += [(member, f"{owner}{item['name'].text}.") for member in reversed(members)]
        return outline

    async def resolve(self, files: Snapshot, importer: str, module: str) -> str | None:
        first, *rest = module.split("::")
        manifest = await files.nearest(importer, "Cargo.toml")
        sources = posixpath.join(posixpath.dirname(manifest or ""), "src")
        path: str | None = importer
        if first == _crate_name(await files.text(manifest)):
            path = await files.first([f"{sources}/lib.rs"])
        elif first == "crate":
            roots = [f"{sources}/{name}" for name in _ROOTS]
            path = importer if importer in roots else await files.first(roots * importer.startswith(sources))
        elif first != "self":
            rest = [first, *rest]
        for name in rest:
            if path:
                path = await (_parent(files, path) if name == "super" else self.submodule(files, path, name))
        return path

    async def submodule(self, files: Snapshot, path: str, name: str) -> str | None:
        declared = self.outline(path, await files.text(path)).definitions.get(name)
        is_file = declared and declared.kind == "module"
        return await files.first(_files(posixpath.join(_folder(path), name))) if is_file else None

    async def successor(self, files: Snapshot, path: str) -> str | None:
        return await files.first([path, *_files(_folder(path))])

    async def is_entry(self, files: Snapshot, path: str) -> bool:
        while not path.endswith("/lib.rs"):
            parent = await _parent(files, path)
            declared = self.outline(path, await files.text(parent)).definitions.get(self.word(path))
            if not parent or not declared or declared.access != "public":
                return False
            path = parent
        return True

    async def companions(self, files: Snapshot, path: str, name: str) -> list[str]:
        """An `impl` may be anywhere in its crate."""
        owner, _, member = name.rpartition(".")
        crate = posixpath.dirname(await files.nearest(path, "Cargo.toml") or "")
        found = await files.mentioning([member], posixpath.join(crate, "src")) if owner else []
        return [other for other in found if other.endswith(".rs")]


def _folder(path: str) -> str:
    """Where the files of its modules are."""
    folder, name = posixpath.split(path)
    return folder if name in (*_ROOTS, "mod.rs") else path.removesuffix(".rs")


def _files(folder: str) -> list[str]:
    return [f"{folder}.rs", f"{folder}/mod.rs"]


async def _parent(files: Snapshot, path: str) -> str | None:
    above = posixpath.dirname(_folder(path))
    is_root = posixpath.basename(path) in _ROOTS or not above
    return None if is_root else await files.first([*_files(above), *(f"{above}/{name}" for name in _ROOTS)])


def _crate_name(manifest: str) -> str:
    try:
        settings = tomllib.loads(manifest)
        return str(settings.get("lib", {}).get("name") or settings["package"]["name"]).replace("-", "_")
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""


def _access(item: Node) -> Access:
    holder = item.parent.parent
    if holder["trait"] or any(
        "".join(mark.text.split()) == "#[doc(hidden)]" for mark in nodes.attributes(item)
    ):
        return "internal"
    inherits = holder.type in ("trait_item", "enum_item")
    return "public" if inherits or item.child("visibility_modifier").text == "pub" else "hidden"


def _definition(item: Node, owner: str) -> Definition:
    in_type = item.parent.parent.type in ("impl_item", "trait_item")
    kind = "method" if in_type and _KINDS[item.type] == "function" else _KINDS[item.type]
    # The members of these are somewhere else.
    open_ended = item.type == "type_item" or (
        kind == "module" and (not item["body"] or any(item.find("use_wildcard")))
    )
    return Definition(
        owner + item["name"].text, kind, item.line, _access(item), bases=(UNKNOWN,) * open_ended
    )


def _use(outline: Outline, item: Node, owner: str) -> None:
    for path, alias, line in _paths(item["argument"]):
        origin = Import("::".join(path[:-1]), path[-1].strip("*"), line)
        if owner or not origin.module:
            outline.add(Definition(owner + alias, "name", line, _access(item)))
            continue
        outline.imports.append(origin)
        if alias == "*":
            outline.wildcards.append((origin, _access(item)))
        elif alias != "_":
            outline.add(Definition(alias, "name", line, _access(item), origin))


def _paths(tree: Node) -> Iterator[tuple[list[str], str, int]]:
    """Each path of a `use`, with the name that it binds."""
    waiting: list[tuple[Node, list[str]]] = [(tree, [])]
    while waiting:
        node, above = waiting.pop()
        if node.type in ("use_list", "scoped_use_list"):
            prefix = [*above, *filter(None, dotted(node["path"]).split("."))]
            waiting += [(part, prefix) for part in reversed((node["list"] or node).parts)]
            continue
        named = node.first if node.type in ("use_as_clause", "use_wildcard") else node
        path = [*above, *filter(None, dotted(named).split(".")), *"*" * (node.type == "use_wildcard")]
        path = path[:-1] if above and path[-1] == "self" else path
        if path:
            yield path, node["alias"].text or path[-1], node.line
