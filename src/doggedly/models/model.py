"""The `Model` protocol: one request to a provider, and its reply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from doggedly.base.text import CHARS_PER_TOKEN, Json

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

# `length`: cut at the output limit. `overflow`: the window filled mid-reply.
Finish = Literal["stop", "length", "refusal", "overflow", "invalid"]

# Keys of a reply's `response_metadata`: something to tell the user once, and why the reply is `invalid`.
NOTICE = "doggedly_notice"
PROBLEM = "doggedly_problem"


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    name: str
    window: int
    max_output: int
    """The output limit that requests get unless they ask for less."""
    tools: bool
    thinks: bool = False
    """It is known to reason before it answers, which takes part of the output limit."""
    parameters: int | None = None
    """Its size, where the server tells."""

    @property
    def prompt_chars(self) -> int:
        """The rough number of prompt characters that leaves room for a full reply."""
        return (self.window - self.max_output) * CHARS_PER_TOKEN


@dataclass(frozen=True, kw_only=True)
class RoleProfile(ModelInfo):
    """A model as one role uses it, with the user's settings applied. `tools` is how the role works."""

    native_tools: bool
    """Calls use the provider's own form. Otherwise they are asked for as structured output."""
    weak: bool
    """It is too weak to be left much judgement."""


@dataclass(frozen=True, kw_only=True)
class Request:
    role: str
    model_role: str = ""
    """Whose model answers, where that is not the role's own: `coder2` for the second candidate."""
    task: str | None = None
    messages: Sequence[BaseMessage]
    tools: Sequence[Json] = ()
    """Each as `Tool.spec()` gives it."""
    schema: Json | None = None
    """A JSON Schema with a `title`, for the reply's text. Never together with tools."""
    max_output: int
    temperature: float | None = None
    """A wish, dropped for models that may refuse it."""
    stop: Sequence[str] = ()
    """A wish too: texts at which the reply may end, to save time. The reply then lacks that text."""
    effort: str | None = None
    """The user's choice for this role. None leaves it to the provider's dialect."""
    index: int = 0
    """How many calls this role made for this task earlier in the run."""
    prompt: str = ""
    """The conversation's digest."""


@dataclass(frozen=True, kw_only=True)
class Tokens:
    """The token counts of one call. `input` includes the cached and the cache-written ones."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A model's reply. Act on it only when `finish` is "stop": a cut reply can look whole."""

    message: AIMessage
    finish: Finish
    tokens: Tokens

    @property
    def text(self) -> str:
        return str(self.message.text)


class Model(Protocol):
    """One provider's model. It never retries, and raises only ProviderError."""

    async def info(self) -> ModelInfo: ...

    async def send(self, request: Request) -> Reply: ...

    def cost(self, tokens: Tokens) -> float | None:
        """Return the price in dollars, or None when it is unknown."""

    async def close(self) -> None: ...
