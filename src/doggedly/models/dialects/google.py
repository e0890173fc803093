"""Gemini, with a key or through Vertex AI, and Claude through Vertex AI."""

import os
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

import google.auth
from google.genai.types import FunctionDeclaration, Tool
from google.oauth2.credentials import Credentials
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import Runnable
from langchain_google_genai import ChatGoogleGenerativeAI

from doggedly.base.errors import ProviderError
from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.models.dialects.base import Dialect
from doggedly.models.dialects.http import NO_KEY
from doggedly.models.limits import Limits, effort_levels, from_profile
from doggedly.models.model import ModelInfo, Request
from doggedly.models.names import Endpoint
from doggedly.models.schemas import without_bounds, without_references

_WINDOW = 1_000_000
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class _Chat(ChatGoogleGenerativeAI):
    async def _astream(self, *args: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        """Give a blocked prompt a finish, or the client would take it for a stream that broke off."""
        async for chunk in super()._astream(*args, **options):
            metadata = chunk.message.response_metadata
            if metadata.get("prompt_feedback", {}).get("block_reason"):
                metadata["finish_reason"] = "SAFETY"
            yield chunk


class Gemini(Dialect):
    running_totals = False

    def __init__(self, model: str, endpoint: Endpoint, settings: Settings, **sign_in: Any) -> None:
        super().__init__()
        options: dict[str, Any] = {
            "base_url": None if endpoint.official else endpoint.root.removesuffix("/v1beta"),
            "timeout": settings.request_timeout,
            "max_retries": 1,  # it counts attempts
            **(sign_in or {"api_key": endpoint.key or NO_KEY, "vertexai": False}),
        }
        self._chat = _Chat(
            model=model,
            client_args={"follow_redirects": False, "trust_env": not endpoint.loopback},
            temperature=None,
            use_interactions_api=False,
            require_finish_signal=True,
            cache=False,
            **options,
        )
        self.effort_levels = effort_levels(self._chat.profile)

    async def limits(self) -> Limits:
        return from_profile(self._chat.profile or {"reasoning_output": True}, _WINDOW)

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        options: dict[str, Any] = {"max_output_tokens": request.max_output}
        if effort := self.effort(request):
            options["thinking_level"] = {"none": "minimal", "max": "high"}.get(effort, effort)
        if request.schema and self.uses("schema", request):
            options["response_mime_type"] = "application/json"
            options["response_json_schema"] = without_bounds(request.schema)
        return await self.call(self._chat, request, info, options)

    def bind(self, chat: BaseChatModel, tools: list[Json]) -> Runnable[Any, AIMessage]:
        """Declare tools as JSON Schema. In Gemini's older form, the client makes strings of what it lacks."""
        declarations = [
            FunctionDeclaration(
                name=function["name"],
                description=function.get("description"),
                parameters_json_schema=function["parameters"],
            )
            for function in (without_references(tool)["function"] for tool in tools)
        ]
        return chat.bind(tools=[Tool(function_declarations=declarations)])

    async def close(self) -> None:
        await self._chat.aclose()


def vertex(model: str, endpoint: Endpoint, settings: Settings) -> Dialect:
    """Connect to Gemini or Claude through Vertex AI. Google's credentials go only where a key would."""
    credentials: Any = Credentials(endpoint.key or NO_KEY)  # type: ignore[no-untyped-call]
    project = os.environ.get("GOOGLE_CLOUD_PROJECT")
    if endpoint.trusted and not endpoint.key:
        credentials, found = google.auth.default(scopes=[_SCOPE])
        project = project or found
    if not project:
        raise ProviderError("stop", "Vertex AI needs a project. Set GOOGLE_CLOUD_PROJECT.")
    location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
    if not model.startswith("claude"):
        return Gemini(
            model,
            endpoint,
            settings,
            vertexai=True,
            project=project,
            location=location,
            credentials=credentials,
        )

    from anthropic import AsyncAnthropicVertex

    from doggedly.models.dialects.anthropic import Anthropic

    def client(http: Any) -> AsyncAnthropicVertex:
        return AsyncAnthropicVertex(
            project_id=project,
            region=location,
            credentials=credentials,
            base_url=None if endpoint.official else f"{endpoint.root}/v1",
            http_client=http,
            timeout=settings.request_timeout,
            max_retries=0,
        )

    # What the endpoint may see is settled above, so no header need be withheld.
    return Anthropic(model, replace(endpoint, trusted=True), settings, client)
