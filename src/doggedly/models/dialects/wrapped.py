"""A LangChain chat model that the user made. Known classes are told by name, so none is imported."""

from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from doggedly.base.settings import Settings
from doggedly.models.dialects.base import Dialect, Option
from doggedly.models.limits import Limits, from_profile
from doggedly.models.model import ModelInfo, Request
from doggedly.models.names import name_of
from doggedly.models.schemas import for_grammar, openai_envelope, without_bounds

_LIMIT_FIELDS = {"ollama": "num_predict", "gemini": "max_output_tokens", "vertex": "max_output_tokens"}
_OLLAMA_WINDOW = 8192


class Wrapped(Dialect):
    running_totals = False
    effort_levels = ()  # it keeps its own

    def __init__(self, chat: BaseChatModel, settings: Settings) -> None:
        super().__init__()
        self.silence = settings.request_timeout
        self._chat: Any = chat
        self._provider = name_of(chat).provider
        self._limit_field = _LIMIT_FIELDS.get(self._provider, "max_tokens")

    async def limits(self) -> Limits:
        limits = from_profile(self._chat.profile or {})
        if type(self._chat).bind_tools is BaseChatModel.bind_tools:
            limits = replace(limits, tools=False)
        if self._provider == "ollama":
            limits = replace(limits, window=self._chat.num_ctx or _OLLAMA_WINDOW, truncates=True)
        own = getattr(self._chat, self._limit_field, None)
        return replace(limits, max_output=own) if isinstance(own, int) and own > 0 else limits

    def optional(self, request: Request) -> set[Option]:
        """Return the options to use. It streams only if the user made it to, as its server may not."""
        used: set[Option] = set()
        if request.schema and self._provider in ("anthropic", "openai", "ollama"):
            used.add("schema")
        if self._provider == "ollama" or getattr(self._chat, "streaming", None) is True:
            used.add("streaming")
        return used

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        chat = self._chat
        options: dict[str, Any] = {}
        if self._provider == "ollama":
            chat = chat.model_copy(update={"num_ctx": info.window, "num_predict": request.max_output})
        elif self._provider != "langchain":
            chat = chat.model_copy(update={self._limit_field: request.max_output})
        if request.schema and self.uses("schema", request):
            options = self._schema_options(request.schema)
        return await self.call(chat, request, info, options)

    async def close(self) -> None:
        """Do nothing, since the client is the user's."""

    def _schema_options(self, schema: dict[str, Any]) -> dict[str, Any]:
        if self._provider == "ollama":
            return {"format": for_grammar(schema)}
        schema = without_bounds(schema)
        if self._provider == "anthropic":
            return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
        if self._chat._use_responses_api(self._chat.model_kwargs):
            return {"text": {"format": {"type": "json_schema", **openai_envelope(schema)}}}
        shape = {"type": "json_schema", "json_schema": openai_envelope(schema)}
        return {"extra_body": {**(self._chat.extra_body or {}), "response_format": shape}}
