"""The wire formats behind `servers.ModelServer`, with the rules that the real services enforce."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from tests.support.servers.scripts import Fail, Json, Say, Seen, Turn

_MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id"}
_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Refused(Exception):
    """The real service would answer 400."""


class Negotiable(Refused):
    """Only some models refuse it, so a client may try it, and must then do without."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Refused(complaint)


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def seen_of(protocol: str, body: Json, headers: Json, turns: list[Turn], schema: Json | None) -> Seen:
    system = "\n".join(turn.text for turn in turns if turn.role in ("system", "developer"))
    messages = [turn for turn in turns if turn.role not in ("system", "developer")]
    require(messages, "messages: at least one is required")
    require(body.get("tool_choice", "auto") in ("auto", {"type": "auto"}), "a tool cannot be forced")
    if schema is None and "JSON Schema:\n" in system:
        schema = json.loads(system.rpartition("JSON Schema:\n")[2])
    tools = [tool.get("function", tool)["name"] for tool in body.get("tools") or ()]
    for name in [*tools, *(name for turn in turns for name, _ in turn.tool_calls)]:
        require(_TOOL_NAME.fullmatch(name) or protocol in ("gemini", "ollama"), f"Invalid tool name {name!r}")
    return Seen(protocol, body["model"], system, messages, tools, schema, body, headers)


def _nodes(schema: Json) -> Iterator[Json]:
    yield schema
    items = [schema["items"]] if "items" in schema else []
    for child in [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *items]:
        yield from _nodes(child)


def _check_closed(schema: Json | None, refused: Sequence[str] = ()) -> None:
    for node in _nodes(schema or {}):
        require(not node.keys() & set(refused), f"unsupported keywords: {node.keys() & set(refused)}")
        if node.get("type") == "object":
            require(node.get("additionalProperties") is False, "objects must be closed")
            require({*node.get("required", ())} == {*node.get("properties", ())}, "all must be required")


def check_root(schema: Json) -> None:
    plain = schema.get("type") == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf"}
    require(plain, "a tool's input must be an object, without oneOf, allOf or anyOf at the top level")


def _check_openai_tools(body: Json) -> None:
    for tool in body.get("tools", ()):
        parameters = tool.get("function", tool)["parameters"]
        check_root(parameters)
        require("properties" in parameters and "not" not in parameters, "invalid_function_parameters")
        arrays = [node for node in _nodes(parameters) if node.get("type") == "array"]
        require(all("items" in node for node in arrays), "array schema missing items")


def check_ids(steps: Sequence[tuple[list[str], list[str]]], pattern: str, *, unique: bool = False) -> None:
    ids = [call for _, made in steps for call in made]
    require(all(re.fullmatch(pattern, each) for each in ids), f"Tool call id must match {pattern}")
    require(not unique or len({*ids}) == len(ids), "`tool_use` ids must be unique")


def check_pairs(steps: Sequence[tuple[list[str], list[str]]]) -> None:
    """Each message as the calls that it answers and those that it makes."""
    waiting: list[str] = []
    for answers, makes in [*steps, ([], [])]:
        for answered in answers:
            require(answered in waiting, f"the result for {answered} follows no such tool call")
            waiting.remove(answered)
        require(answers or not waiting, f"tool calls without results: {waiting}")
        require(all(makes) and len({*makes}) == len(makes), "tool calls need ids of their own")
        waiting += makes


def usage_of(reply: Say, seen: Seen) -> tuple[int, int]:
    return reply.usage or (len(seen.text) // 4 + 1, len(f"{reply.text}{reply.tool_calls or ''}") // 4 + 1)


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def _arguments(arguments: Json | str) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class ChatCompletions:
    """OpenAI-compatible servers, and DeepSeek for a model named like theirs."""

    def read(self, body: Json, headers: Json) -> Seen:
        turns, steps = [], []
        for message in body["messages"]:
            made = message.get("tool_calls") or []
            called = [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in made]
            turns.append(Turn(message["role"], _text(message.get("content")), called))
            answers = [message["tool_call_id"]] if message["role"] == "tool" else []
            steps.append((answers, [call["id"] for call in made]))
        check_pairs(steps)
        _check_openai_tools(body)
        shape = body.get("response_format") or {}
        schema = shape.get("json_schema", {}).get("schema")
        _check_closed(schema)
        seen = seen_of("chat", body, headers, turns, schema)
        if body["model"].startswith("deepseek"):
            require(not schema, "This response_format type is unavailable now")
            require(not shape or "json" in seen.text.lower(), "the prompt must contain the word 'json'")
            thinks = body.get("thinking") != {"type": "disabled"}
            lost = any("tool_calls" in m and "reasoning_content" not in m for m in body["messages"])
            require(not (thinks and lost), "reasoning_content must be passed back")
        if "gemini" in body["model"]:
            first_calls = [m["tool_calls"][0] for m in body["messages"] if m.get("tool_calls")]
            require(
                all("extra_content" in c for c in first_calls), "Function call is missing a thought_signature"
            )
        if body["model"] == "openai/gpt-oss-120b":  # Groq
            extra = {key for message in body["messages"] for key in message} - _MESSAGE_KEYS
            require(not extra, f"property {extra} is unsupported")
            if shape and body.get("stream"):
                raise Negotiable("`response_format` does not support streaming")
        if "claude" in body["model"]:  # OpenRouter passes on Anthropic's refusals
            check_ids(steps, "[a-zA-Z0-9_-]+", unique=True)
        if "mistral" in body["model"]:
            self._check_mistral(body, turns)
            check_ids(steps, "[a-zA-Z0-9]{9}")
        require(body.get("stream") or "stream_options" not in body, "stream_options needs a stream")
        return seen

    def _check_mistral(self, body: Json, turns: list[Turn]) -> None:
        extra = {key for message in body["messages"] for key in message} - _MESSAGE_KEYS
        extra |= body.keys() & {"max_completion_tokens", "store"}
        require(not extra, f"Extra inputs are not permitted: {extra}")
        pairs = set(pairwise(turn.role for turn in turns))
        require(("tool", "user") not in pairs, "Unexpected role 'user' after role 'tool'")
        require(("user", "user") not in pairs, "conversation roles must alternate")  # its chat templates
        require(turns[-1].role in ("user", "tool"), "Expected last role User or Tool")
        require(
            all(turn.text or turn.tool_calls for turn in turns if turn.role == "assistant"),
            "Assistant message must have either content or tool_calls, but not none.",
        )

    def write(self, reply: Say, seen: Seen) -> Json:
        message: Json = {"role": "assistant", "content": reply.text, **reply.extra}
        if seen.model.startswith("deepseek") and seen.body.get("thinking") != {"type": "disabled"}:
            message["reasoning_content"] = "Let me see."
        finish: str = reply.finish
        if reply.tool_calls:
            message["tool_calls"] = [
                {
                    "id": new_id("call"),
                    "type": "function",
                    "function": {"name": n, "arguments": _arguments(a)},
                }
                for n, a in reply.tool_calls
            ]
            for call in message["tool_calls"] if reply.same_ids else ():
                call["id"] = "call_1"
            if "gemini" in seen.model:
                message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "signed"}}
            finish = "tool_calls" if finish == "stop" else finish
        if finish == "refusal":
            message, finish = {"role": "assistant", "content": None, "refusal": reply.text or "No."}, "stop"
        read, written = usage_of(reply, seen)
        return {
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 1,
            "model": seen.model,
            "choices": [{"index": 0, "message": message, "finish_reason": reply.ending or finish}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }

    def error(self, fail: Fail) -> Json:
        return {"error": {"message": fail.message, "type": fail.code or "error", "code": fail.code}}


class Responses(ChatCompletions):
    def read(self, body: Json, headers: Json) -> Seen:
        require("temperature" not in body, "temperature is not supported with this model")
        turns, steps = [Turn("system", body["instructions"])] if body.get("instructions") else [], []
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "reasoning":
                require(body.get("store", True) or item.get("encrypted_content"), "the item was not stored")
            elif kind == "function_call":
                if turns[-1].role != "assistant":
                    turns.append(Turn("assistant", "", []))
                    steps.append(([], []))
                call = (item["name"], json.loads(item["arguments"]))
                turns[-1] = Turn("assistant", turns[-1].text, [*turns[-1].tool_calls, call])
                steps[-1][1].append(item["call_id"])
            elif kind == "function_call_output":
                turns.append(Turn("tool", _text(item["output"])))
                steps.append(([item["call_id"]], []))
            else:
                require(kind == "message", f"unknown input type {kind}")
                turns.append(Turn(item["role"], _text(item["content"])))
                steps.append(([], []))
        check_pairs(steps)
        _check_openai_tools(body)
        schema = body.get("text", {}).get("format", {}).get("schema")
        _check_closed(schema, ["uniqueItems", "oneOf"])
        return seen_of("responses", body, headers, turns, schema)

    def write(self, reply: Say, seen: Seen) -> Json:
        output: list[Json] = [{"type": "reasoning", "id": new_id("rs"), "summary": []}]
        if "reasoning.encrypted_content" in seen.body.get("include", ()):
            output[0]["encrypted_content"] = "sealed"
        part: Json = {"type": "output_text", "text": reply.text, "annotations": []}
        if reply.finish == "refusal":
            part = {"type": "refusal", "refusal": reply.text or "No."}
        said = {"type": "message", "role": "assistant"}
        if reply.commentary:
            aside = [part | {"text": reply.commentary}]
            output.append(said | {"id": new_id("msg"), "content": aside, "phase": "commentary"})
            said["phase"] = "final_answer"
        if reply.text or not (reply.tool_calls or reply.commentary):
            output.append(said | {"id": new_id("msg"), "content": [part]})
        for name, arguments in reply.tool_calls:
            call = {
                "id": new_id("fc"),
                "call_id": new_id("call"),
                "name": name,
                "arguments": _arguments(arguments),
            }
            output.append({"type": "function_call", **call})
        read, written = usage_of(reply, seen)
        cut = reply.finish == "length"
        return {
            "id": new_id("resp"),
            "object": "response",
            "created_at": 1,
            "model": seen.model,
            "status": "incomplete" if cut or reply.ending else "completed",
            "incomplete_details": {"reason": reply.ending or "max_output_tokens"}
            if cut or reply.ending
            else None,
            "output": output,
            "usage": {"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
        }


class Messages:
    """Anthropic. Every reply thinks, and its signature binds it to all that came before."""

    def read(self, body: Json, headers: Json) -> Seen:
        require(body["max_tokens"] > 0, "max_tokens must be positive")
        require("temperature" not in body or "claude" not in body["model"], "temperature is not supported")
        for tool in body.get("tools", ()):
            check_root(tool["input_schema"])
        turns, steps = [Turn("system", _text(body.get("system")))], []
        for place, message in enumerate(body["messages"]):
            require(message["role"] in ("user", "assistant"), f"unexpected role {message['role']}")
            require(message["content"], f"messages.{place}: content must not be empty")
            blocks = self._blocks(message)
            by_type = {kind: [b for b in blocks if b["type"] == kind] for kind in ("tool_use", "tool_result")}
            for block in blocks:
                require(block["type"] in ("text", "thinking", *by_type), f"unknown block {block['type']}")
                require(block["type"] != "text" or block["text"].strip(), "text blocks must not be empty")
                if block["type"] == "thinking":
                    bound = block["signature"] == self._signature(body, place)
                    require(bound, "Invalid signature: thinking is bound to a different conversation")
            uses, results = by_type.values()
            turns += [Turn("tool", _text(block.get("content"))) for block in results]
            if len(results) < len(blocks):
                turns.append(Turn(message["role"], _text(blocks), [(b["name"], b["input"]) for b in uses]))
            steps.append(([block["tool_use_id"] for block in results], [block["id"] for block in uses]))
        check_pairs(steps)
        check_ids(steps, "[a-zA-Z0-9_-]+", unique=True)
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        _check_closed(schema, ["minimum", "maximum", "minLength", "maxLength", "maxItems", "oneOf"])
        return seen_of("anthropic", body, headers, turns, schema)

    def write(self, reply: Say, seen: Seen) -> Json:
        signature = self._signature(seen.body, len(seen.body["messages"]))
        content: list[Json] = [{"type": "thinking", "thinking": "Let me see.", "signature": signature}]
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        content += [
            {"type": "tool_use", "id": new_id("toolu"), "name": n, "input": a} for n, a in reply.tool_calls
        ]
        stop = reply.ending or ("tool_use" if reply.tool_calls else "end_turn")
        read, written = usage_of(reply, seen)
        return {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": seen.model,
            "content": [] if reply.finish == "refusal" else content,
            "stop_reason": {"stop": stop, "length": "max_tokens", "refusal": "refusal"}[reply.finish],
            "usage": {"input_tokens": read, "output_tokens": written},
        }

    def error(self, fail: Fail) -> Json:
        error = {"type": "api_error", "message": fail.message, "details": {"error_code": fail.code}}
        return {"type": "error", "error": error}

    def _blocks(self, message: Json) -> list[Json]:
        content = message["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    def _signature(self, body: Json, place: int) -> str:
        earlier = [(message["role"], self._blocks(message)) for message in body["messages"][:place]]
        before = [body.get("system"), body.get("tools"), earlier]
        return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


class OllamaChat:
    def read(self, body: Json, headers: Json) -> Seen:
        require(body.get("options", {}).get("num_ctx"), "without num_ctx, Ollama would drop the task")
        turns = []
        for message in body["messages"]:
            made = [call["function"] for call in message.get("tool_calls") or ()]
            called = [(call["name"], call["arguments"]) for call in made]
            turns.append(Turn(message["role"], message.get("content", ""), called))
        return seen_of("ollama", body, headers, turns, body.get("format") or None)

    def write(self, reply: Say, seen: Seen) -> Json | str:
        made = [{"function": {"name": name, "arguments": arguments}} for name, arguments in reply.tool_calls]
        start = {
            "model": seen.model,
            "message": {"role": "assistant", "content": reply.text, "tool_calls": made},
        }
        read, written = usage_of(reply, seen)
        reason = "length" if reply.finish == "length" else "stop"  # it has no word for a refusal
        end = {
            "done": True,
            "done_reason": reply.ending or reason,
            "prompt_eval_count": read,
            "eval_count": written,
        }
        if not seen.body.get("stream", True):
            return start | end
        last = {"model": seen.model, "message": {"role": "assistant", "content": ""}, **end}
        return f"{json.dumps(start | {'done': False})}\n{json.dumps(last)}\n"

    def error(self, fail: Fail) -> Json:
        return {"error": fail.message}


ROUTES: dict[str, ChatCompletions | Messages | OllamaChat] = {
    "/v1/chat/completions": ChatCompletions(),
    "/chat/completions": ChatCompletions(),
    "/v1/responses": Responses(),
    "/v1/messages": Messages(),
    "/api/chat": OllamaChat(),
}
