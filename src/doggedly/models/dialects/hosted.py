"""DeepSeek, OpenRouter, Mistral and Groq: chat completions, as each of them documents it."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_deepseek import ChatDeepSeek

from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.models.dialects.base import Dialect, Option
from doggedly.models.dialects.openai import KeepsReasoning, OpenAI, chat_options
from doggedly.models.limits import Limits, from_profile
from doggedly.models.model import ModelInfo, Request
from doggedly.models.names import Endpoint
from doggedly.models.probe import listed_limits

_UNKNOWN = Limits(window=128_000, max_output=8192)

_UNKNOWN_PROFILE = {"max_input_tokens": 128_000, "max_output_tokens": 8192}


class Hosted(OpenAI):
    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__(model, endpoint, settings)
        self._hosted = True
        self.effort_levels = None

    async def limits(self) -> Limits:
        return await listed_limits(self._endpoint, self._chat.model_name) or _UNKNOWN

    def optional(self, request: Request) -> set[Option]:
        return super().optional(request) | {"chat_completions", "max_tokens", "stream_usage", "reasoning"}


class OpenRouter(Hosted):
    def _completion_options(self, request: Request, shape: Json | None) -> dict[str, Any]:
        options = super()._completion_options(request, shape)
        if effort := options["extra_body"].pop("reasoning_effort", None):
            options["extra_body"]["reasoning"] = {"effort": effort}
        return options


class Mistral(Hosted):
    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__(model, endpoint, settings)
        # It refuses fields that it does not know, and its own order holds for every model that it serves.
        self.refused |= {"stream_usage", "reasoning", "any_order"}


class _Chat(KeepsReasoning, ChatDeepSeek):
    pass


class DeepSeek(Dialect):
    effort_levels = ("none", "low", "high", "max")

    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__()
        options = chat_options(model, endpoint, settings)
        self._http = options["http_async_client"]
        self._chat = _Chat(**options)

    async def limits(self) -> Limits:
        return from_profile(self._chat.profile or _UNKNOWN_PROFILE)

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        body: dict[str, Any] = {"max_tokens": request.max_output}
        effort = self.effort(request)
        if effort in ("none", "low"):
            body["thinking"] = {"type": "disabled"}
        elif effort:
            body |= {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
        if self.uses("streaming", request):
            body["stream_options"] = {"include_usage": True}
        if self.uses("schema", request):
            body["response_format"] = {"type": "json_object"}
        options = {"extra_body": body, "with_reasoning": True}
        return await self.call(self._chat, request, info, options, describe=True)

    async def close(self) -> None:
        await self._http.aclose()
