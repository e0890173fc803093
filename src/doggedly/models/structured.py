"""Structured output: a schema that every provider takes, and a strict reading of the reply."""

import json
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from doggedly.base.errors import UnusableReply
from doggedly.base.text import Json
from doggedly.base.validation import explain
from doggedly.models.model import Reply

M = TypeVar("M", bound=BaseModel)

_MAX_DEPTH = 20
_MAX_STARTS = 20


@lru_cache(maxsize=256)
def portable_schema(model: type[BaseModel]) -> Json:
    """Return a model's schema with no references, closed objects and every field required.

    Each provider drops the bounds that it refuses.
    """
    schema = model.model_json_schema()
    return {**_flatten(schema, schema.get("$defs", {}), 0), "title": model.__name__}


def _flatten(node: Json, definitions: Json, depth: int) -> Json:
    if depth > _MAX_DEPTH:
        raise TypeError(
            f"A schema for structured output cannot be recursive or over {_MAX_DEPTH} levels deep."
        )

    def inner(child: Json) -> Json:
        return _flatten(child, definitions, depth + 1)

    if "$ref" in node:
        return inner(definitions[node["$ref"].rpartition("/")[2]])
    flat = {key: value for key, value in node.items() if key not in ("$defs", "title", "default")}
    if "properties" in flat:
        flat["properties"] = {name: inner(child) for name, child in flat["properties"].items()}
        flat |= {"required": list(flat["properties"]), "additionalProperties": False}
    if "items" in flat:
        flat["items"] = inner(flat["items"])
    if "anyOf" in flat:
        flat["anyOf"] = [inner(child) for child in flat["anyOf"]]
    return flat


async def until_valid(
    role: str,
    schema: type[M],
    ask: Callable[[str | None], Awaitable[Reply]],
    *,
    check: Callable[[M], object] | None = None,
    tries: int = 3,
) -> M:
    """Ask until a reply fits `schema` and `check`. After the first time, `ask` gets a correction to send."""
    problem, correction = "it was never asked", None
    for _ in range(tries):
        reply = await ask(correction)
        if reply.finish == "refusal":
            raise UnusableReply(f"The {role}'s model refused. Reword the request or use another model.")
        try:
            value = read(reply, schema)
            if check:
                check(value)
        except ValueError as error:
            problem = str(error)
        else:
            return value
        correction = f"That cannot be used: {problem}\nReply again, with only the JSON object."
    raise UnusableReply(f"The {role} gave no usable answer in {tries} tries: {problem}")


def read(reply: Reply, model: type[M]) -> M:
    """Parse a reply, or raise ValueError for the model. The finish comes first: clients repair cut JSON."""
    if reply.finish in ("length", "overflow"):
        raise ValueError("the reply was cut off at the output limit. Be briefer.")
    if reply.finish != "stop":
        raise ValueError("the reply was malformed.")
    try:
        return model.model_validate(_first_object(reply.text))
    except ValidationError as error:
        raise ValueError(explain(error, model)) from None


def _first_object(text: str) -> Any:
    """Find the first JSON object. Models without a grammar put fences or a sentence around it."""
    start = text.find("{")
    for _ in range(_MAX_STARTS):
        if start < 0:
            break
        try:
            return json.JSONDecoder(strict=False).raw_decode(text, start)[0]
        except json.JSONDecodeError as error:
            # Skip what was read, so that a part of a broken object is not taken for the whole.
            start = text.find("{", max(error.pos, start + 1))
        except RecursionError:
            break
    raise ValueError("the reply holds no valid JSON object.")
