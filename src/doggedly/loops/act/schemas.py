"""Tools as one structured-output schema, in the subset of JSON Schema that every provider takes."""

import json
from collections.abc import Sequence
from contextlib import suppress

from doggedly.core.run import Json
from doggedly.core.text import one_line

ANSWER = "final_answer"

_SCALARS = ("string", "integer", "number", "boolean")


def choice(functions: Sequence[Json]) -> Json:
    """A call of one of the functions, or the answer."""
    options = [_call(function["name"], _arguments(function)) for function in functions]
    answer = _call(ANSWER, {"answer": {"type": "string"}})
    return {"title": "Step", **_closed({"call": {"anyOf": [*options, answer]} if options else answer})}


def signature(function: Json) -> str:
    """One line for the prompt: a grammar constrains a model but tells it nothing."""
    required = function["parameters"].get("required", [])
    parts, notes = [], []
    for name, node in _properties(function).items():
        plain = _plain(node)
        kind = _describe(plain) if plain else f"a string holding JSON like {one_line(json.dumps(node), 600)}"
        parts.append(f"{name}: {kind}{'' if name in required else ' or null'}")
        if node.get("description"):
            notes.append(f"{name}: {node['description']}")
    return " ".join([f"{function['name']}({', '.join(parts)}):", *function["description"].split(), *notes])


def decode(function: Json, arguments: Json) -> Json:
    """Undo what `choice` asked for: null means left out, and a rich value came as JSON in a string."""
    required = function["parameters"].get("required", [])
    decoded = {name: value for name, value in arguments.items() if value is not None or name in required}
    for name, node in _properties(function).items():
        if isinstance(decoded.get(name), str) and not _plain(node):
            with suppress(ValueError, RecursionError):
                decoded[name] = json.loads(decoded[name])
    return decoded


def _properties(function: Json) -> dict[str, Json]:
    # A schema may be just `true`.
    found = function["parameters"].get("properties", {})
    return {name: node if isinstance(node, dict) else {} for name, node in found.items()}


def _arguments(function: Json) -> Json:
    required = function["parameters"].get("required", [])
    nodes = {name: _plain(node) or {"type": "string"} for name, node in _properties(function).items()}
    return {n: node if n in required else {"anyOf": [node, {"type": "null"}]} for n, node in nodes.items()}


def _plain(node: Json) -> Json | None:
    """Scalars and lists of them, optional or not. None for anything richer."""
    options = [option for option in node.get("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1 and isinstance(options[0], dict):
        return _plain(options[0])
    if node.get("type") in _SCALARS:
        return {key: node[key] for key in ("type", "enum") if key in node}
    if node.get("type") == "array" and isinstance(node.get("items"), dict):
        items = _plain(node["items"])
        return {"type": "array", "items": items} if items else None
    return None


def _describe(node: Json) -> str:
    if "enum" in node:
        return " | ".join(map(json.dumps, node["enum"]))
    return f"list of {_describe(node['items'])}" if node["type"] == "array" else str(node["type"])


def _call(name: str, arguments: Json) -> Json:
    return _closed({"tool": {"type": "string", "enum": [name]}, "arguments": _closed(arguments)})


def _closed(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
