"""OpenRouter, Mistral and Groq: chat completions, as each of them documents it."""

from typing import Any

from doggedly.core.ports.models import Request
from doggedly.core.run import Json
from doggedly.core.settings import Settings
from doggedly.models.dialects.base import Option
from doggedly.models.dialects.openai import OpenAI
from doggedly.models.endpoints import Endpoint
from doggedly.models.limits import Limits
from doggedly.models.probe import listed_limits

_UNKNOWN = Limits(window=128_000, max_output=8192)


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
