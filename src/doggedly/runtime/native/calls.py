"""The kinds of model call that a user's node can make: how each is read, stored and given back."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.language_models._compat_bridge import message_to_events
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, Generation, LLMResult

from doggedly.base.text import Json
from doggedly.models.names import PROVIDERS, Name, name_of
from doggedly.runtime.journal import plain
from doggedly.runtime.native.meter import Asked, Refusal

# The options that do not reach the model.
_BOOKKEEPING = ("callbacks", "tags", "metadata", "run_name", "run_id", "ls_structured_output_format")
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
# What is set aside for the reply of a model that has no output limit.
_USUAL_OUTPUT = 4096
_CHUNKS = "chunks_read"
_MODEL_PATH = re.compile("/(completions|responses|messages|embeddings)$")


class Kind:
    """Adapts one kind of call. Methods get the call's arguments. Streams use `joined`, not `reply`."""

    def asked(self, *args: Any, **options: Any) -> Asked | None:
        raise NotImplementedError

    def restored(self, reply: AIMessage, /, *args: Any, **options: Any) -> Any:
        raise NotImplementedError

    def reply(self, result: Any) -> BaseMessage | Refusal:
        raise NotImplementedError

    async def areply(self, result: Any) -> BaseMessage | Refusal:
        return self.reply(result)

    def joined(self, chunks: list[Any], options: Json) -> BaseMessage:
        raise NotImplementedError

    def is_last(self, chunk: Any) -> bool:
        """Whether the reader may stop at this chunk, so that the reply must be stored first."""
        return False

    def begun(self, chunks: list[Any]) -> BaseMessage:
        """Store a stream that its reader left early as separate chunks, so that it stops there again."""
        return AIMessage("".join(map(self.text, chunks)), additional_kwargs={_CHUNKS: plain(chunks)})

    def text(self, chunk: Any) -> str:
        return str(getattr(chunk, "text", chunk))

    def chunk(self, stored: Any, options: Json) -> Any:
        """Restore one of the chunks that `begun` stored."""
        return AIMessageChunk(**stored) if isinstance(stored, dict) else stored

    def replayed(self, reply: AIMessage, args: Any, options: Json) -> Iterable[Any]:
        if (chunks := reply.additional_kwargs.get(_CHUNKS)) is None:
            return (each for each in self.restored(reply, *args, **options))
        return (self.chunk(each, options) for each in chunks)

    def is_whole(self, reply: AIMessage) -> bool:
        return _CHUNKS not in reply.additional_kwargs


def _asked(model: Any, prompt: Any, options: Json) -> Asked:
    name = name_of(model)
    if name.provider == "langchain" and not hasattr(model, "bind_tools"):
        packages = [
            kind.__module__.partition(".")[0].removeprefix("langchain_") for kind in type(model).__mro__
        ]
        name = Name(next((each for each in packages if each in PROVIDERS), name.provider), name.model)
    options = {key: value for key, value in options.items() if key not in _BOOKKEEPING}
    return Asked(name=name, prompt=prompt, options=options, output=_output_limit(model, options))


def _output_limit(model: Any, options: Json) -> int:
    limits = [options.get(each) or getattr(model, each, None) for each in _OUTPUT_LIMITS]
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), _USUAL_OUTPUT)


def _usage(input: int, output: int, **details: int) -> Any:
    counts = {"input_tokens": input, "output_tokens": output, "total_tokens": input + output}
    return counts | {"input_token_details": details}


class Chat(Kind):
    def asked(self, chat: Any, /, messages: Any, *_: Any, **options: Any) -> Asked:
        return _asked(chat, messages[0], options)

    def reply(self, result: Any) -> Any:
        return result.generations[0][0].message

    def restored(self, reply: AIMessage, /, *_: Any, **__: Any) -> Any:
        return LLMResult(generations=[[ChatGeneration(message=reply)]])


class ChatStream(Kind):
    def asked(self, model: Any, /, input: Any, config: Any = None, **options: Any) -> Asked:
        return _asked(model, input, options)

    def joined(self, chunks: list[Any], options: Json) -> Any:
        return chunks[0] + chunks[1:] if chunks[1:] else chunks[0]

    def restored(self, reply: AIMessage, /, *_: Any, **__: Any) -> Any:
        return [AIMessageChunk(**reply.model_dump(exclude={"type"}), chunk_position="last")]


class ChatEvents(Kind):
    """A call of a chat model's `stream_events(version="v3")`."""

    def asked(self, chat: Any, /, messages: Any, *, run_manager: Any, stream: Any, **options: Any) -> Asked:
        return _asked(chat, messages, options)

    def is_last(self, chunk: Any) -> bool:
        return bool(chunk["event"] == "message-finish")

    def text(self, chunk: Any) -> str:
        return str(chunk.get("delta", {}).get("text", ""))

    def chunk(self, stored: Any, options: Json) -> Any:
        options["stream"].dispatch(stored)
        return stored

    def joined(self, chunks: list[Any], options: Json) -> Any:
        if (message := options["stream"].output_message) is None:
            raise ValueError("The model's stream ended before its reply did.")
        return message

    def restored(self, reply: AIMessage, /, *_: Any, **options: Any) -> Iterator[Any]:
        for event in message_to_events(reply, message_id=reply.id):
            options["stream"].dispatch(event)
            yield event


class Completion(Kind):
    """A text-completion model, which takes several prompts in one request."""

    def asked(self, model: Any, /, prompts: Any, stop: Any = None, *_: Any, **options: Any) -> Asked:
        asked = _asked(model, list(prompts), options | {"stop": stop})
        return replace(asked, output=asked.output * max(len(prompts), 1), task="completions")

    def reply(self, result: Any) -> BaseMessage:
        used = (result.llm_output or {}).get("token_usage") or {}
        return AIMessage(
            "\n".join(each.text for choices in result.generations for each in choices),
            additional_kwargs=plain({"generations": result.generations}),
            usage_metadata=_usage(used.get("prompt_tokens") or 0, used.get("completion_tokens") or 0),
        )

    def restored(self, reply: AIMessage, /, *_: Any, **__: Any) -> Any:
        stored = reply.additional_kwargs["generations"]
        return LLMResult(generations=[[Generation(**each) for each in choices] for choices in stored])


class CompletionStream(ChatStream):
    def joined(self, chunks: list[Any], options: Json) -> BaseMessage:
        return AIMessage("".join(chunks))

    def restored(self, reply: AIMessage, /, *_: Any, **__: Any) -> Any:
        return [reply.content]


@dataclass(frozen=True)
class Embedding(Kind):
    method: str

    def asked(self, model: Any, /, *args: Any, **options: Any) -> Asked | None:
        texts, *rest = (*args, *options.values())
        if not isinstance(texts, str):
            # Reading an iterator here would use it up, so it gets a name that no other call has.
            listed = [uuid.uuid4().hex] if isinstance(texts, Iterator) else list(texts)
            if not listed:
                return None
            texts = json.dumps(plain(listed), ensure_ascii=False)
        return replace(_asked(model, texts, {self.method: rest}), output=0, task="embeddings")

    def reply(self, result: Any) -> BaseMessage:
        vectors = json.loads(json.dumps(result, default=lambda array: array.tolist()))
        return AIMessage("", additional_kwargs={"vectors": vectors})

    def restored(self, reply: AIMessage, /, *_: Any, **__: Any) -> Any:
        return reply.additional_kwargs["vectors"]


@dataclass(frozen=True)
class Http(Kind):
    """A request in OpenAI's or Anthropic's form, as their SDKs send it. A stream is read to its end."""

    response: Any

    def asked(self, client: Any, /, request: Any, **_: Any) -> Asked | None:
        if request.method != "POST" or not (path := _MODEL_PATH.search(request.url.path)):
            return None
        try:
            body = json.loads(request.content)
        except (ValueError, RuntimeError):  # not JSON, or a body that is still being read
            return None
        if not (isinstance(body, dict) and isinstance(body.get("model"), str)):
            return None
        said = {
            key: body.pop(key)
            for key in ("system", "instructions", "messages", "input", "prompt")
            if key in body
        }
        if not said:
            return None
        return Asked(
            name=Name("anthropic" if path[1] == "messages" else "openai", body["model"]),
            prompt=json.dumps(said, ensure_ascii=False),
            options=body,
            task="sdk",
            output=0 if path[1] == "embeddings" else _output_limit(None, body),
        )

    async def areply(self, result: Any) -> BaseMessage | Refusal:
        await result.aread()
        return self.reply(result)

    def reply(self, result: Any) -> BaseMessage | Refusal:
        text = result.read().decode(errors="replace")
        if not result.is_success:
            return Refusal(result.status_code)

        def tokens(names: str) -> int:
            return max(map(int, re.findall(rf'"(?:{names})":\s*(\d+)', text)), default=0)

        read, written = tokens("cache_read_input_tokens"), tokens("cache_creation_input_tokens")
        # A stream need not report its usage, and has about one token in each event.
        output = tokens("output_tokens|completion_tokens") or len(re.findall("^data:", text, re.MULTILINE))
        return AIMessage(
            text if output else "",  # vectors are not output
            additional_kwargs={
                "body": "" if output else text,
                "content-type": result.headers.get("content-type", ""),
            },
            usage_metadata=_usage(
                tokens("input_tokens|prompt_tokens") + read + written,
                output,
                cache_read=read or tokens("cached_tokens"),
                cache_creation=written,
            ),
        )

    def restored(self, reply: AIMessage, /, client: Any, request: Any, **_: Any) -> Any:
        stored = reply.additional_kwargs
        headers = {"content-type": stored["content-type"]}
        return self.response(
            200, headers=headers, content=(reply.text or stored["body"]).encode(), request=request
        )
