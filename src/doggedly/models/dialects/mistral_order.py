"""The history in the form that Mistral's models demand, whoever serves them."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from doggedly.core.text import digest

_FAMILY = re.compile("mistral|mixtral|ministral|magistral|codestral|devstral|pixtral", re.IGNORECASE)


def is_mistral(model: str) -> bool:
    return bool(_FAMILY.search(model))


def for_mistral(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A person never speaks straight after a tool, and a call's id is nine letters or digits."""
    sent: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, HumanMessage) and sent and isinstance(sent[-1], ToolMessage):
            sent.append(AIMessage("Noted."))
        elif isinstance(message, ToolMessage):
            message = message.model_copy(update={"tool_call_id": _short(message.tool_call_id)})
        elif isinstance(message, AIMessage):
            calls = [{**call, "id": _short(call["id"] or "")} for call in message.tool_calls]
            message = message.model_copy(update={"tool_calls": calls})
        sent.append(message)
    return sent


def _short(call_id: str) -> str:
    return call_id if re.fullmatch("[a-zA-Z0-9]{9}", call_id) else digest(call_id)[:9]
