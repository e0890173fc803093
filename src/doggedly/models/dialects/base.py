"""What the dialects share."""

import re
from abc import ABC, abstractmethod
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from doggedly.core.ports.models import ModelInfo, Request
from doggedly.models.limits import Limits
from doggedly.models.schemas import described

Option = Literal["schema", "temperature", "caching", "max_tokens", "chat_completions"]

# How a server that refuses each option words it.
_COMPLAINTS: dict[Option, str] = {
    "schema": r"response_format|json_schema|output_config|output format|text\.format|structured output"
    r"|grammar|schema|invalid format",
    "temperature": "temperature",
    "caching": "cache_control",
    "max_tokens": "max_completion_tokens",
    "chat_completions": "/responses",
}


class Dialect(ABC):
    streams = False
    """The client times out on silence, so a slow reply needs no deadline."""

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
        return {"schema"} if request.schema else set()

    def uses(self, option: Option, request: Request) -> bool:
        return option in self.optional(request) - self.refused

    def give_up(self, used: set[Option], complaint: str) -> bool:
        """Stop using the options that the complaint names. False if it names none."""
        named = {option for option in used if re.search(_COMPLAINTS[option], complaint, re.IGNORECASE)}
        self.refused |= named
        return bool(named)

    async def call(
        self, chat: BaseChatModel, request: Request, options: dict[str, Any], *, describe: bool = False
    ) -> AIMessage:
        """Tools are never forced, and JSON is never parsed here: either way a billed reply can be lost."""
        messages = list(request.messages)
        if request.schema and (describe or not self.uses("schema", request)):
            messages = described(messages, request.schema)
        bound = chat.bind_tools(list(request.tools)) if request.tools else chat
        return await bound.ainvoke(messages, **options)
