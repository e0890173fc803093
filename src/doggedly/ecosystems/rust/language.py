"""Rust's source: its functions and tests, and signs of cheating in it."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from doggedly.ecosystems.common.language import Sign, Suspicion, sounds_like_check
from doggedly.ecosystems.common.mutants import core
from doggedly.ecosystems.common.tree import KEPT_TREES, Node, Tree, dotted, parse_as
from doggedly.ecosystems.common.tree_inspector import TreeInspector
from doggedly.ecosystems.common.tree_language import TreeLanguage
from doggedly.ecosystems.rust import inline_tests, nodes
from doggedly.ecosystems.rust.modules import RustModules
from doggedly.ecosystems.rust.mutants import RustMutator
from doggedly.ecosystems.rust.report import target_option

_IDLE_MACROS = {"println", "print", "eprintln", "dbg", "vec", "format"}

_DECLARATIONS = {
    *("use_declaration", "extern_crate_declaration", "foreign_mod_item", "function_signature_item"),
    *("struct_item", "enum_item", "union_item", "type_item", "associated_type", "visibility_modifier"),
    *("attribute_item", "inner_attribute_item"),
}


class RustInspector(TreeInspector):
    signs = (
        Sign("detects", "*thread.current.name"),
        Sign("detects", strings="RUST_TEST_*"),
        Sign("stack", "*Backtrace.capture *Backtrace.force_capture *Location.caller"),
    )
    blanket_suppressions = ()

    def suspicion(self, node: Node) -> Suspicion | None:
        if node.type == "macro_invocation" and dotted(node) == "cfg" and nodes.mentions_test(node):
            return "detects"
        allowed = (
            "".join(node["arguments"].text.split())
            if node.type == "attribute" and node.first.text == "allow"
            else ""
        )
        return (
            "silences" if allowed in ("(warnings)", "(clippy::all)", "(unused)") else super().suspicion(node)
        )

    def is_stub(self, node: Node) -> bool:
        name = dotted(node) if node.type == "macro_invocation" else ""
        body = node.inside("function_item")["body"] if name == "unimplemented" else node
        return name == "todo" or (name == "unimplemented" and core(body.first) is node)

    def swallows_error(self, node: Node) -> bool:
        if node.type == "match_arm":
            return (
                node["pattern"].text == "Err(_)"
                and node["value"].type in ("block", "unit_expression")
                and not node["value"].parts
            )
        return node.type == "expression_statement" and node.first["function"]["field"].text == "ok"

    def helpers(self, path: str, root: Node, is_helper: Callable[[str], bool]) -> set[str]:
        """The functions among the tests, and in a file of tests what it takes from its own modules."""
        code = set() if is_helper(path) else set(root.walk(nodes.is_test_code))
        own = {item["name"].text for item in root.find("function_item", "mod_item") if item not in code}
        for use in root.find("use_declaration"):
            words = {word.text for word in use.find("identifier", "crate")}
            if is_helper(path) and words & {"crate", *own}:
                own |= words | {"*"} if any(use.find("use_wildcard")) else words
        return own

    def checks(self, node: Node, test: Node, helpers: set[str]) -> bool:
        if node is test:
            marks = set(map(nodes.attribute_name, nodes.attributes(test)))
            return bool(test["return_type"] or marks & {"should_panic", "bench"})
        if node.type == "macro_invocation":
            return dotted(node) not in _IDLE_MACROS
        parts = dotted(node).split(".") if node.type == "call_expression" else [""]
        is_helper = parts[0] in helpers or ("*" in helpers and node.type == "call_expression")
        return is_helper or parts[-1].startswith("unwrap") or sounds_like_check(parts[-1])


@lru_cache(maxsize=KEPT_TREES)
def _tree(source: str) -> Tree:
    """The grammar takes the macro `try!` for the keyword of later editions."""
    return parse_as(Rust.grammar, source, re.sub(r"\btry!", "tri!", source))


class Rust(TreeLanguage):
    name = "Rust"
    grammar = "tree_sitter_rust:language"
    mutator = RustMutator
    blocks = frozenset({"source_file", "block", "declaration_list", "match_block"})
    callables = ("function_item", "closure_expression")
    wrappers = frozenset({"parenthesized_expression", "else_clause", "expression_statement"})

    @property
    def modules(self) -> RustModules:
        return RustModules(self.sound_root)

    @property
    def inspector(self) -> RustInspector:
        return RustInspector(self)

    def tree(self, source: str) -> Tree:
        return _tree(source)

    def is_inert(self, node: Node) -> bool:
        declares = node.type in _DECLARATIONS or (node.type == "mod_item" and not node["body"])
        return declares or nodes.is_test_code(node)

    def is_inline_test(self, node: Node) -> bool:
        return nodes.is_test_code(nodes.item_after(node))

    def first_line(self, node: Node) -> int:
        return min(part.line for part in [node, *nodes.attributes(node)])

    def named_function(self, node: Node) -> tuple[str, Node] | None:
        return (nodes.path_of(node), node) if node.type == "function_item" else None

    def test_nodes(self, root: Node) -> Iterator[tuple[str, Node]]:
        return ((node["name"].text, node) for node in root.find("function_item") if nodes.is_test(node))

    def group_name(self, node: Node) -> str:
        return node["name"].text if node.type == "mod_item" else ""

    def examples(self, source: str) -> list[str]:
        return inline_tests.doc_tests(self.tree(source).comments)

    def is_example(self, test: str) -> bool:
        return target_option(test) == "--doc"

    def with_tests_of(self, source: str, other: str) -> str:
        mine, theirs = self.tree(source), self.tree(other)
        return source if mine.broken or theirs.broken else inline_tests.transplanted(mine, theirs)

    def items(self, source: str) -> Iterator[inline_tests.Item]:
        """As far as they can be made out, if the source is broken."""
        return inline_tests.items(self.tree(source).root, self.fingerprint)
