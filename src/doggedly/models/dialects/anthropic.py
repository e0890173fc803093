"""Anthropic's Messages API."""

from collections.abc import Callable
from typing import Any

from anthropic import DefaultAsyncHttpxClient
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage

from doggedly.base.settings import Settings
from doggedly.models.dialects.base import Dialect, Option
from doggedly.models.dialects.http import NO_KEY, http_client
from doggedly.models.limits import Limits, effort_levels, from_profile
from doggedly.models.model import ModelInfo, Request
from doggedly.models.names import Endpoint
from doggedly.models.probe import compatible_limits
from doggedly.models.schemas import without_bounds

_WINDOW = 200_000


class _Chat(ChatAnthropic):
    def _make_message_chunk_from_anthropic_event(self, event: Any, **options: Any) -> Any:
        """Keep the prompt's token count. The client reads only the last event, where it is optional."""
        chunk, block = super()._make_message_chunk_from_anthropic_event(event, **options)
        if chunk is not None and event.type == "message_start" and (usage := event.message.usage):
            read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
            total = (usage.input_tokens or 0) + read + written
            chunk.usage_metadata = {
                "input_tokens": total,
                "output_tokens": 0,
                "total_tokens": total,
                "input_token_details": {"cache_read": read, "cache_creation": written},
            }
        return chunk, block


class Anthropic(Dialect):
    caches_on_request = True

    def __init__(
        self, model: str, endpoint: Endpoint, settings: Settings, client: Callable[[Any], Any] | None = None
    ) -> None:
        """`client` makes the SDK's client for another cloud, given ours for HTTP."""
        super().__init__()
        self._endpoint = endpoint
        self._claude = endpoint.official or "claude" in model
        key = endpoint.key or NO_KEY
        bearer = endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
        self._http = http_client(DefaultAsyncHttpxClient, endpoint, {"x-api-key": key})
        options: dict[str, Any] = {
            "model": model,
            "base_url": endpoint.root,
            "api_key": "" if bearer else key,
            "anthropic_auth_token": key if bearer else None,
            "anthropic_proxy": None,
            "timeout": settings.request_timeout,
            "http_async_client": self._http,
        }
        if client:
            options |= {"async_client": client(self._http), "http_async_client": None, "base_url": None}
        self._chat = _Chat(
            max_retries=0, cache=False, require_finish_signal=True, stream_chunk_timeout=None, **options
        )
        self.effort_levels = effort_levels(self._chat.profile)

    async def limits(self) -> Limits:
        if self._claude:
            return from_profile(self._chat.profile or {}, _WINDOW)
        return await compatible_limits(self._endpoint, self._chat.model)

    def optional(self, request: Request) -> set[Option]:
        used = super().optional(request)
        if request.temperature is not None and not self._claude:
            used.add("temperature")
        return used

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        options: dict[str, Any] = {"max_tokens": request.max_output, **self.caching(request)}
        if self.uses("temperature", request):
            options["temperature"] = request.temperature
        options |= self.claude_reasoning(self._chat.model, request)
        if request.schema and self.uses("schema", request):
            shape = {"type": "json_schema", "schema": without_bounds(request.schema)}
            options.setdefault("output_config", {})["format"] = shape
        # Other servers may take `output_config` and ignore it.
        return await self.call(self._chat, request, info, options, describe=not self._claude)

    async def close(self) -> None:
        await self._http.aclose()
