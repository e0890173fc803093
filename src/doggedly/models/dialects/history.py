"""A conversation in the form that providers demand. Each change depends only on what came before it."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from doggedly.core.text import digest
from doggedly.models.messages import AUTHOR

_MISTRAL = re.compile("mistral|mixtral|ministral|magistral|codestral|devstral|pixtral", re.IGNORECASE)
# OpenAI limits the length, and Claude the characters.
_PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_MISTRAL_ID = re.compile(r"[a-zA-Z0-9]{9}")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")


def is_mistral(model: str) -> bool:
    return bool(_MISTRAL.search(model))


def portable(messages: Sequence[BaseMessage], *, short_ids: bool) -> list[BaseMessage]:
    """No reply is empty, and each call has a legal name and an id of its own.

    A model's own ids stay, since some hold its signature. With `short_ids`, all are as Mistral wants them.
    """
    sent: list[BaseMessage] = []
    ids: dict[str, str] = {}
    used: set[str] = set()
    for place, message in enumerate(messages):
        if isinstance(message, ToolMessage):
            call_id = ids.get(message.tool_call_id, message.tool_call_id)
            name = message.name and _legal(message.name)
            message = message.model_copy(update={"tool_call_id": call_id, "name": name})
        elif isinstance(message, AIMessage) and message.tool_calls:
            stays = AUTHOR in message.response_metadata and not short_ids
            for old in (call["id"] or "" for call in message.tool_calls):
                fits = (_MISTRAL_ID if short_ids else _PORTABLE_ID).fullmatch(old) and old not in used
                ids[old] = old if stays or fits else digest([place, old])[:9]
                used.add(ids[old])
            message = _with_ids(message, ids)
        elif isinstance(message, AIMessage) and not message.text.strip():
            message = AIMessage("(nothing)")
        sent.append(message)
    return sent


def _with_ids(message: AIMessage, ids: dict[str, str]) -> AIMessage:
    calls = [
        {**call, "id": ids[call["id"] or ""], "name": _legal(call["name"])} for call in message.tool_calls
    ]
    if calls == message.tool_calls:
        return message
    content = message.content
    if isinstance(content, list):  # some clients keep a second copy of each call there
        content = [part for part in content if isinstance(part, str) or part.get("type") not in _CALL_BLOCKS]
    return message.model_copy(update={"tool_calls": calls, "content": content})


def _legal(name: str) -> str:
    """A model may call `functions.look`. Sent back like that, it would have every later request refused."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"


def alternating(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A person speaks neither straight after a tool nor twice in a row."""
    sent: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, HumanMessage) and sent and isinstance(sent[-1], ToolMessage | HumanMessage):
            sent.append(AIMessage("Noted."))
        sent.append(message)
    return sent


def calls_alone(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """For models that take a reply's words or its calls, but not both."""
    return [
        AIMessage("", tool_calls=each.tool_calls) if isinstance(each, AIMessage) and each.tool_calls else each
        for each in messages
    ]
