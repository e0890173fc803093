"""A whole reply as the server-sent events of each protocol, with its text and arguments in pieces."""

import json
from collections.abc import Iterator

from tests.support.servers.scripts import Json


def _halves(text: str) -> list[str]:
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _chat(whole: Json, request: Json) -> Iterator[str]:
    def chunk(delta: Json | None, finish: str | None = None, **more: object) -> str:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        head = {"id": whole["id"], "object": "chat.completion.chunk", "created": 1, "model": whole["model"]}
        return f"data: {json.dumps(head | {'choices': choices, **more})}\n\n"

    (choice,) = whole["choices"]
    yield chunk({"role": "assistant", "content": ""})
    for field, value in choice["message"].items():
        if field not in ("role", "tool_calls") and value:
            for piece in _halves(value) if isinstance(value, str) else [[item] for item in value]:
                yield chunk({field: piece})
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        yield chunk(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        for piece in _halves(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"], usage=whole["usage"] if "mistral" in whole["model"] else None)
    if request.get("stream_options", {}).get("include_usage"):
        yield chunk(None, usage=whole["usage"])
    yield "data: [DONE]\n\n"


def _responses(whole: Json, request: Json) -> Iterator[str]:
    yield _event("response.created", response=whole | {"status": "in_progress", "output": [], "usage": None})
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"function_call": {"arguments": ""}, "message": {"content": []}}.get(item["type"], {})
        yield _event("response.output_item.added", output_index=index, item=item | empty)
        for piece in _halves(item.get("arguments", "")):
            yield _event("response.function_call_arguments.delta", delta=piece, **place)
        for part in item.get("content", ()):
            kind, field = ("refusal", "refusal") if part["type"] == "refusal" else ("output_text", "text")
            for piece in _halves(part[field]):
                yield _event(f"response.{kind}.delta", content_index=0, delta=piece, **place)
            yield _event(f"response.{kind}.done", content_index=0, **{field: part[field]}, **place)
        yield _event("response.output_item.done", output_index=index, item=item)
    yield _event(f"response.{whole['status']}", response=whole)


def _messages(whole: Json, request: Json) -> Iterator[str]:
    usage = whole["usage"]
    start = whole | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield _event("message_start", message=start)
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            empty: Json = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in _halves(json.dumps(block["input"]))
            ]
        else:
            kind = block["type"]
            empty = {field: "" for field in block if field != "type"}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _halves(block[kind])]
            deltas += (
                [{"type": "signature_delta", "signature": block["signature"]}] if kind == "thinking" else []
            )
        yield _event("content_block_start", index=index, content_block=block | empty)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=ending, usage={"output_tokens": usage["output_tokens"]})
    yield _event("message_stop")


EVENTS = {"chat": _chat, "responses": _responses, "anthropic": _messages}
