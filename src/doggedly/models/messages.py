"""Reading a reply, and making earlier ones fit to be sent back."""

import json
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from doggedly.core.ports.models import Finish, Request, Tokens
from doggedly.core.text import storable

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


def finish_of(message: AIMessage) -> Finish:
    """A reply is whole only if its ending is known to mean that, or if its client reports no endings."""
    if message.additional_kwargs.get("refusal"):
        return "refusal"
    endings = odd_endings(message)
    for ending in (message.response_metadata.get("normalized_finish_reason"), *endings):
        if ending in _FINISHES:
            return _FINISHES[ending]
    return "invalid" if endings else "stop"


def odd_endings(message: AIMessage) -> list[str]:
    """The provider's words for how the reply ended, other than those for a whole one."""
    given = filter(None, map(message.response_metadata.get, _FINISH_KEYS))
    endings = (str(getattr(each, "name", each)).lower() for each in given)
    return [ending for ending in endings if not _WHOLE.fullmatch(ending)]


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
        cache_write_1h=total("1h_input_tokens"),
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
        elif isinstance(message, AIMessage) and isinstance(message.content, list):
            message = message.model_copy(update={"content": list(map(_as_it_came, message.content))})
        if isinstance(message.content, str) and (text := storable(message.content)) != message.content:
            message = message.model_copy(update={"content": text})  # clients cannot encode a lone surrogate
        sent.append(message)
    return sent


def _as_it_came(block: Any) -> Any:
    return block | {"type": "text"} if isinstance(block, dict) and block.get("type") == COMMENTARY else block


def _plain(message: AIMessage) -> AIMessage:
    """Text and calls only. Servers refuse malformed arguments in a history, so those become empty."""
    emptied: list[Any] = [
        {"name": call["name"] or "unknown", "args": {}, "id": call["id"]}
        for call in message.invalid_tool_calls
    ]
    return AIMessage(str(message.text), tool_calls=[*message.tool_calls, *emptied])
