"""The statement that answers for each line, in languages whose tools report ranges of text."""

import importlib
import posixpath
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import Job

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_SOURCE_BYTES = 4 << 20
UNREADABLE = "it is larger than 4 MB, or not a regular file"

_GRAMMARS = {
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], ("javascript", "language")),
    **dict.fromkeys([".ts", ".mts", ".cts"], ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
}
# Node types of all four grammars together.
_CLAUSES = {
    *("switch_case", "switch_default", "catch_clause", "finally_clause"),
    *("expression_case", "default_case", "type_case", "communication_case", "match_arm"),
}
_BLOCKS = {"statement_block", "block", "statement_list"}
_LISTS = _BLOCKS | {"program", "source_file", "class_body", "declaration_list", "else_clause"}
_FUNCTIONS = {
    *("function_declaration", "generator_function_declaration", "method_definition", "method_declaration"),
    *("function_item", "function_expression", "generator_function", "arrow_function", "func_literal"),
    "closure_expression",
}
_NAMING = {
    *("export_statement", "lexical_declaration", "variable_declaration", "variable_declarator", "pair"),
    *("expression_statement", "assignment_expression", "field_definition", "public_field_definition"),
    *("short_var_declaration", "var_declaration", "var_spec", "expression_list", "let_declaration"),
}
_INERT = {
    *("import_statement", "interface_declaration", "type_alias_declaration", "ambient_declaration"),
    *("function_signature", "method_signature", "abstract_method_signature", "hash_bang_line"),
    *("package_clause", "import_declaration", "type_declaration", "const_declaration", "attribute_item"),
}
_PUNCTUATION = {"{", "}", ")", "]", ";", ",", "else"}

Point = tuple[int, int]


class Span(NamedTuple):
    """Lines count from 1, and columns from 0, in bytes."""

    start: Point
    end: Point
    in_function: bool


def source_of(job: Job, file: str) -> bytes | None:
    path = job.regular(file)
    return path.read_bytes() if path and path.stat().st_size <= MAX_SOURCE_BYTES else None


def spans(job: Job, file: str) -> dict[int, Span] | None:
    """For each asked line that holds something to run. A function's heading counts with its body."""
    from tree_sitter import Language, Parser

    source = source_of(job, file)
    if source is None:
        return None
    module, name = _GRAMMARS[posixpath.splitext(file)[1]]
    grammar = Language(getattr(importlib.import_module(f"tree_sitter_{module}"), name)())
    wanted = set(job.cover[file])
    owners: dict[int, Node | None] = {}
    for token in _tokens(Parser(grammar).parse(source).root_node, sorted(wanted)):
        for line in range(token.start_point[0] + 1, token.end_point[0] + 2):
            if line in wanted and line not in owners:
                owners[line] = _owner(token)
    return {line: _span(node) for line, node in sorted(owners.items()) if node}


def summary(ran: Mapping[int, bool | None], doubt: str | None = None) -> FileCoverage | str:
    """With a `doubt` that everything was seen, no line can be called missed."""
    missed = [line for line, value in ran.items() if value is False]
    run = [line for line, value in ran.items() if value]
    return doubt if doubt and missed else FileCoverage(run=run, missed=missed)


def _tokens(root: "Node", lines: list[int]) -> Iterator["Node"]:
    stack = [root] if lines else []
    while stack:
        node = stack.pop()
        if node.end_point[0] + 1 < lines[0] or node.start_point[0] + 1 > lines[-1] or "comment" in node.type:
            continue
        if node.child_count:
            stack += reversed(node.children)
        elif node.type not in _PUNCTUATION and node.type.strip():
            yield node


def _owner(token: "Node") -> "Node | None":
    node = token
    while (parent := node.parent) is not None:
        starts_here = node.start_point[0] == token.start_point[0]
        if node.type in _FUNCTIONS and (parent.type in _NAMING or parent.type in _LISTS):
            return _entry(node)
        if starts_here and node.type in _NAMING and (function := _named_function(node)):
            return _entry(function)
        if node.type in _CLAUSES:
            return _entry(node)
        if parent.type in _LISTS or node.type.endswith("_statement") or _in_body_of_clause(node, parent):
            inner = node.child_by_field_name("declaration") or node
            lists_names = any(part.type == "export_clause" for part in node.children)
            return None if inner.type in _INERT or lists_names else node
        node = parent
    return None


def _in_body_of_clause(node: "Node", parent: "Node") -> bool:
    return parent.type in _CLAUSES and node.type.endswith("_declaration")


def _named_function(node: "Node") -> "Node | None":
    while node.type in _NAMING and (parts := _parts(node)):
        node = parts[-1]
    return node if node.type in _FUNCTIONS else None


def _entry(node: "Node") -> "Node | None":
    """What runs first when a function is called or a clause is chosen."""
    body = node.child_by_field_name("value" if node.type == "match_arm" else "body")
    if body is None and node.type not in _FUNCTIONS:
        body = next((part for part in _parts(node) if part.type in _BLOCKS), None)
    while body and body.type in _BLOCKS and (parts := [p for p in _parts(body) if p.type not in _INERT]):
        # A function that is defined first thing says nothing of the one around it.
        if parts[0].type in _FUNCTIONS:
            break
        body = parts[0]
    return body


def _parts(node: "Node") -> list["Node"]:
    return [child for child in node.named_children if "comment" not in child.type]


def _span(node: "Node") -> Span:
    outer = node.parent
    while outer is not None and outer.type not in _FUNCTIONS:
        outer = outer.parent
    start, end = node.start_point, node.end_point
    return Span((start[0] + 1, start[1]), (end[0] + 1, end[1]), outer is not None)
