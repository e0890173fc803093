"""Putting any model's reply in order, once, before it is stored, and making it fit to be sent back."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import tool_call

from doggedly.base.text import Json, digest, storable
from doggedly.models.model import Finish, Reply, Request, Tokens
from doggedly.models.reasoning import decode_if_json, split_calls, split_reasoning
from doggedly.models.schemas import resolve_reference

AUTHOR = "doggedly_model"
"""Names the model in a reply that can go back to it exactly as it came."""
COMMENTARY = "commentary"
"""The type of a block of text that the model wrote on its way to the answer. It is not in `message.text`."""
# Typical rather than cautious: this count refuses prompts, and must not refuse one that fits.
_CHARS_PER_TOKEN = 4
_FINISH_KEYS = ("done_reason", "finish_reason", "stop_reason", "stopReason", "status")
# The endings of a whole reply. LangChain joins an ending that a stream sends twice.
_WHOLE = re.compile(
    "(stop|stop_sequence|end_turn|eos|eos_token|completed?|tool_use|tool_calls?|function_call)+"
)
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "incomplete": "length",
    "continuation": "length",
    "refusal": "refusal",
    "content_filter": "refusal",
    "content_filtered": "refusal",
    "guardrail_intervened": "refusal",
    "safety": "refusal",
    "blocklist": "refusal",
    "prohibited_content": "refusal",
    "recitation": "refusal",
    "spii": "refusal",
    "escalation": "refusal",
    "model_armor": "refusal",
    "model_length": "overflow",
    "context_exceeded": "overflow",
    "model_context_window_exceeded": "overflow",
}

_JSON_TYPES = {list: "array", dict: "object", bool: "boolean", int: "integer", float: "number"}
_MAX_DEPTH = 10
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", COMMENTARY)


def finish_of(message: AIMessage) -> Finish:
    """Say how a reply ended. It is whole only if its ending is known to mean that, or none is reported."""
    if message.additional_kwargs.get("refusal"):
        return "refusal"
    endings = odd_endings(message)
    for ending in (message.response_metadata.get("normalized_finish_reason"), *endings):
        if ending in _FINISHES:
            return _FINISHES[ending]
    return "invalid" if endings else "stop"


def odd_endings(message: AIMessage) -> list[str]:
    """List the provider's words for how the reply ended, other than those for a whole one."""
    given = filter(None, map(message.response_metadata.get, _FINISH_KEYS))
    endings = (str(getattr(each, "name", each)).lower() for each in given)
    return [ending for ending in endings if not _WHOLE.fullmatch(ending)]


def tokens_of(message: AIMessage, request: Request) -> Tokens:
    """Count a call's tokens, by estimate if the server gave no count, so that a token budget still binds."""
    usage: Any = message.usage_metadata or {}
    details = usage.get("input_token_details") or {}

    def total(*endings: str) -> int:  # service tiers put a prefix on the keys
        return sum(count or 0 for key, count in details.items() if key.endswith(endings))

    return Tokens(
        input=usage.get("input_tokens") or estimate_prompt(request),
        output=usage.get("output_tokens") or _size(message) // _CHARS_PER_TOKEN,
        cache_read=total("cache_read"),
        cache_write=max(total("cache_creation"), total("5m_input_tokens", "1h_input_tokens")),
        cache_write_1h=total("1h_input_tokens"),
    )


def estimate_prompt(request: Request) -> int:
    size = sum(_size(message) + 16 for message in request.messages)
    return (size + (len(json.dumps(list(request.tools))) if request.tools else 0)) // _CHARS_PER_TOKEN


def _size(message: BaseMessage) -> int:
    """Measure a message in bytes, since scripts that need more of them also need more tokens."""
    calls = "".join(f"{call['name']}{call['args']}" for call in getattr(message, "tool_calls", ()))
    return len(f"{message.text}{calls}".encode(errors="replace"))


def outgoing(messages: Sequence[BaseMessage], author: str) -> list[BaseMessage]:
    """Prepare messages for a model. Only its own replies keep their thinking: another's would be refused."""
    sent = []
    for message in messages:
        if isinstance(message, AIMessage) and message.response_metadata.get(AUTHOR) != author:
            message = _plain(message)
        elif isinstance(message, AIMessage) and isinstance(message.content, list):
            message = message.model_copy(update={"content": list(map(_as_it_came, message.content))})
        if isinstance(message.content, str) and (text := storable(message.content)) != message.content:
            message = message.model_copy(update={"content": text})  # clients cannot encode a lone surrogate
        sent.append(message)
    return sent


def _as_it_came(block: Any) -> Any:
    return block | {"type": "text"} if isinstance(block, dict) and block.get("type") == COMMENTARY else block


def _plain(message: AIMessage) -> AIMessage:
    """Keep only a reply's text and calls. Malformed arguments, which servers refuse, become empty."""
    emptied: list[Any] = [
        {"name": call["name"] or "unknown", "args": {}, "id": call["id"]}
        for call in message.invalid_tool_calls
    ]
    return AIMessage(str(message.text), tool_calls=[*message.tool_calls, *emptied])


def normalized(reply: Reply, request: Request) -> Reply:
    """Reduce a reply's text to the answer, and give each call once, with an id and well-typed arguments."""
    message = reply.message.model_copy(deep=True)
    functions = [tool["function"] for tool in request.tools if "function" in tool]
    tools = {function["name"]: function.get("parameters", {}) for function in functions}
    _set_commentary_aside(message)
    said = str(message.text)
    text, reasoning = split_reasoning(said)
    if reasoning:
        message.response_metadata["reasoning"] = reasoning
    sent: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    calls = sent
    if not sent and not (request.schema and text.lstrip().startswith("{")):
        text, calls = split_calls(text, tools)
    calls = list(_distinct_calls(map(_repaired, calls), request))
    message.tool_calls = [call for call in calls if isinstance(call["args"], dict)]
    message.invalid_tool_calls = [call for call in calls if not isinstance(call["args"], dict)]
    if calls != sent or message.invalid_tool_calls:
        # The provider's own record of the calls no longer matches, so only text and calls go back to it.
        message.response_metadata.pop(AUTHOR, None)
    for call in message.tool_calls:
        schema = tools.get(call["name"], {})
        call["args"] = _coerce_to_schema(call["args"], schema, schema, 0)
    if text != said:
        _set_text(message, text)
    return replace(reply, message=message)


def _set_commentary_aside(message: AIMessage) -> None:
    """Mark commentary by OpenAI's phases. Beside a final answer, all other text is commentary."""
    blocks = _text_blocks(message)
    phases = [block.get("phase") or block.get("extras", {}).get("phase") for block in blocks]
    for block, phase in zip(blocks, phases, strict=True):
        if phase != "final_answer" and (phase == "commentary" or "final_answer" in phases):
            block["type"] = COMMENTARY


def _text_blocks(message: AIMessage) -> list[Json]:
    return [block for block in message.content if isinstance(block, dict) and block.get("type") == "text"]


def _repaired(call: Any) -> Any:
    """Decode a call's arguments, which some servers encode twice, or write as `null` for none."""
    arguments = {} if call["args"] == "null" else decode_if_json(decode_if_json(call["args"]))
    if isinstance(call["args"], str) and isinstance(arguments, dict) and call["name"]:
        return tool_call(name=call["name"], args=arguments, id=call["id"])
    return call


def _distinct_calls(calls: Iterator[Any], request: Request) -> Iterator[Any]:
    """Drop repeated calls and fill in ids. Two that differ only in id both stay: the model may mean it."""
    seen, ids = set(), set()
    for number, call in enumerate(calls):
        name = digest([call["id"] or None, call["name"], call["args"]])
        if name not in seen:
            seen.add(name)
            if not call["id"] or call["id"] in ids:
                place = [request.prompt, request.index, len(request.messages), number, name]
                call = {**call, "id": f"call_{digest(place)[:24]}"}
            ids.add(call["id"])
            yield call


def _coerce_to_schema(value: Any, schema: Any, root: Json, depth: int) -> Any:
    """Decode each string for which the schema allows no string, but allows what the string holds."""
    options = list(_alternatives(schema, root, depth))
    types = {kind for option in options for kind in _types(option)}
    if isinstance(value, str) and "string" not in types:
        found = decode_if_json(value)
        kind = "null" if found is None else _JSON_TYPES.get(type(found))
        value = found if kind in types or (kind == "integer" and "number" in types) else value

    def inner(key: str | int, item: Any) -> Any:
        schemas = {
            id(each): each for option in options if isinstance(each := _child_schema(option, key), dict)
        }
        return _coerce_to_schema(item, {"anyOf": schemas.values()}, root, depth + 1) if schemas else item

    if isinstance(value, dict):
        return {key: inner(key, item) for key, item in value.items()}
    return [inner(*each) for each in enumerate(value)] if isinstance(value, list) else value


def _child_schema(option: Json, key: str | int) -> Any:
    """Return the schema of an object's field, or of a list's item."""
    if isinstance(key, str):
        return (option.get("properties") or {}).get(key, option.get("additionalProperties"))
    first = option.get("prefixItems", ())
    return first[key] if key < len(first) else option.get("items")


def _alternatives(schema: Any, root: Json, depth: int) -> Iterator[Json]:
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return
    branches = [branch for key in ("anyOf", "oneOf", "allOf") for branch in schema.get(key, ())]
    if "$ref" in schema:
        branches.append(resolve_reference(schema, root))
    if not branches or schema.keys() & {"type", "properties"}:
        yield schema
    for branch in branches:
        yield from _alternatives(branch, root, depth + 1)


def _types(option: Json) -> list[str]:
    if "type" not in option and (values := [option["const"]] if "const" in option else option.get("enum")):
        return [_JSON_TYPES.get(type(value), "string") for value in values if value is not None]
    # With no hint of a type, a string is as good as anything.
    kinds = option.get("type", "object" if "properties" in option else "string")
    return kinds if isinstance(kinds, list) else [kinds]


def _set_text(message: AIMessage, text: str) -> None:
    if isinstance(message.content, str):
        message.content = text
        return
    others = [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
    thoughts = [block for block in others if block.get("type") in _THOUGHTS]
    phase = next(({"phase": block["phase"]} for block in _text_blocks(message) if "phase" in block), {})
    words: list[Any] = [{"type": "text", "text": text, **phase}] if text else []
    message.content = [*thoughts, *words, *(block for block in others if block not in thoughts)]
