"""What the dialects share."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, get_args

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable

from doggedly.core.ports.models import ModelInfo, Request
from doggedly.core.run import Json
from doggedly.core.settings import Effort
from doggedly.models.dialects import history, tool_names
from doggedly.models.dialects.http import whole_reply
from doggedly.models.limits import Limits
from doggedly.models.schemas import described, portable_tool
from doggedly.models.streams import collect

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


class Dialect(ABC):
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
        """What this request would use, and can do without."""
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
        """What to send. None leaves it to the provider."""
        return self._wanted_effort(request) if self.uses("effort", request) else None

    def claude_reasoning(self, model: str, request: Request) -> Json:
        """The request's fields for Claude, in any cloud. With an effort alone, some models do not think."""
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

    def give_up(self, used: set[Option], complaint: str) -> bool:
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
        """Tools are never forced, and JSON is never parsed here: either way a billed reply can be lost."""
        aliases = tool_names.aliases(request) if "gemini" in info.name else {}
        request = tool_names.aliased(request, aliases) if aliases else request
        messages = list(request.messages)
        if request.schema and (describe or not self.uses("schema", request)):
            messages = described(messages, request.schema)
        strict = history.is_mistral(info.name) or "any_order" in self.refused
        messages = history.portable(history.alternating(messages) if strict else messages, short_ids=strict)
        if "words_with_calls" in self.refused:
            messages = history.calls_alone(messages)
        bound = self.bind(chat, [portable_tool(tool) for tool in request.tools]) if request.tools else chat
        reply = await self._reply(bound, messages, options, streams=self.uses("streaming", request))
        return tool_names.renamed(reply, {alias: name for name, alias in aliases.items()})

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
