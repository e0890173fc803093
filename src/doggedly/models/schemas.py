"""One JSON Schema, in the form that each kind of server takes."""

import json
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import unquote

from langchain_core.messages import BaseMessage, SystemMessage

from doggedly.base.text import Json

_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems"),
)
# A grammar spells out each repetition, and llama.cpp gives up at 2,000.
_LONGEST_REPETITION = 1999
_COMBINATORS = ("anyOf", "oneOf", "allOf")
_MAX_REFERENCES = 6


def without_bounds(schema: Json) -> Json:
    """Move a schema's bounds, some of which hosted APIs refuse, into descriptions that the model reads."""
    return _bounds_to_description(schema, grammar=False)


def for_grammar(schema: Json) -> Json:
    """Drop the bounds that a grammar cannot take. Lengths stay: they stop a small model from rambling."""
    return _bounds_to_description(schema, grammar=True)


def _bounds_to_description(node: Json, *, grammar: bool) -> Json:
    dropped = _beyond_grammars(node) if grammar else [key for key in _BOUNDS if key in node]
    kept = {key: value for key, value in node.items() if key not in dropped}
    if dropped:
        bounds = ", ".join(f"{key}: {node[key]}" for key in dropped)
        kept["description"] = f"{node.get('description', '')} ({bounds})".lstrip()
    if "properties" in kept:
        children = kept["properties"].items()
        kept["properties"] = {
            name: _bounds_to_description(child, grammar=grammar) for name, child in children
        }
    if isinstance(kept.get("items"), dict):
        kept["items"] = _bounds_to_description(kept["items"], grammar=grammar)
    if "anyOf" in kept:
        kept["anyOf"] = [_bounds_to_description(child, grammar=grammar) for child in kept["anyOf"]]
    return kept


def _beyond_grammars(node: Json) -> Collection[str]:
    long = [key for key in ("maxLength", "maxItems") if node.get(key, 0) > _LONGEST_REPETITION]
    return long + ["pattern"] * ("pattern" in node)  # each server knows another subset of regex


def openai_envelope(schema: Json) -> Json:
    """Wrap a schema in OpenAI's envelope."""
    title = "".join(c if c.isascii() and c.isalnum() else "_" for c in schema.get("title", "Reply"))
    return {"name": title[:64], "schema": schema, "strict": True}


def with_schema_in_prompt(messages: Sequence[BaseMessage], schema: Json) -> list[BaseMessage]:
    """Add the schema to the system prompt, for a model that cannot be held to it."""
    order = f"Reply with only a JSON object that fits this JSON Schema:\n{json.dumps(schema)}"
    if messages and isinstance(messages[0], SystemMessage):
        return [SystemMessage(f"{messages[0].text}\n\n{order}"), *messages[1:]]
    return [SystemMessage(order), *messages]


def portable_tool(tool: Json) -> Json:
    """Rewrite a tool in a form that every provider takes."""
    if "function" not in tool:
        return tool  # one of the provider's own
    function = with_object_root(tool)["function"]
    return tool | {"function": function | {"parameters": _with_items(function["parameters"])}}


def _with_items(node: Any) -> Any:
    """Give each array `items`. OpenAI and Azure refuse one without, which is how Pydantic writes a tuple."""
    if isinstance(node, list):
        return [_with_items(each) for each in node]
    if not isinstance(node, dict):
        return node
    kinds = node.get("type")
    is_array = kinds == "array" or (isinstance(kinds, list) and "array" in kinds)
    copy = {key: _with_items(value) for key, value in node.items()}
    return copy | {"items": {}} if is_array and "items" not in node else copy


def with_object_root(tool: Json) -> Json:
    """Make the top of a tool's schema a plain object, as providers demand. The description keeps the rest."""
    function = dict(tool["function"])
    given = function.get("parameters") or {}
    schema = resolve_reference(given, given)
    rules = {key: schema.pop(key) for key in (*_COMBINATORS, "not") if key in schema}
    branches = [each for key in _COMBINATORS for each in rules.get(key, ()) if isinstance(each, dict)]
    parts = [*(resolve_reference(branch, given) for branch in branches), schema]
    fields = {name: node for part in parts for name, node in (part.get("properties") or {}).items()}
    schema.pop("$schema", None)  # Gemini refuses it
    function["parameters"] = schema | {"type": "object", "properties": fields}
    if rules:
        rule = f"The arguments must also fit: {json.dumps(rules)}"
        function["description"] = f"{function.get('description', '')}\n{rule}".lstrip()
    return tool | {"function": function}


def without_references(tool: Json) -> Json:
    """Inline a tool's references, for Ollama and Gemini. One that leads back to itself becomes any object."""
    root = tool["function"].get("parameters", {})

    def inline(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(each, inside) for each in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            too_deep = reference in inside or len(inside) == _MAX_REFERENCES
            return (
                {"type": "object"}
                if too_deep
                else inline(resolve_reference(node, root), (*inside, reference))
            )
        return {key: inline(value, inside) for key, value in node.items() if key != "$defs"}

    return tool | {"function": tool["function"] | {"parameters": inline(root, ())}}


def resolve_reference(node: Json, root: Json) -> Json:
    """Return the schema that a `$ref` names, with what stands beside the reference."""
    start, *steps = unquote(str(node.get("$ref", ""))).split("/")
    target: Any = root if start == "#" else None
    for step in steps:
        children = {str(n): each for n, each in enumerate(target)} if isinstance(target, list) else target
        name = step.replace("~1", "/").replace("~0", "~")
        target = children.get(name) if isinstance(children, dict) else None
    return (target if isinstance(target, dict) else {}) | {
        key: value for key, value in node.items() if key != "$ref"
    }
