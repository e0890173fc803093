"""Reading a reply, and making earlier ones fit to be sent back."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from doggedly.core.ports.models import Finish, Request, Tokens
from doggedly.core.text import storable

AUTHOR = "doggedly_model"
"""Names the model in a reply that can go back to it exactly as it came."""
# Typical rather than cautious: this count refuses prompts, and must not refuse one that fits.
_CHARS_PER_TOKEN = 4
_FINISH_KEYS = ("normalized_finish_reason", "done_reason", "finish_reason", "stop_reason", "stopReason")
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "incomplete": "length",
    "refusal": "refusal",
    "content_filter": "refusal",
    "content_filtered": "refusal",
    "guardrail_intervened": "refusal",
    "safety": "refusal",
    "blocklist": "refusal",
    "prohibited_content": "refusal",
    "recitation": "refusal",
    "spii": "refusal",
    "model_length": "overflow",
    "context_exceeded": "overflow",
    "model_context_window_exceeded": "overflow",
    "schema_enforcement_failed": "invalid",
    "insufficient_system_resource": "invalid",
    "malformed_function_call": "invalid",
    "malformed_model_output": "invalid",
    "malformed_tool_use": "invalid",
    "unexpected_tool_call": "invalid",
    "pause_turn": "invalid",
    "abort": "invalid",
    "error": "invalid",
    "failed": "invalid",
}


def finish_of(message: AIMessage) -> Finish:
    if message.additional_kwargs.get("refusal"):
        return "refusal"
    reasons = (str(message.response_metadata.get(key)).lower() for key in (*_FINISH_KEYS, "status"))
    return next((_FINISHES[reason] for reason in reasons if reason in _FINISHES), "stop")


def tokens_of(message: AIMessage, request: Request) -> Tokens:
    """Estimated where the server gave no count, so that a token budget still binds."""
    usage: Any = message.usage_metadata or {}
    details = usage.get("input_token_details") or {}

    def total(*endings: str) -> int:  # service tiers put a prefix on the keys
        return sum(count or 0 for key, count in details.items() if key.endswith(endings))

    return Tokens(
        input=usage.get("input_tokens") or estimate_prompt(request),
        output=usage.get("output_tokens") or _size(message) // _CHARS_PER_TOKEN,
        cache_read=total("cache_read"),
        cache_write=max(total("cache_creation"), total("5m_input_tokens", "1h_input_tokens")),
    )


def estimate_prompt(request: Request) -> int:
    size = sum(_size(message) + 16 for message in request.messages)
    return (size + (len(json.dumps(list(request.tools))) if request.tools else 0)) // _CHARS_PER_TOKEN


def _size(message: BaseMessage) -> int:
    """In bytes, since scripts that need more of them also need more tokens."""
    calls = "".join(f"{call['name']}{call['args']}" for call in getattr(message, "tool_calls", ()))
    return len(f"{message.text}{calls}".encode(errors="replace"))


def outgoing(messages: Sequence[BaseMessage], author: str) -> list[BaseMessage]:
    """A model gets its own replies back whole, thinking included. Another's would be refused."""
    sent = []
    for message in messages:
        if isinstance(message, AIMessage) and message.response_metadata.get(AUTHOR) != author:
            message = _plain(message)
        if isinstance(message.content, str) and (text := storable(message.content)) != message.content:
            message = message.model_copy(update={"content": text})  # clients cannot encode a lone surrogate
        sent.append(message)
    return sent


def _plain(message: AIMessage) -> AIMessage:
    """Text and calls only. Servers refuse malformed arguments in a history, so those become empty."""
    emptied: list[Any] = [
        {"name": call["name"] or "unknown", "args": {}, "id": call["id"]}
        for call in message.invalid_tool_calls
    ]
    return AIMessage(str(message.text), tool_calls=[*message.tool_calls, *emptied])
