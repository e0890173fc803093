"""DeepSeek: chat completions with a JSON mode, but no schemas."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_deepseek import ChatDeepSeek

from doggedly.core.ports.models import ModelInfo, Request
from doggedly.core.settings import Settings
from doggedly.models.dialects.base import Dialect
from doggedly.models.dialects.openai import chat_options
from doggedly.models.endpoints import Endpoint
from doggedly.models.limits import Limits, from_profile

_UNKNOWN = {"max_input_tokens": 128_000, "max_output_tokens": 8192}


class DeepSeek(Dialect):
    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__()
        options = chat_options(model, endpoint, settings)
        self._http = options["http_async_client"]
        self._chat = ChatDeepSeek(**options)

    async def limits(self) -> Limits:
        return from_profile(self._chat.profile or _UNKNOWN)

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        # A thinking model wants its reasoning sent back with tool calls, which the client does not do.
        body: dict[str, Any] = {"max_tokens": request.max_output, "thinking": {"type": "disabled"}}
        if self.uses("schema", request):
            body["response_format"] = {"type": "json_object"}
        return await self.call(self._chat, request, {"extra_body": body}, describe=True)

    async def close(self) -> None:
        await self._http.aclose()


connect = DeepSeek
