"""DeepSeek: chat completions with a JSON mode, but no schemas."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_deepseek import ChatDeepSeek

from doggedly.core.ports.models import ModelInfo, Request
from doggedly.core.settings import Settings
from doggedly.models.dialects.base import Dialect
from doggedly.models.dialects.completions import KeepsReasoning
from doggedly.models.dialects.openai import chat_options
from doggedly.models.endpoints import Endpoint
from doggedly.models.limits import Limits, from_profile

_UNKNOWN = {"max_input_tokens": 128_000, "max_output_tokens": 8192}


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
        return from_profile(self._chat.profile or _UNKNOWN)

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
