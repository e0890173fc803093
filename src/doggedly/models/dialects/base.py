"""The base class of dialects, and the rewriting of a conversation into the form that a provider demands.

Each change to a message depends only on what came before it.
"""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar, get_args

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable

from doggedly.base.settings import Effort
from doggedly.base.text import Json, digest
from doggedly.models.dialects.http import whole_reply
from doggedly.models.limits import Limits
from doggedly.models.model import ModelInfo, Request
from doggedly.models.normalize import AUTHOR
from doggedly.models.schemas import portable_tool, with_schema_in_prompt
from doggedly.models.streams import collect

_MISTRAL = re.compile("mistral|mixtral|ministral|magistral|codestral|devstral|pixtral", re.IGNORECASE)
# OpenAI limits the length, and Claude the characters.
_PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_MISTRAL_ID = re.compile(r"[a-zA-Z0-9]{9}")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")

_Message = TypeVar("_Message", bound=BaseMessage)

Option = Literal[
    "schema",
    "temperature",
    "caching",
    "max_tokens",
    "chat_completions",
    "effort",
    "streaming",
    "stream_usage",
    "reasoning",
    "any_order",
    "words_with_calls",
]

# How a server that refuses each option words it.
_COMPLAINTS: dict[Option, str] = {
    "schema": r"response_format|json_schema|output_config(?!\.effort)|output format|text\.format"
    r"|structured output|grammar|schema|invalid format",
    "temperature": "temperature",
    "caching": "cache_?(control|point)|prompt caching",
    "max_tokens": "max_completion_tokens",
    "chat_completions": "/responses",
    "effort": r"effort|not support thinking|thinking.?(level|budget|config|type)|adaptive",
    "streaming": r"\bstream(ing)?\b|InvokeModelWithResponseStream",
    "stream_usage": "stream_options|include_usage",
    "reasoning": "reasoning_(content|details)",
    "any_order": "role '?user'? after role '?tool|tool call id|roles must alternate"
    "|tool result blocks cannot be provided",
    "words_with_calls": "tool use blocks cannot be provided|content or tool_calls, but not both",
}
_LEVELS: tuple[str, ...] = get_args(Effort)
# Choosing a route and summing up gain little from long thought.
_LIGHT_ROLES = ("router", "summarizer")
# From version 4.6 on. An older one refuses adaptive thinking.
ADAPTIVE_CLAUDE = re.compile(r"claude-(?!3|v2|instant|[a-z]+-4(?![-.][6-9]))")


def is_mistral(model: str) -> bool:
    return bool(_MISTRAL.search(model))


def portable_messages(messages: Sequence[BaseMessage], *, short_ids: bool) -> list[BaseMessage]:
    """Rewrite messages so that no reply is empty, and each call has a legal name and an id of its own.

    A model's own ids stay, since some hold its signature. With `short_ids`, all are as Mistral wants them.
    """
    sent: list[BaseMessage] = []
    ids: dict[str, str] = {}
    used: set[str] = set()
    for place, message in enumerate(messages):
        if isinstance(message, ToolMessage):
            call_id = ids.get(message.tool_call_id, message.tool_call_id)
            name = message.name and _legal_name(message.name)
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
        {**call, "id": ids[call["id"] or ""], "name": _legal_name(call["name"])}
        for call in message.tool_calls
    ]
    if calls == message.tool_calls:
        return message
    content = message.content
    if isinstance(content, list):  # some clients keep a second copy of each call there
        content = [part for part in content if isinstance(part, str) or part.get("type") not in _CALL_BLOCKS]
    return message.model_copy(update={"tool_calls": calls, "content": content})


def _legal_name(name: str) -> str:
    """Make a tool name legal. Sent back, one such as `functions.look` gets every later request refused."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"


def with_alternating_roles(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Insert replies, so that a person speaks neither straight after a tool nor twice in a row."""
    sent: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, HumanMessage) and sent and isinstance(sent[-1], ToolMessage | HumanMessage):
            sent.append(AIMessage("Noted."))
        sent.append(message)
    return sent


def without_words_beside_calls(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Drop the words of replies that have calls, for models that do not take both."""
    return [
        AIMessage("", tool_calls=each.tool_calls) if isinstance(each, AIMessage) and each.tool_calls else each
        for each in messages
    ]


def tool_aliases(request: Request) -> dict[str, str]:
    """Map tool names that start with a digit or a dash, as some MCP servers' do, to aliases.

    Gemini refuses such names. An alias is used on the wire alone, so that approvals and stored runs keep the
    real name.
    """
    names = {tool["function"]["name"] for tool in request.tools}
    names |= {
        call["name"] for each in request.messages if isinstance(each, AIMessage) for call in each.tool_calls
    }
    # The digest keeps it apart from other tools, also when the name has to be cut.
    return {
        name: f"_{name[:58]}_{digest(name)[:4]}" for name in names if name[:1].isdigit() or name[:1] == "-"
    }


def with_tool_aliases(request: Request, names: Mapping[str, str]) -> Request:
    functions = [tool["function"] for tool in request.tools]
    tools = [
        tool | {"function": function | {"name": names.get(function["name"], function["name"])}}
        for tool, function in zip(request.tools, functions, strict=True)
    ]
    return replace(
        request, tools=tools, messages=[with_renamed_tools(each, names) for each in request.messages]
    )


def with_renamed_tools(message: _Message, names: Mapping[str, str]) -> _Message:
    if isinstance(message, ToolMessage) and message.name and message.name in names:
        return message.model_copy(update={"name": names[message.name]})
    if isinstance(message, AIMessage) and names:
        calls = [{**call, "name": names.get(call["name"], call["name"])} for call in message.tool_calls]
        return message.model_copy(update={"tool_calls": calls})
    return message


class Dialect(ABC):
    """Builds one provider's client and requests, and remembers which options its server has refused."""

    silence: float | None = None
    """The longest wait for a chunk, if the client has no time-out of its own."""
    running_totals = True
    """The usage in a stream's chunk is the sum so far."""
    effort_levels: Sequence[str] | None = None
    """Those that the model is known to take. With None, the user's choice is tried."""
    caches_on_request = False
    """The model caches a prompt only when it is asked to."""
    base_model: str | None = None
    """The model that answers, where the name is only an alias of it."""

    def __init__(self) -> None:
        self.refused: set[Option] = set()

    @abstractmethod
    async def limits(self) -> Limits: ...

    @abstractmethod
    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage: ...

    @abstractmethod
    async def close(self) -> None: ...

    def optional(self, request: Request) -> set[Option]:
        """Return the options that this request would use, and can do without."""
        used: set[Option] = {"streaming", "any_order", "words_with_calls"}
        if request.schema:
            used.add("schema")
        if self._wanted_effort(request):
            used.add("effort")
        # Writing to the cache costs extra, so not for a prompt that is sent once.
        if self.caches_on_request and (request.tools or len(request.messages) > 2):
            used.add("caching")
        return used

    def uses(self, option: Option, request: Request) -> bool:
        return option in self.optional(request) - self.refused

    def caching(self, request: Request) -> dict[str, Any]:
        return {"cache_control": {"type": "ephemeral"}} if self.uses("caching", request) else {}

    def effort(self, request: Request) -> str | None:
        """Return the reasoning effort to send. None leaves it to the provider."""
        return self._wanted_effort(request) if self.uses("effort", request) else None

    def claude_reasoning(self, model: str, request: Request) -> Json:
        """Return Claude's reasoning fields, for any cloud. With an effort alone, some models do not think."""
        if not (effort := self.effort(request)):
            return {}
        thinks = request.effort not in (None, "none") and ADAPTIVE_CLAUDE.search(model)
        return {"output_config": {"effort": effort}} | ({"thinking": {"type": "adaptive"}} if thinks else {})

    def _wanted_effort(self, request: Request) -> str | None:
        if self.effort_levels is None:
            return request.effort
        wanted = request.effort or ("low" if request.role in _LIGHT_ROLES else None)
        known = [level for level in _LEVELS if level in self.effort_levels]
        if not (wanted and known):
            return None
        # The nearest that it has, and of two such the lower.
        return min(known, key=lambda level: abs(_LEVELS.index(level) - _LEVELS.index(wanted)))

    def drop_refused_options(self, used: set[Option], complaint: str) -> bool:
        """Stop using the options that the complaint names. False if it names none."""
        named = {option for option in used if re.search(_COMPLAINTS[option], complaint, re.IGNORECASE)}
        # Groq streams anything but a schema. Of the two, the stream is the one to keep.
        self.refused |= named - {"streaming"} or named
        return bool(named)

    async def call(
        self,
        chat: BaseChatModel,
        request: Request,
        info: ModelInfo,
        options: dict[str, Any],
        *,
        describe: bool = False,
    ) -> AIMessage:
        """Send a request. It never forces a tool or parses JSON, since either can lose a billed reply."""
        aliases = tool_aliases(request) if "gemini" in info.name else {}
        request = with_tool_aliases(request, aliases) if aliases else request
        messages = list(request.messages)
        if request.schema and (describe or not self.uses("schema", request)):
            messages = with_schema_in_prompt(messages, request.schema)
        strict = is_mistral(info.name) or "any_order" in self.refused
        messages = portable_messages(
            with_alternating_roles(messages) if strict else messages, short_ids=strict
        )
        if "words_with_calls" in self.refused:
            messages = without_words_beside_calls(messages)
        bound = self.bind(chat, [portable_tool(tool) for tool in request.tools]) if request.tools else chat
        reply = await self._reply(bound, messages, options, streams=self.uses("streaming", request))
        return with_renamed_tools(reply, {alias: name for name, alias in aliases.items()})

    def bind(self, chat: BaseChatModel, tools: list[Json]) -> Runnable[Any, AIMessage]:
        return chat.bind_tools(tools)

    async def _reply(
        self, bound: Runnable[Any, AIMessage], messages: list[BaseMessage], options: Json, *, streams: bool
    ) -> AIMessage:
        with whole_reply() as came_whole:
            try:
                if streams:
                    stream = bound.astream(messages, **options)
                    return await collect(stream, silence=self.silence, running_totals=self.running_totals)
            except Exception:
                if not came_whole:
                    raise
            async with asyncio.timeout(self.silence):
                return await bound.ainvoke(messages, **options)
