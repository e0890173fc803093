"""The modules of JavaScript and TypeScript, with `import` or with `require`."""

import json
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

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
from doggedly.ecosystems.javascript import nodes

_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts")
_SOURCE_FOLDERS = ("", "src", "lib", "source")
_BUILD_FOLDERS = {*_SOURCE_FOLDERS, ".", "dist", "build", "out", "esm", "cjs", "es", "types", "distribution"}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys((*nodes.FUNCTIONS, "function_signature"), "function"),
    **dict.fromkeys(nodes.CLASSES, "class"),
    **dict.fromkeys(("interface_declaration", "type_alias_declaration", "enum_declaration"), "type"),
    "internal_module": "module",
}


class JavaScriptModules(Modules):
    def __init__(self, root: Callable[[str], Node]) -> None:
        self._root = root

    def outline(self, path: str, source: str) -> Outline:
        return _Reader(self._root(source)).outline()

    async def resolve(self, files: Snapshot, importer: str, module: str) -> str | None:
        if not module.startswith("."):
            return None
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))
        return await files.first(_files(_stem(path), path))

    async def successor(self, files: Snapshot, path: str) -> str | None:
        if found := await files.first(_files(_stem(path).removesuffix("/index"), path)):
            return found
        if not await self._is_named_entry(files, path):
            return None
        package = posixpath.dirname(await files.nearest(path, "package.json") or "")
        return await files.first(_sources(package, [_unbuilt(path[len(package) :])]))

    async def is_entry(self, files: Snapshot, path: str) -> bool:
        """Those that package.json names, before or after a build. Where it names none, every file is."""
        package, entries = await _entries(files, path)
        sealed = await files.nearest(path, "package.json") and await files.first(
            _sources(package, entries[:10])
        )
        return not sealed or await self._is_named_entry(files, path)

    async def _is_named_entry(self, files: Snapshot, path: str) -> bool:
        package, entries = await _entries(files, path)
        return any(fnmatchcase(_unbuilt(path[len(package) :]), entry) for entry in entries)


async def _entries(files: Snapshot, path: str) -> tuple[str, list[str]]:
    """The folder of its package, and the entry points. A bundle's name is often not that of its source."""
    manifest = await files.nearest(path, "package.json")
    targets = [_unbuilt(target) for target in _targets(await files.text(manifest))]
    return posixpath.dirname(manifest or ""), list(dict.fromkeys(["index", *targets]))


def _sources(package: str, stems: list[str]) -> list[str]:
    return [
        path
        for stem in stems
        for sub in _SOURCE_FOLDERS
        for path in _files(posixpath.join(package, sub, stem))
    ]


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix(".d") if path.endswith(_SUFFIXES) else path


def _files(stem: str, *exact: str) -> list[str]:
    found = [f"{name}{suffix}" for name in (stem, f"{stem}/index") for suffix in _SUFFIXES]
    return [*(path for path in exact if path.endswith(_SUFFIXES)), *found]


def _unbuilt(path: str) -> str:
    """The same for `src/cart.ts` and `./dist/esm/cart.js`."""
    *folders, name = _stem(path).split("/")
    return "/".join([*(folder for folder in folders if folder not in _BUILD_FOLDERS), name])


def _targets(manifest: str) -> Iterator[str]:
    try:
        package = json.loads(manifest)
        waiting = [package.get(key) for key in ("main", "module", "source", "types", "exports")]
    except (ValueError, AttributeError, RecursionError):
        return
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and not value.endswith(".json") and value != "./*":  # that only unseals
            yield value


class _Reader:
    def __init__(self, root: Node) -> None:
        self._root = root
        self._found = Outline(dynamic=not root)
        self._exported: list[tuple[str, Node]] = []
        self._understood: set[Node] = set()

    def outline(self) -> Outline:
        for statement in self._root.parts:
            if statement.type == "export_statement":
                self._export(statement)
            elif statement.type == "import_statement":
                for local, origin in imported(statement):
                    self._found.add(Definition(local, "name", origin.line, "hidden", origin))
            elif statement.first.type == "assignment_expression":
                self._assign(statement.first)
            else:
                self._declare(statement, "hidden")
        for name, value in self._exported:
            self._export_value(name, value)
        for node in self._root.walk():
            self._found.imports += (origin for _, origin in imported(node))
            if node.type.endswith("identifier") and node.text == "exports" and node not in self._understood:
                self._found.dynamic = True
        return self._found

    def _declare(self, node: Node, access: Access) -> None:
        node = node.first if node.type in ("ambient_declaration", "expression_statement") else node
        if node.type in _KINDS:
            self._define(node["name"].text, node, access)
        for declarator in (part for part in node.parts if part.type == "variable_declarator"):
            origins = dict(imported(declarator))
            for name in declarator["name"].find("identifier", "shorthand_property_identifier_pattern"):
                value = declarator["value"] if name is declarator["name"] else name
                self._define(name.text, value or name, access, origins.get(name.text))

    def _define(self, name: str, value: Node, access: Access, origin: Import | None = None) -> None:
        if access == "public" and name.startswith("_"):
            access = "internal"
        heritage = value.child("class_heritage")
        base = (
            heritage.child("extends_clause")["value"]
            if heritage.first.type.endswith("_clause")
            else heritage.first
        )
        bases = (
            (base.text if base.type == "identifier" else UNKNOWN,) if base and base.text != "Error" else ()
        )
        kind = "name" if origin else _KINDS.get(value.type, "constant")
        self._found.add(Definition(name, kind, value.line, access, origin, bases))
        for member in value["body"].parts if kind == "class" else []:
            own = nodes.key_text(member["name"] or member["property"])
            private = own.startswith(("_", "#", "[")) or member.child("accessibility_modifier").text[:3] in (
                "pri",
                "pro",
            )
            is_method = member.type == "method_definition" and own != "constructor"
            shown: Access = "public" if is_method and not private else "internal"
            self._found.add(
                Definition(f"{name}.{own}", "method" if is_method else "field", member.line, shown)
            )
        for stored in value.find("assignment_expression") if kind == "class" else []:
            self._found.add(
                Definition(f"{name}.{stored['left']['property'].text}", "field", stored.line, "internal")
            )

    def _export(self, statement: Node) -> None:
        declaration, module = statement["declaration"], nodes.key_text(statement["source"])
        if statement.child("default"):
            self._declare(declaration, "hidden")
            self._exported.append(("default", declaration["name"] or declaration or statement["value"]))
        elif declaration:
            self._declare(declaration, "public")
        elif statement.child("*"):
            self._found.wildcards.append((Import(module, "", statement.line), "public"))
        elif whole := statement.child("namespace_export"):
            self._define(whole.first.text, whole, "public")
        elif not statement.child("export_clause"):
            self._found.dynamic = True  # TypeScript's `export =`
        for name, origin in imported(statement) if module and statement.child("export_clause") else []:
            self._define(name, statement, "public", origin)
        for part in [] if module else statement.child("export_clause").parts:
            self._exported.append((nodes.key_text(part["alias"] or part["name"]), part["name"]))

    def _assign(self, assignment: Node) -> None:
        targets, value = [], assignment
        while value.type == "assignment_expression":
            targets.append(value["left"])
            value = value["right"]
        for target in targets:
            parts = dotted(target).removeprefix("module.").split(".")
            if parts[0] == "exports" and len(parts) < 3:
                self._understood.update(target.walk())
                self._exported += [(parts[1], value)] if parts[1:] else self._members(value)
            elif parts[1:2] == ["prototype"] and len(parts) == 3 and not parts[2].startswith("_"):
                self._found.add(Definition(f"{parts[0]}.{parts[2]}", "method", target.line, "public"))
            elif len(parts) == 2:  # on a function that may be `module.exports`
                self._found.generated.add(parts[1])

    def _members(self, whole: Node) -> list[tuple[str, Node]]:
        """Of what is assigned to `module.exports`."""
        if whole.type != "object":
            local = self._found.definitions.get(whole.text)
            self._found.dynamic |= whole.type not in _KINDS and not (local and local.kind == "function")
            return [("default", whole)]
        keys = [part["key"] or part["name"] or part for part in whole.parts]
        self._found.dynamic |= any(key.type in ("spread_element", "computed_property_name") for key in keys)
        self._found.generated.add("default")
        pairs = zip(keys, whole.parts, strict=True)
        return [
            (nodes.key_text(key), part["value"] or part)
            for key, part in pairs
            if key.type != "spread_element"
        ]

    def _export_value(self, name: str, value: Node) -> None:
        local = self._found.definitions.get(value.text) if value.type.endswith("identifier") else None
        if local and local.name == name:
            access: Access = "internal" if name.startswith("_") else "public"
            self._found.definitions[name] = replace(local, access=access)
        else:
            self._define(name, value, "public", Import("", local.name, value.line) if local else None)


def imported(node: Node) -> Iterator[tuple[str, Import]]:
    """The names that this node binds or passes on, and where each comes from."""
    if node.type in ("import_statement", "export_statement") and node["source"]:
        module = nodes.key_text(node["source"])
        named = [
            (
                nodes.key_text(part["alias"] or part["name"]),
                Import(module, nodes.key_text(part["name"]), part.line),
            )
            for part in node.find("import_specifier", "export_specifier")
        ]
        if default := node.child("import_clause").child("identifier"):
            named.append((default.text, Import(module, "default", node.line)))
        whole = node.child("import_clause").child("namespace_import").first.text
        yield from named or [(whole, Import(module, "", node.line))]
    elif node.type == "variable_declarator" and (module := nodes.required(node["value"])):
        if node["name"].type != "object_pattern":
            yield node["name"].text, Import(module, "", node.line)
        for part in node["name"].parts:
            if part.type in ("pair_pattern", "shorthand_property_identifier_pattern"):
                yield (
                    (part["value"] or part).text,
                    Import(module, nodes.key_text(part["key"] or part), part.line),
                )
