"""Anthropic's Messages API."""

from typing import Any

from anthropic import DefaultAsyncHttpxClient
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage

from doggedly.core.ports.models import ModelInfo, Request
from doggedly.core.settings import Settings
from doggedly.models.dialects.base import Dialect, Option
from doggedly.models.dialects.http import NO_KEY, client_options
from doggedly.models.endpoints import Endpoint
from doggedly.models.limits import Limits, from_profile
from doggedly.models.probe import compatible_limits
from doggedly.models.schemas import without_bounds

_WINDOW = 200_000


class Anthropic(Dialect):
    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__()
        self._endpoint = endpoint
        self._claude = endpoint.official or "claude" in model
        key = endpoint.key or NO_KEY
        bearer = endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
        self._http = DefaultAsyncHttpxClient(**client_options(endpoint, {"x-api-key": key}))
        options: dict[str, Any] = {
            "model": model,
            "base_url": endpoint.root,
            "api_key": "" if bearer else key,
            "anthropic_auth_token": key if bearer else None,
            "anthropic_proxy": None,
            "timeout": settings.request_timeout,
            "http_async_client": self._http,
        }
        self._chat = ChatAnthropic(max_retries=0, disable_streaming=True, cache=False, **options)

    async def limits(self) -> Limits:
        if self._claude:
            return from_profile(self._chat.profile or {}, _WINDOW)
        return await compatible_limits(self._endpoint, self._chat.model)

    def optional(self, request: Request) -> set[Option]:
        used = super().optional(request)
        if request.tools or len(request.messages) > 2:
            used.add("caching")  # a write costs extra, so not for a prompt that is sent once
        if request.temperature is not None and not self._claude:
            used.add("temperature")
        return used

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        options: dict[str, Any] = {"max_tokens": request.max_output}
        if self.uses("caching", request):
            options["cache_control"] = {"type": "ephemeral"}
        if self.uses("temperature", request):
            options["temperature"] = request.temperature
        if request.schema and self.uses("schema", request):
            shape = {"type": "json_schema", "schema": without_bounds(request.schema)}
            options["output_config"] = {"format": shape}
        # Other servers may take `output_config` and ignore it.
        return await self.call(self._chat, request, options, describe=not self._claude)

    async def close(self) -> None:
        await self._http.aclose()


connect = Anthropic
