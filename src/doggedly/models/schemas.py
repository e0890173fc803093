"""One JSON Schema, in the form that each kind of server takes."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from doggedly.core.run import Json

_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems"),
)
# A grammar spells out each repetition, and llama.cpp gives up at 2,000.
_LONGEST_REPETITION = 1999
_COMBINATORS = ("anyOf", "oneOf", "allOf")
_MAX_REFERENCES = 6


def without_bounds(schema: Json) -> Json:
    """For hosted APIs, which refuse some of them. The model still reads them, in the description."""
    return _moved(schema, grammar=False)


def for_grammar(schema: Json) -> Json:
    """Lengths stay, because they are what stops a small model from rambling."""
    return _moved(schema, grammar=True)


def _moved(node: Json, *, grammar: bool) -> Json:
    dropped = _beyond_grammars(node) if grammar else [key for key in _BOUNDS if key in node]
    kept = {key: value for key, value in node.items() if key not in dropped}
    if dropped:
        bounds = ", ".join(f"{key}: {node[key]}" for key in dropped)
        kept["description"] = f"{node.get('description', '')} ({bounds})".lstrip()
    if "properties" in kept:
        children = kept["properties"].items()
        kept["properties"] = {name: _moved(child, grammar=grammar) for name, child in children}
    if isinstance(kept.get("items"), dict):
        kept["items"] = _moved(kept["items"], grammar=grammar)
    if "anyOf" in kept:
        kept["anyOf"] = [_moved(child, grammar=grammar) for child in kept["anyOf"]]
    return kept


def _beyond_grammars(node: Json) -> Collection[str]:
    long = [key for key in ("maxLength", "maxItems") if node.get(key, 0) > _LONGEST_REPETITION]
    return long + ["pattern"] * ("pattern" in node)  # each server knows another subset of regex


def named(schema: Json) -> Json:
    """OpenAI's envelope."""
    title = "".join(c if c.isascii() and c.isalnum() else "_" for c in schema.get("title", "Reply"))
    return {"name": title[:64], "schema": schema, "strict": True}


def described(messages: Sequence[BaseMessage], schema: Json) -> list[BaseMessage]:
    """With the schema in the system prompt, for a model that cannot be held to it."""
    order = f"Reply with only a JSON object that fits this JSON Schema:\n{json.dumps(schema)}"
    if messages and isinstance(messages[0], SystemMessage):
        return [SystemMessage(f"{messages[0].text}\n\n{order}"), *messages[1:]]
    return [SystemMessage(order), *messages]


def with_object_root(tool: Json) -> Json:
    """Claude and Ollama take no alternatives at the top of a tool's schema. The description keeps them."""
    function = tool.get("function", {})
    schema = function.get("parameters", {})
    if not (rules := {key: schema[key] for key in _COMBINATORS if key in schema}):
        return tool
    branches = [resolved(branch, schema) for each in rules.values() for branch in each]
    fields = {name: node for each in (*branches, schema) for name, node in each.get("properties", {}).items()}
    parameters = {key: schema[key] for key in schema if key not in rules} | {
        "type": "object",
        "properties": fields,
    }
    description = (
        f"{function.get('description', '')}\nThe arguments must also fit: {json.dumps(rules)}".lstrip()
    )
    return tool | {"function": function | {"description": description, "parameters": parameters}}


def inlined(tool: Json) -> Json:
    """Without references, which Ollama does not follow. One that leads back to itself becomes any object."""
    root = tool["function"].get("parameters", {})

    def inline(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(each, inside) for each in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            too_deep = reference in inside or len(inside) == _MAX_REFERENCES
            return {"type": "object"} if too_deep else inline(resolved(node, root), (*inside, reference))
        return {key: inline(value, inside) for key, value in node.items() if key != "$defs"}

    return tool | {"function": tool["function"] | {"parameters": inline(root, ())}}


def resolved(node: Json, root: Json) -> Json:
    """The schema that a `$ref` names, with what stands beside the reference."""
    definitions: Json = root.get("$defs") or root.get("definitions") or {}
    target = definitions.get(str(node.get("$ref", "")).rpartition("/")[2])
    return (target if isinstance(target, dict) else {}) | {
        key: value for key, value in node.items() if key != "$ref"
    }
