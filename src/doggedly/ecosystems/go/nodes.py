"""Small questions about Go's syntax trees."""

from doggedly.ecosystems.common.tree import NOTHING, Node

FUNCTIONS = ("function_declaration", "method_declaration", "func_literal")


def function_name(function: Node) -> str:
    """`Cart.Total` for a method."""
    receiver = next(function["receiver"].find("type_identifier"), NOTHING)
    return f"{receiver.text}.{function['name'].text}" if receiver else function["name"].text


def names(declaration: Node) -> list[Node]:
    return [part for part in declaration.parts if part.field == "name"]


def result_types(function: Node) -> list[Node]:
    result = function["result"]
    if result.type != "parameter_list":
        return [result] if result else []
    return [part["type"] for part in result.parts for _ in range(len(names(part)) or 1)]
