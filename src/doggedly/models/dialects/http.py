"""The HTTP client under the Anthropic and OpenAI SDKs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from doggedly.models.names import Endpoint

NO_KEY = "unused"
"""Given no key at all, an SDK looks for the user's own."""
_WHOLE_REPLY: ContextVar[list[Any]] = ContextVar("whole_reply")


@contextmanager
def whole_reply() -> Iterator[list[Any]]:
    """Keep the reply of a server that answers a request for a stream with plain JSON, as it is paid for.

    The list then holds it, and the next request in this block gets it without being sent.
    """
    token = _WHOLE_REPLY.set([])
    try:
        yield _WHOLE_REPLY.get()
    finally:
        _WHOLE_REPLY.reset(token)


def http_client(sdk_client: Any, endpoint: Endpoint, key_headers: dict[str, str]) -> Any:
    class Client(sdk_client):  # type: ignore[misc]
        async def send(self, request: Any, **options: Any) -> Any:
            if kept := _WHOLE_REPLY.get([]):
                kept[0].request = request
                return kept.pop()
            response = await super().send(request, **options)
            is_json = "application/json" in response.headers.get("content-type", "")
            if options.get("stream") and response.is_success and is_json:
                await response.aread()
                kept.append(response)
            return response

    return Client(**client_options(endpoint, key_headers))


def client_options(endpoint: Endpoint, key_headers: dict[str, str]) -> dict[str, Any]:
    """Return the HTTP client's options. Redirects are not followed, since the key would follow too."""
    options: dict[str, Any] = {"follow_redirects": False}
    if endpoint.loopback:
        options |= {"trust_env": False, "mounts": dict.fromkeys(("all://", "http://", "https://"))}
    if endpoint.trusted:
        return options

    private = ["openai-organization", "openai-project", "authorization", "x-api-key"]
    for variable in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        private += [line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines()]

    async def withhold(request: Any) -> None:
        """Remove the private headers that the SDKs add from the environment, whatever the address."""
        for header in private:
            request.headers.pop(header, None)
        request.headers.update(key_headers)

    return options | {"event_hooks": {"request": [withhold]}}
