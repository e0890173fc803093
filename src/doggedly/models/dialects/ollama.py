"""Ollama's own API, the only one of its three in which a request chooses the window."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx
from langchain_core.messages import AIMessage
from langchain_ollama import ChatOllama

from doggedly.base.errors import ProviderError
from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.models.dialects.base import Dialect
from doggedly.models.limits import Limits
from doggedly.models.model import ModelInfo, Request
from doggedly.models.names import Endpoint
from doggedly.models.probe import ollama_limits
from doggedly.models.schemas import for_grammar, with_object_root, without_references

# Ollama's client keeps only the top level of a tool's schema, so the transport puts the whole one back.
_TOOLS: ContextVar[Sequence[Json]] = ContextVar("tools", default=())


class _Chat(ChatOllama):
    async def _acreate_chat_stream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        """Pass each call's arguments on as one JSON string, so that they are decoded just once.

        ChatOllama decodes any string argument that looks like JSON, such as the text of a JSON file.
        """
        part: Any
        async for part in super()._acreate_chat_stream(*args, **kwargs):
            for call in part.message.tool_calls or ():
                call.function.arguments = json.dumps(call.function.arguments)
            yield part


class _Refusal(Exception):
    """An HTTP error that keeps the headers, and with them Retry-After, which the client's own loses."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__(response.text)
        self.response = response
        self.status_code = response.status_code
        with suppress(ValueError):
            self.body = response.json()


class _Transport(httpx.AsyncHTTPTransport):
    """Owns the connections, which ChatOllama cannot close, and adds what its client cannot send."""

    def __init__(self, endpoint: Endpoint) -> None:
        url = httpx.URL(endpoint.url)
        direct = endpoint.loopback or proxy_bypass(url.host)
        super().__init__(verify=url.scheme == "https", proxy=None if direct else getproxies().get(url.scheme))
        self._endpoint = endpoint

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        headers = request.headers.copy()
        del headers["content-length"]
        if self._endpoint.key:
            headers["authorization"] = f"Bearer {self._endpoint.key}"
        elif not self._endpoint.trusted:
            headers.pop("authorization", None)
        body = json.loads(request.content) | {"truncate": False, "shift": False}
        if tools := _TOOLS.get():
            body["tools"] = [with_object_root(without_references(tool)) for tool in tools]
        response = await super().handle_async_request(
            httpx.Request("POST", request.url, headers=headers, json=body, extensions=request.extensions)
        )
        if not response.is_success:
            await response.aread()
            raise _Refusal(response)
        return response


class Ollama(Dialect):
    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__()
        self._endpoint = endpoint
        self._window = settings.window
        self._thinks = False
        self._stops: Sequence[str] = ()
        self._transport = _Transport(endpoint)
        self._chat = _Chat(
            model=model,
            base_url=endpoint.root,
            client_kwargs={"timeout": settings.request_timeout, "follow_redirects": False},
            async_client_kwargs={"transport": self._transport},
            cache=False,
        )

    async def limits(self) -> Limits:
        limits = await ollama_limits(self._endpoint, self._chat.model, self._window)
        self._thinks, self._stops = limits.thinks, limits.stops
        return limits

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        sampling: dict[str, Any] = {"num_ctx": info.window, "num_predict": request.max_output}
        # Without sampling, a model that thinks may repeat itself for ever.
        if request.temperature or (request.temperature == 0 and not self._thinks):
            sampling["temperature"] = request.temperature
        # A model that thinks may write the text while it does.
        if request.stop and not self._thinks:
            sampling["stop"] = [*self._stops, *request.stop]
        if request.role in ("coder", "tester"):
            # Ollama's default of 1.1 punishes repetition, and copying a file is nothing else.
            sampling["repeat_penalty"] = 1.0
        options: dict[str, Any] = {"options": sampling}
        if request.schema and self.uses("schema", request):
            options["format"] = for_grammar(request.schema)
        if effort := self.effort(request):
            has_levels = "gpt-oss" in self._chat.model  # the others only think or do not
            level = {"none": "low", "xhigh": "high", "max": "high"}.get(effort, effort)
            options["reasoning"] = level if has_levels else effort != "none"
        token = _TOOLS.set(request.tools)
        try:
            message = await self.call(self._chat, request, info, options)
        finally:
            _TOOLS.reset(token)
        for call in message.tool_calls:
            call["id"] = None  # the client makes them up, which would hide a call that is there twice
        if not message.response_metadata.get("done"):
            raise ProviderError(
                "retry", f"{info.name} stopped in mid-reply. Ollama's log may say why.", billed=True
            )
        return message

    async def close(self) -> None:
        await self._transport.aclose()
