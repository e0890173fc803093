"""TypeScript: JavaScript, and types that are gone by the time it runs."""

from doggedly.ecosystems.common.tree import Node
from doggedly.ecosystems.javascript import JavaScript
from doggedly.ecosystems.javascript.mutants import WRONG_VALUE, JavaScriptMutator

_TYPES = {
    *(
        "type_annotation",
        "type_arguments",
        "type_parameters",
        "type_predicate_annotation",
        "asserts_annotation",
    ),
    *("interface_declaration", "type_alias_declaration", "ambient_declaration", "implements_clause"),
    *("function_signature", "method_signature", "abstract_method_signature", "index_signature"),
    *("accessibility_modifier", "override_modifier", "readonly", "import_alias"),
}
_CASTS = ("as_expression", "satisfies_expression", "non_null_expression")


class TypeScriptMutator(JavaScriptMutator):
    never = "!![].length"
    wrapper = WRONG_VALUE.replace("$generic", "<T>").replace("$given", ": T").replace("$any", ": any")


class TypeScript(JavaScript):
    name = "TypeScript"
    grammar = "tree_sitter_typescript:language_typescript"
    mutator = TypeScriptMutator
    wrappers = JavaScript.wrappers | {*_CASTS, "type_assertion", "required_parameter", "optional_parameter"}

    def is_inert(self, node: Node) -> bool:
        if node.parent.type in _CASTS:
            return node is not node.parent.first
        if node.type == "public_field_definition":
            return not node["value"] and not node["decorator"]
        if node.type == "?":
            return node.parent.type != "ternary_expression"
        return node.type in _TYPES or super().is_inert(node)


class Tsx(TypeScript):
    grammar = "tree_sitter_typescript:language_tsx"
