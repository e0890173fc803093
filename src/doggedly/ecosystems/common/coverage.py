"""The statement that answers for each line, in languages whose tools report ranges of text."""

from collections.abc import Mapping
from typing import NamedTuple

from doggedly.ecosystems.common.mutants import BLOCKS
from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import Job
from doggedly.ecosystems.common.tree import MAX_SOURCE, NOTHING, Node, Text, Tree
from doggedly.ecosystems.common.tree_language import TreeLanguage

UNREADABLE = "it is too large or too deeply nested, or not a regular file"

# Node types of JavaScript, Go and Rust together.
_CLAUSES = {
    *("switch_case", "switch_default", "catch_clause", "finally_clause"),
    *("expression_case", "default_case", "type_case", "communication_case", "match_arm"),
}
_NAMING = {
    *("export_statement", "lexical_declaration", "variable_declaration", "variable_declarator", "pair"),
    *("expression_statement", "assignment_expression", "field_definition", "public_field_definition"),
    *("short_var_declaration", "var_declaration", "var_spec", "expression_list", "let_declaration"),
}
_MEMBER_OF = {*_NAMING, "object"}
_PUNCTUATION = {"{", "}", ")", "]", ";", ",", "else"}

Point = tuple[int, int]


class Span(NamedTuple):
    """Lines count from 1, and columns from 0, in bytes."""

    start: Point
    end: Point
    in_function: bool


def source_of(job: Job, file: str) -> bytes | None:
    path = job.regular(file)
    return path.read_bytes() if path and path.stat().st_size <= 4 * MAX_SOURCE else None


def statements(job: Job, file: str) -> tuple[Tree, dict[int, Node]] | None:
    """For each asked line that holds something to run. A function's heading counts with its body."""
    language, source = _language(file), source_of(job, file)
    if source is None or language is None:
        return None
    tree, wanted = language.tree(source.decode(errors="surrogateescape")), set(job.cover[file])
    owners: dict[int, Node] = {}
    for token in tree.root.walk(lambda node: wanted.isdisjoint(range(node.line, node.last_line + 1))):
        if not token.children and token.type not in _PUNCTUATION and token.type.strip():
            for line in wanted.intersection(range(token.line, token.last_line + 1)).difference(owners):
                owners[line] = _owner(language, token)
    return (tree, {line: node for line, node in sorted(owners.items()) if node}) if tree.root else None


def spans(job: Job, file: str) -> dict[int, Span] | None:
    """Find where each of the `statements` is."""
    language, found = _language(file), statements(job, file)
    if not language or not found:
        return None
    text = found[0].text
    return {
        line: Span(_point(text, node.start), _point(text, node.end), bool(node.inside(*language.callables)))
        for line, node in found[1].items()
    }


def _language(file: str) -> TreeLanguage | None:
    from doggedly.ecosystems import language_of  # which imports every runner, and so this module

    language = language_of(file)
    return language if isinstance(language, TreeLanguage) else None


def summary(ran: Mapping[int, bool | None], doubt: str | None = None) -> FileCoverage | str:
    """With a `doubt` that everything was seen, no line can be called missed."""
    missed = [line for line, value in ran.items() if value is False]
    run = [line for line, value in ran.items() if value]
    return doubt if doubt and missed else FileCoverage(run=run, missed=missed)


def _owner(language: TreeLanguage, token: Node) -> Node:
    for node in (token, *token.ancestors()):
        holder = node.parent.type
        is_listed = holder in language.blocks or holder == "else_clause"
        named = node if node.line == token.line else NOTHING
        while named.type in _NAMING:
            named = named.last
        if node.type in _CLAUSES or (node.type in language.callables and (holder in _MEMBER_OF or is_listed)):
            return _entry(language, node)
        if node.type in _NAMING and named.type in language.callables:
            return _entry(language, named)
        declares_in_clause = holder in _CLAUSES and node.type.endswith("_declaration")
        if is_listed or declares_in_clause or node.type.endswith("_statement"):
            return node if _runs(language, node) else NOTHING
    return NOTHING


def _runs(language: TreeLanguage, statement: Node) -> bool:
    return statement.type != "const_declaration" and not language.is_inert(statement)


def _entry(language: TreeLanguage, node: Node) -> Node:
    """Return what runs first when a function is called or a clause is chosen."""
    body = node["value" if node.type == "match_arm" else "body"] or node.child(*BLOCKS)
    while body.type in BLOCKS and (parts := [part for part in body.parts if _runs(language, part)]):
        # A function that is defined first thing says nothing of the one around it.
        if parts[0].type in language.callables:
            break
        body = parts[0]
    return body


def _point(text: Text, offset: int) -> Point:
    line = text.line_at(offset)
    return line, len(text.source[text.start_of(line) : offset].encode(errors="surrogateescape"))
