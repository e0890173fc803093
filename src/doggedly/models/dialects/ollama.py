"""Ollama's own API, the only one of its three in which a request chooses the window."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx
from langchain_core.messages import AIMessage
from langchain_ollama import ChatOllama

from doggedly.core.errors import ProviderError
from doggedly.core.ports.models import ModelInfo, Request
from doggedly.core.settings import Settings
from doggedly.models.dialects.base import Dialect
from doggedly.models.endpoints import Endpoint
from doggedly.models.limits import Limits
from doggedly.models.probe import ollama_limits
from doggedly.models.schemas import for_grammar


class _Chat(ChatOllama):
    async def _acreate_chat_stream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        """ChatOllama decodes any string argument that looks like JSON, such as the text of a JSON file.

        Arguments that reach it as one string are decoded just once.
        """
        part: Any
        async for part in super()._acreate_chat_stream(*args, **kwargs):
            for call in part.message.tool_calls or ():
                call.function.arguments = json.dumps(call.function.arguments)
            yield part


class _Refusal(Exception):
    """In place of the client's own error, which loses the headers and with them Retry-After."""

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
        response = await super().handle_async_request(
            httpx.Request("POST", request.url, headers=headers, json=body, extensions=request.extensions)
        )
        if not response.is_success:
            await response.aread()
            raise _Refusal(response)
        return response


class Ollama(Dialect):
    streams = True

    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__()
        self._endpoint = endpoint
        self._window = settings.window
        self._transport = _Transport(endpoint)
        self._chat = _Chat(
            model=model,
            base_url=endpoint.root,
            client_kwargs={"timeout": settings.request_timeout, "follow_redirects": False},
            async_client_kwargs={"transport": self._transport},
            disable_streaming=True,
            cache=False,
        )

    async def limits(self) -> Limits:
        return await ollama_limits(self._endpoint, self._chat.model, self._window)

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        sampling: dict[str, Any] = {"num_ctx": info.window, "num_predict": request.max_output}
        if request.temperature is not None:
            sampling["temperature"] = request.temperature
        if request.role in ("coder", "tester"):
            # Ollama's default of 1.1 punishes repetition, and copying a file is nothing else.
            sampling["repeat_penalty"] = 1.0
        options: dict[str, Any] = {"options": sampling}
        if request.schema and self.uses("schema", request):
            options["format"] = for_grammar(request.schema)
        message = await self.call(self._chat, request, options)
        if not message.response_metadata.get("done"):
            raise ProviderError("retry", f"{info.name} stopped in mid-reply. Ollama's log may say why.")
        return message

    async def close(self) -> None:
        await self._transport.aclose()


connect = Ollama
