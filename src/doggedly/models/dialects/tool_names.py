"""Gemini refuses a tool whose name starts with a digit or a dash, as those of some MCP servers do.

Such a tool has an alias on the wire alone, so that approvals and stored runs keep its real name.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from doggedly.core.ports.models import Request
from doggedly.core.text import digest

_Message = TypeVar("_Message", bound=BaseMessage)


def aliases(request: Request) -> dict[str, str]:
    """From real name to alias."""
    names = {tool["function"]["name"] for tool in request.tools}
    names |= {
        call["name"] for each in request.messages if isinstance(each, AIMessage) for call in each.tool_calls
    }
    # The digest keeps it apart from other tools, also when the name has to be cut.
    return {
        name: f"_{name[:58]}_{digest(name)[:4]}" for name in names if name[:1].isdigit() or name[:1] == "-"
    }


def aliased(request: Request, names: Mapping[str, str]) -> Request:
    functions = [tool["function"] for tool in request.tools]
    tools = [
        tool | {"function": function | {"name": names.get(function["name"], function["name"])}}
        for tool, function in zip(request.tools, functions, strict=True)
    ]
    return replace(request, tools=tools, messages=[renamed(each, names) for each in request.messages])


def renamed(message: _Message, names: Mapping[str, str]) -> _Message:
    if isinstance(message, ToolMessage) and message.name and message.name in names:
        return message.model_copy(update={"name": names[message.name]})
    if isinstance(message, AIMessage) and names:
        calls = [{**call, "name": names.get(call["name"], call["name"])} for call in message.tool_calls]
        return message.model_copy(update={"tool_calls": calls})
    return message
