"""Small questions about the syntax trees of JavaScript and TypeScript."""

from doggedly.ecosystems.common.tree import Node, dotted

FUNCTIONS = (
    *("function_declaration", "generator_function_declaration", "method_definition"),
    *("function_expression", "generator_function", "arrow_function"),
)
CLASSES = ("class", "class_declaration", "abstract_class_declaration")
SCOPES = (*FUNCTIONS, *CLASSES, "object", "internal_module")
_TRANSPARENT = ("parenthesized_expression", "as_expression", "satisfies_expression")
_HOLDERS = (
    "variable_declarator",
    "pair",
    "field_definition",
    "public_field_definition",
    "assignment_expression",
)


def holder_of(node: Node) -> Node:
    """The node that uses this one as a value."""
    node = node.parent
    while node.type in _TRANSPARENT:
        node = node.parent
    return node


def name_of(node: Node) -> str:
    """What a function, class or object is called, or else what it is assigned to."""
    holder = holder_of(node)
    target = holder["name"] or holder["key"] or holder["property"] or holder["left"]
    if holder.type == "assignment_expression":
        parts = [part for part in dotted(target).split(".") if part not in ("", "prototype", "this")]
        if parts[:2] == ["module", "exports"]:
            parts = parts[1:]
        name = ".".join(parts[1:] if parts[:1] == ["exports"] else parts)
        return name or node["name"].text or ("module.exports" if parts and node.type != "object" else "")
    if holder.type in _HOLDERS and not target.type.endswith("_pattern"):
        return key_text(target)
    exported = holder.type == "export_statement" and node.type != "object"
    return key_text(node["name"]) or ("default" if exported else "")


def definition_of(function: Node) -> Node:
    holder = holder_of(function)
    if holder.type == "variable_declarator" and len(holder.parent.parts) == 1:
        return holder.parent
    return holder if holder.type in _HOLDERS else function


def key_text(key: Node) -> str:
    return key.text[1:-1] if key.type == "string" else key.text


def required(node: Node) -> str:
    """The module, if this is `require("module")`."""
    module = node["arguments"].first
    return module.text[1:-1] if node["function"].text == "require" and module.type == "string" else ""
