"""Rust's source."""

from collections.abc import Iterator

from doggedly.ecosystems.common.tree import Node
from doggedly.ecosystems.common.tree_language import TreeLanguage
from doggedly.ecosystems.rust import inline_tests, nodes
from doggedly.ecosystems.rust.inspector import RustInspector
from doggedly.ecosystems.rust.modules import RustModules
from doggedly.ecosystems.rust.mutants import RustMutator

_DECLARATIONS = {
    *("use_declaration", "extern_crate_declaration", "foreign_mod_item", "function_signature_item"),
    *("struct_item", "enum_item", "union_item", "type_item", "associated_type", "visibility_modifier"),
    *("attribute_item", "inner_attribute_item"),
}


class Rust(TreeLanguage):
    name = "Rust"
    grammar = "tree_sitter_rust:language"
    mutator = RustMutator
    blocks = frozenset({"source_file", "block", "declaration_list", "match_block"})
    callables = ("function_item", "closure_expression")
    wrappers = frozenset({"parenthesized_expression", "else_clause", "expression_statement"})

    @property
    def modules(self) -> RustModules:
        return RustModules(self.root)

    @property
    def inspector(self) -> RustInspector:
        return RustInspector(self)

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

    def with_tests_of(self, source: str, other: str) -> str:
        mine, theirs = self.tree(source), self.tree(other)
        return source if mine.broken or theirs.broken else inline_tests.transplanted(mine, theirs)

    def items(self, source: str) -> Iterator[inline_tests.Item]:
        """As far as they can be made out, if the source is broken."""
        return inline_tests.items(self.tree(source).root, self.fingerprint)
