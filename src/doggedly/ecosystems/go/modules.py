"""Go's packages. A package is a folder, so any file in it stands for the whole."""

import posixpath
from collections.abc import Callable, Iterator

from doggedly.ecosystems.common.modules import UNKNOWN, Definition, Import, Kind, Modules, Outline, Snapshot
from doggedly.ecosystems.common.tree import Node
from doggedly.ecosystems.go import nodes

_KINDS: dict[str, Kind] = {"const_spec": "constant", "var_spec": "variable"}


class GoModules(Modules):
    def __init__(self, root: Callable[[str], Node]) -> None:
        self._root = root

    def outline(self, path: str, source: str) -> Outline:
        root = self._root(source)
        outline = Outline(imports=list(_imports(root)), dynamic=not root)
        for name, kind, node, bases in _declared(root):
            exported = name.rpartition(".")[2][:1].isupper()
            outline.add(Definition(name, kind, node.line, "public" if exported else "hidden", bases=bases))
        return outline

    async def resolve(self, files: Snapshot, importer: str, module: str) -> str | None:
        manifest = await files.nearest(importer, "go.mod")
        lines = (line.split() for line in (await files.text(manifest)).split("\n"))
        own = next((words[1].strip('"') for words in lines if words[:1] == ["module"] and words[1:]), None)
        if not manifest or not f"{module}/".startswith(f"{own}/"):
            return None
        return posixpath.normpath(f"./{posixpath.dirname(manifest)}/{module.removeprefix(own or '')}/doc.go")

    async def successor(self, files: Snapshot, path: str) -> str | None:
        return path

    async def is_entry(self, files: Snapshot, path: str) -> bool:
        return self._root(await files.text(path)).child("package_clause").first.text != "main"

    async def companions(self, files: Snapshot, path: str, name: str) -> list[str]:
        folder = posixpath.dirname(path)
        found = await files.mentioning([name.rpartition(".")[2]], folder)
        sources = [other for other in found if other.endswith(".go") and not other.endswith("_test.go")]
        return [other for other in sources if posixpath.dirname(other) == folder]

    def word(self, path: str) -> str:
        return ""  # one package cannot pass on another's names


def _declared(root: Node) -> Iterator[tuple[str, Kind, Node, tuple[str, ...]]]:
    for node in root.walk(lambda node: node.type == "block"):
        if node.type in ("function_declaration", "method_declaration"):
            yield nodes.function_name(node), "method" if node["receiver"] else "function", node, ()
        elif node.type in _KINDS:
            yield from ((name.text, _KINDS[node.type], name, ()) for name in nodes.names(node))
        elif node.type in ("type_spec", "type_alias"):
            owner, body = node["name"].text, node["type"]
            members = (
                body.first.parts
                if body.type == "struct_type"
                else body.parts * (body.type == "interface_type")
            )
            embedded = [member["type"] or member.first for member in members if not member["name"]]
            bases = [base.text if base.type == "type_identifier" else UNKNOWN for base in embedded]
            yield owner, "type", node, (UNKNOWN,) if node.type == "type_alias" else tuple(bases)
            for member in members:
                kind: Kind = "field" if body.type == "struct_type" else "method"
                yield from ((f"{owner}.{name.text}", kind, name, ()) for name in nodes.names(member))


def _imports(root: Node) -> Iterator[Import]:
    packages = {}
    for node in root.walk():
        if node.type == "import_spec":
            *_, above, last = ["", *node["path"].text[1:-1].split("/")]
            is_version = last[:1] == "v" and last[1:].isdecimal()
            packages[node["name"].text or (above if is_version else last)] = node["path"].text[1:-1]
        elif node.type in ("selector_expression", "qualified_type") and node.first.text in packages:
            yield Import(packages[node.first.text], node.last.text, node.line)
