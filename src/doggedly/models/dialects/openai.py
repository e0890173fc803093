"""OpenAI's Responses API, and chat completions for every server that is compatible with it."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI
from openai import DefaultAsyncHttpxClient

from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.models.dialects.base import Dialect, Option
from doggedly.models.dialects.http import NO_KEY, http_client
from doggedly.models.limits import Limits, effort_levels, from_profile
from doggedly.models.model import ModelInfo, Request
from doggedly.models.names import Endpoint
from doggedly.models.probe import compatible_limits
from doggedly.models.schemas import for_grammar, openai_envelope, without_bounds

# What Gemini takes in place of the signature of a call that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}

_WINDOW = 128_000


class KeepsReasoning(BaseChatOpenAI):
    """Keeps the reasoning fields that LangChain drops, and sends them back.

    They are DeepSeek's `reasoning_content`, OpenRouter's `reasoning_details` and Gemini's `extra_content`.
    """

    def _convert_chunk_to_generation_chunk(self, chunk: Json, *args: Any) -> ChatGenerationChunk | None:
        generation = super()._convert_chunk_to_generation_chunk(chunk, *args)
        if generation and chunk.get("choices"):
            generation.message.additional_kwargs |= _extras(chunk["choices"][0]["delta"])
        return generation

    def _create_chat_result(self, response: Any, generation_info: Json | None = None) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        whole = response if isinstance(response, dict) else response.model_dump(warnings=False)
        for generation, choice in zip(result.generations, whole["choices"], strict=True):
            generation.message.additional_kwargs |= _extras(choice["message"])
        return result

    def _get_request_payload(self, input_: Any, *, stop: list[str] | None = None, **options: Any) -> Json:
        with_reasoning = options.pop("with_reasoning", False)
        payload = super()._get_request_payload(input_, stop=stop, **options)
        for message, sent in zip(input_, payload["messages"], strict=True) if "messages" in payload else ():
            if isinstance(message, AIMessage):
                self._restore(message.additional_kwargs, sent, with_reasoning=with_reasoning)
        return payload

    def _restore(self, kept: Json, sent: Json, *, with_reasoning: bool) -> None:
        calls = sent.get("tool_calls", [])
        if isinstance(
            sent.get("content"), list
        ):  # Mistral's reasoning models stream a mix of blocks and text
            sent["content"] = AIMessage(sent["content"]).text
        # DeepSeek demands the field beside calls, also those that another model made.
        if with_reasoning and ("reasoning_content" in kept or (calls and "deepseek" in self.model_name)):
            sent["reasoning_content"] = kept.get("reasoning_content", "")
        if with_reasoning and "reasoning_parts" in kept:
            sent["reasoning_details"] = _details([each["part"] for each in kept["reasoning_parts"]])
        extras = {each["call"]: each["extra"] for each in kept.get("call_extras", ())}
        if calls and not extras and "reasoning_parts" not in kept and "gemini" in self.model_name:
            extras = {calls[0]["id"]: _NO_SIGNATURE}
        for call in calls:
            # A signature may come in a later chunk, which has no id. It belongs to the first call.
            if extra := extras.get(call["id"]) or extras.pop(None, None):
                call["extra_content"] = extra


def _extras(said: Json) -> Json:
    """Collect a reply's extra fields. Lists are wrapped so that joining chunks only appends to them."""
    signed = [call for call in said.get("tool_calls") or () if call.get("extra_content")]
    found = {
        "refusal": said.get("refusal"),
        "reasoning_content": said.get("reasoning_content"),
        "reasoning_parts": [{"part": part} for part in said.get("reasoning_details") or ()],
        "call_extras": [{"call": call.get("id"), "extra": call["extra_content"]} for call in signed],
    }
    return {key: value for key, value in found.items() if value}


def _details(parts: list[Json]) -> list[Json]:
    """Join the streamed pieces of each block of reasoning, whose signature holds only for the whole."""
    blocks: list[Json] = []
    for part in parts:
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
        if field and blocks and all(blocks[-1].get(key) == part.get(key) for key in ("type", "index")):
            text = (blocks[-1].get(field) or "") + (part.get(field) or "")
            blocks[-1] |= {key: value for key, value in part.items() if value} | {field: text}
        else:
            blocks.append(dict(part))
    return blocks


def chat_options(model: str, endpoint: Endpoint, settings: Settings) -> dict[str, Any]:
    key = endpoint.key or NO_KEY
    http = http_client(DefaultAsyncHttpxClient, endpoint, {"authorization": f"Bearer {key}"})
    return {
        "model": model,
        "base_url": endpoint.url,
        "api_key": key,
        "timeout": settings.request_timeout,
        "max_retries": 0,
        "http_async_client": http,
        "openai_proxy": None,
        "use_responses_api": False,
        "require_finish_signal": True,
        "stream_chunk_timeout": None,  # `timeout` limits silence, and counts a keep-alive as a sign of life
        "stream_usage": False,
        "cache": False,
    }


class _Chat(KeepsReasoning, ChatOpenAI):
    pass


class OpenAI(Dialect):
    def __init__(self, model: str, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__()
        self._endpoint = endpoint
        options = chat_options(model, endpoint, settings)
        self._http = options["http_async_client"]
        self._chat = _Chat(**options)
        self._responses = self._chat.model_copy(update={"use_responses_api": True, "store": False})
        self._profile = self._chat.profile or {}
        self._hosted = endpoint.official or bool(self._profile)  # perhaps behind a proxy
        self.effort_levels = effort_levels(self._profile)
        self.caches_on_request = "claude" in model

    async def limits(self) -> Limits:
        if self._hosted:
            return from_profile(self._profile, _WINDOW)
        return await compatible_limits(self._endpoint, self._chat.model_name)

    def optional(self, request: Request) -> set[Option]:
        used = super().optional(request)
        if not self._endpoint.official:
            used |= {"chat_completions", "stream_usage", "reasoning"}
        if not self._hosted:
            used.add("max_tokens")
            if request.temperature is not None and "claude" not in self._chat.model_name:
                used.add("temperature")
        return used

    async def invoke(self, request: Request, info: ModelInfo) -> AIMessage:
        shape = None
        if request.schema and self.uses("schema", request):
            shape = openai_envelope((without_bounds if self._hosted else for_grammar)(request.schema))
        if self.uses("chat_completions", request):
            return await self.call(self._chat, request, info, self._completion_options(request, shape))
        options: dict[str, Any] = {"max_tokens": request.max_output}
        if self._profile.get("reasoning_output", True):
            options["include"] = ["reasoning.encrypted_content"]  # nothing is stored there
        if effort := self.effort(request):
            options["reasoning"] = {"effort": effort}
        if shape:
            options["text"] = {"format": {"type": "json_schema", **shape}}
        return await self.call(self._responses, request, info, options)

    def _completion_options(self, request: Request, shape: Json | None) -> dict[str, Any]:
        # As extra_body: the client renames max_tokens, and raises on a cut reply to a response_format.
        limit = "max_tokens" if self.uses("max_tokens", request) else "max_completion_tokens"
        body: dict[str, Any] = {limit: request.max_output, **self.caching(request)}
        if self.uses("temperature", request):
            body["temperature"] = request.temperature
        if self.uses("streaming", request) and self.uses("stream_usage", request):
            body["stream_options"] = {"include_usage": True}
        if effort := self.effort(request):
            body["reasoning_effort"] = effort
        if shape:
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return {"extra_body": body, "with_reasoning": self.uses("reasoning", request)}

    async def close(self) -> None:
        await self._http.aclose()
