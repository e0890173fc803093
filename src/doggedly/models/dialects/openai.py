"""OpenAI's Responses API, and chat completions for every server that is compatible with it."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from openai import DefaultAsyncHttpxClient

from doggedly.core.ports.models import ModelInfo, Request
from doggedly.core.run import Json
from doggedly.core.settings import Settings
from doggedly.models.dialects.base import Dialect, Option
from doggedly.models.dialects.completions import KeepsReasoning
from doggedly.models.dialects.http import NO_KEY, http_client
from doggedly.models.endpoints import Endpoint
from doggedly.models.limits import Limits, effort_levels, from_profile
from doggedly.models.probe import compatible_limits
from doggedly.models.schemas import for_grammar, named, without_bounds

_WINDOW = 128_000


def chat_options(model: str, endpoint: Endpoint, settings: Settings) -> dict[str, Any]:
    key = endpoint.key or NO_KEY
    http = http_client(DefaultAsyncHttpxClient, endpoint, {"authorization": f"Bearer {key}"})
    return {
        "model": model,
        "base_url": endpoint.url,
        "api_key": key,
        "timeout": settings.request_timeout,
        "max_retries": 0,
        "http_async_client": http,
        "openai_proxy": None,
        "use_responses_api": False,
        "require_finish_signal": True,
        "stream_chunk_timeout": None,  # `timeout` limits silence, and counts a keep-alive as a sign of life
        "stream_usage": False,
        "cache": False,
    }


class _Chat(KeepsReasoning, ChatOpenAI):
    pass


class OpenAI(Dialect):
    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__()
        self._endpoint = endpoint
        options = chat_options(model, endpoint, settings)
        self._http = options["http_async_client"]
        self._chat = _Chat(**options)
        self._responses = self._chat.model_copy(update={"use_responses_api": True, "store": False})
        self._profile = self._chat.profile or {}
        self._hosted = endpoint.official or bool(self._profile)  # perhaps behind a proxy
        self.effort_levels = effort_levels(self._profile)
        self.caches_on_request = "claude" in model

    async def limits(self) -> Limits:
        if self._hosted:
            return from_profile(self._profile, _WINDOW)
        return await compatible_limits(self._endpoint, self._chat.model_name)

    def optional(self, request: Request) -> set[Option]:
        used = super().optional(request)
        if not self._endpoint.official:
            used |= {"chat_completions", "stream_usage", "reasoning"}
        if not self._hosted:
            used.add("max_tokens")
            if request.temperature is not None and "claude" not in self._chat.model_name:
                used.add("temperature")
        return used

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        shape = None
        if request.schema and self.uses("schema", request):
            shape = named((without_bounds if self._hosted else for_grammar)(request.schema))
        if self.uses("chat_completions", request):
            return await self.call(self._chat, request, info, self._completion_options(request, shape))
        options: dict[str, Any] = {"max_tokens": request.max_output}
        if self._profile.get("reasoning_output", True):
            options["include"] = ["reasoning.encrypted_content"]  # nothing is stored there
        if effort := self.effort(request):
            options["reasoning"] = {"effort": effort}
        if shape:
            options["text"] = {"format": {"type": "json_schema", **shape}}
        return await self.call(self._responses, request, info, options)

    def _completion_options(self, request: Request, shape: Json | None) -> dict[str, Any]:
        # As extra_body: the client renames max_tokens, and raises on a cut reply to a response_format.
        limit = "max_tokens" if self.uses("max_tokens", request) else "max_completion_tokens"
        body: dict[str, Any] = {limit: request.max_output, **self.caching(request)}
        if self.uses("temperature", request):
            body["temperature"] = request.temperature
        if self.uses("streaming", request) and self.uses("stream_usage", request):
            body["stream_options"] = {"include_usage": True}
        if effort := self.effort(request):
            body["reasoning_effort"] = effort
        if shape:
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return {"extra_body": body, "with_reasoning": self.uses("reasoning", request)}

    async def close(self) -> None:
        await self._http.aclose()
