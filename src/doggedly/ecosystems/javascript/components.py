"""Vue and Svelte components: their scripts where they stand, and each line of markup as a statement."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from doggedly.ecosystems.common.language import Mutant
from doggedly.ecosystems.common.modules import Outline
from doggedly.ecosystems.common.tree import Node, Tree, parse_as
from doggedly.ecosystems.javascript.language import Tsx, TypeScript
from doggedly.ecosystems.javascript.modules import JavaScriptModules
from doggedly.ecosystems.javascript.mutants import JavaScriptMutator

_BLOCK = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"""|<(?P<tag>script|style)(?P<attributes>\s(?:"[^"]*"|'[^']*'|[^<>"']){0,999})?>"""
    r"(?P<text>.*?)(?:</(?P=tag)\s*>|\Z)",
    re.DOTALL,
)
_LINE = re.compile(r"\S(?:.*\S)?")
_ONLY_STRUCTURE = re.compile(r"(?:</[\w:.-]+>|\{/\w+\}|<template>|/?>|\s)+")


def _blank(text: str) -> str:
    return " " * len(text)


def _written_in(source: str, languages: str) -> bool:
    scripts = (block["attributes"] or "" for block in _BLOCK.finditer(source) if block["tag"] == "script")
    return any(re.search(rf"""\blang=["']?(?:{languages})\b""", each) for each in scripts)


@lru_cache(maxsize=4)
def _parse(source: str) -> Tree:
    code: list[str] = []
    others: list[tuple[str, int, int]] = []
    position = 0
    for block in [*_BLOCK.finditer(source), None]:
        for line in _LINE.finditer(source, position, block.start() if block else len(source)):
            others.append(("layout" if _ONLY_STRUCTURE.fullmatch(line[0]) else "markup", *line.span()))
        if block is None:
            code.append(_blank(source[position:]))
            break
        if block["tag"] == "script" and "json" not in (block["attributes"] or ""):
            # The line break keeps the last statement of one script from running into the next.
            closing = re.sub(r"^ ", "\n", _blank(source[block.end("text") : block.end()]))
            code += [_blank(source[position : block.start("text")]), block["text"], closing]
        else:
            code.append(_blank(source[position : block.end()]))
            others += [("layout", *block.span())] if block["tag"] else []
        position = block.end()
    tree = parse_as((Tsx if _written_in(source, "[jt]sx") else TypeScript).grammar, source, "".join(code))
    if tree.root:
        added = [Node(kind, tree.text, start, end) for kind, start, end in others]
        tree.root.adopt(sorted([*tree.root.children, *added], key=lambda node: node.start))
    return tree


class _ComponentModules(JavaScriptModules):
    def outline(self, path: str, source: str) -> Outline:
        """The compiler adds exports, such as the default one."""
        return replace(super().outline(path, source), dynamic=True)


class Component(TypeScript):
    name = "Vue or Svelte"

    @property
    def modules(self) -> JavaScriptModules:
        return _ComponentModules(self.sound_root)

    def tree(self, source: str) -> Tree:
        return _parse(source)

    def is_inert(self, node: Node) -> bool:
        return node.type == "layout" or super().is_inert(node)

    def token(self, node: Node) -> str:
        return " ".join(node.text.split()) if node.type in ("markup", "layout") else super().token(node)

    def mutants(self, source: str, lines: Collection[int]) -> list[Mutant]:
        return TypeScript.mutants(
            self if _written_in(source, "tsx?|typescript") else _Untyped(), source, lines
        )


class _Untyped(Component):
    mutator = JavaScriptMutator  # type: ignore[assignment]
