"""Go's source."""

from collections.abc import Iterator

from doggedly.ecosystems.common.tree import Node
from doggedly.ecosystems.common.tree_language import TreeLanguage
from doggedly.ecosystems.go.inspector import GoInspector
from doggedly.ecosystems.go.modules import GoModules
from doggedly.ecosystems.go.mutants import GoMutator
from doggedly.ecosystems.go.nodes import FUNCTIONS, function_name


class Go(TreeLanguage):
    name = "Go"
    grammar = "tree_sitter_go:language"
    mutator = GoMutator
    blocks = frozenset({"source_file", "block", "statement_list"})
    callables = FUNCTIONS
    wrappers = frozenset({"parenthesized_expression"})

    @property
    def modules(self) -> GoModules:
        return GoModules(self.root)

    @property
    def inspector(self) -> GoInspector:
        return GoInspector(self)

    def is_inert(self, node: Node) -> bool:
        return node.type in ("package_clause", "import_declaration", "type_declaration")

    def named_function(self, node: Node) -> tuple[str, Node] | None:
        if node.type in ("function_declaration", "method_declaration"):
            return function_name(node), node
        # Closures inside a function belong to it.
        variable = node.parent.parent
        if node.type == "func_literal" and variable.type == "var_spec" and not variable.inside("block"):
            return variable["name"].text, variable
        return None

    def test_nodes(self, root: Node) -> Iterator[tuple[str, Node]]:
        for node in root.parts:
            name = node["name"].text
            is_test = name.startswith(("Test", "Example", "Fuzz")) and name != "TestMain"
            if node.type == "function_declaration" and is_test:
                yield name, node
