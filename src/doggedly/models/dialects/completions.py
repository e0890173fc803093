"""What compatible servers add to chat completions, and want back. LangChain's OpenAI client drops it."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai.chat_models.base import BaseChatOpenAI

from doggedly.core.run import Json

# What Gemini takes in place of the signature of a call that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class KeepsReasoning(BaseChatOpenAI):
    """DeepSeek's `reasoning_content`, OpenRouter's `reasoning_details` and Gemini's `extra_content`."""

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
    """Lists are wrapped so that LangChain, joining the chunks, only appends to them."""
    signed = [call for call in said.get("tool_calls") or () if call.get("extra_content")]
    found = {
        "refusal": said.get("refusal"),
        "reasoning_content": said.get("reasoning_content"),
        "reasoning_parts": [{"part": part} for part in said.get("reasoning_details") or ()],
        "call_extras": [{"call": call.get("id"), "extra": call["extra_content"]} for call in signed],
    }
    return {key: value for key, value in found.items() if value}


def _details(parts: list[Json]) -> list[Json]:
    """A streamed block of reasoning comes in pieces, and its signature holds only for the whole."""
    blocks: list[Json] = []
    for part in parts:
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
        if field and blocks and all(blocks[-1].get(key) == part.get(key) for key in ("type", "index")):
            text = (blocks[-1].get(field) or "") + (part.get(field) or "")
            blocks[-1] |= {key: value for key, value in part.items() if value} | {field: text}
        else:
            blocks.append(dict(part))
    return blocks
