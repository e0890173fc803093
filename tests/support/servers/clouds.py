"""The wire formats of Gemini and Bedrock, with the refusals that their docs and their users report."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from tests.support.servers.protocols import (
    Messages,
    Negotiable,
    check_ids,
    check_pairs,
    check_root,
    new_id,
    require,
    seen_of,
    usage_of,
)
from tests.support.servers.scripts import Fail, Json, Say, Seen, Turn

_SIGNATURE = base64.b64encode(b"signed").decode()
_SKIP = "skip_thought_signature_validator"


def route(path: str, body: Json) -> tuple[Any, Json]:
    """These services name the model, and streaming, in the path."""
    path = unquote(path)
    if found := re.search(r"/models/([^/:]+):(streamG|g)enerateContent$", path):
        return Gemini(), body | {"model": found[1], "stream": found[2] != "g"}
    if found := re.search(r"/publishers/anthropic/models/([^/:]+):(streamR|r)awPredict$", path):
        return Messages(), body | {"model": found[1]}
    if found := re.fullmatch(r"/model/(.+)/converse(-stream)?", path):
        return Converse(), body | {"model": found[1], "stream": bool(found[2])}
    return None, body


class Gemini:
    def read(self, body: Json, headers: Json) -> Seen:
        turns, waiting = [Turn("system", _text(body.get("systemInstruction", {}).get("parts", ())))], 0
        spoken = [
            n for n, each in enumerate(body["contents"]) if each["role"] == "user" and _text(each["parts"])
        ]
        for place, content in enumerate(body["contents"]):
            parts = content["parts"]
            require(parts, "contents.parts must not be empty")
            made = [part for part in parts if "functionCall" in part]
            results = [part["functionResponse"] for part in parts if "functionResponse" in part]
            require(len(results) == waiting, "function responses must match the calls of the turn before")
            signature = made[0].get("thoughtSignature", "") if made else _SIGNATURE
            known = signature == _SIGNATURE or _SKIP in signature + str(base64.urlsafe_b64decode(signature))
            # Only the calls since the person last spoke are checked.
            require(known or place < spoken[-1], "Function call is missing a thought_signature")
            require(not made or turns[-1].role in ("user", "tool"), "a call must come after a user turn")
            turns += [Turn("tool", str(next(iter(each["response"].values())))) for each in results]
            if len(results) < len(parts):
                called = [(part["functionCall"]["name"], part["functionCall"]["args"]) for part in made]
                turns.append(
                    Turn("assistant" if content["role"] == "model" else "user", _text(parts), called)
                )
            waiting = len(made)
        config = body.get("generationConfig", {})
        tools = [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]
        require(
            not (tools and "responseMimeType" in config), "Function calling with JSON mode is unsupported"
        )
        for tool in tools:
            self._check_tool(tool)
        return seen_of("gemini", body | {"tools": tools}, headers, turns, config.get("responseJsonSchema"))

    def _check_tool(self, tool: Json) -> None:
        require(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.-]{0,63}", tool["name"]), "Invalid function name")
        older = json.dumps(tool.get("parameters", {}))
        require('"$ref"' not in older, 'Unknown name "$ref"')
        require(older.count('"ARRAY"') <= older.count('"items"'), "items: missing field")
        schema = tool.get("parametersJsonSchema") or tool.get("parameters_json_schema")
        require(not schema or (schema["type"] == "object" and "$schema" not in schema), "Invalid parameters")

    def write(self, reply: Say, seen: Seen) -> Json:
        calls: list[Json] = [
            {"functionCall": {"name": name, "args": args}} for name, args in reply.tool_calls
        ]
        for first in calls[:1]:
            first["thoughtSignature"] = _SIGNATURE
        parts = [*([{"text": reply.text}] if reply.text else []), *calls]
        finish = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[reply.finish]
        read, written = usage_of(reply, seen)
        return {
            "candidates": [
                {"content": {"role": "model", "parts": parts}, "finishReason": reply.ending or finish}
            ],
            "usageMetadata": {
                "promptTokenCount": read,
                "candidatesTokenCount": written,
                "totalTokenCount": read + written,
            },
            "modelVersion": seen.model,
        }

    def error(self, fail: Fail) -> Json:
        return {"error": {"code": fail.status, "message": fail.message, "status": fail.code or "UNKNOWN"}}


class Converse:
    def read(self, body: Json, headers: Json) -> Seen:
        roles = [message["role"] for message in body["messages"]]
        require(
            roles[0] == "user" and all(a != b for a, b in pairwise(roles)), "roles must alternate, from user"
        )
        require(json.dumps(body).count('"cachePoint"') <= 4, "A maximum of 4 cache points may be provided")
        turns, steps = [Turn("system", _text(body.get("system", ())))], []
        for message in body["messages"]:
            blocks = [block for block in message["content"] if "cachePoint" not in block]
            require(
                blocks and all(block.get("text", "x").strip() for block in blocks), "The text field is blank"
            )
            thoughts = [b["reasoningContent"]["reasoningText"] for b in blocks if "reasoningContent" in b]
            require(all(each.get("signature") == "signed" for each in thoughts), "Invalid signature")
            uses, results = ([b[key] for b in blocks if key in b] for key in ("toolUse", "toolResult"))
            require("toolConfig" in body or not (uses or results), "toolConfig must be defined")
            self._check_family(body["model"], message["content"], uses, results)
            turns += [Turn("tool", _text(each["content"])) for each in results]
            if len(results) < len(blocks):
                turns.append(
                    Turn(message["role"], _text(blocks), [(use["name"], use["input"]) for use in uses])
                )
            steps.append(([each["toolUseId"] for each in results], [use["toolUseId"] for use in uses]))
        check_pairs(steps)
        tools = [
            tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", ()) if "toolSpec" in tool
        ]
        check_ids(steps, "[a-zA-Z0-9_-]{1,64}", unique=True)
        for tool in tools:
            require(tool.get("description", "absent"), "toolSpec.description must have length 1 or more")
            check_root(tool["inputSchema"]["json"])
        cached_tools = len(tools) < len(body.get("toolConfig", {}).get("tools", ()))
        require(_is_claude(body["model"]) or not cached_tools, "extraneous key [cachePoint] is not permitted")
        return seen_of("bedrock", body | {"tools": tools}, headers, turns, None)

    def _check_family(self, model: str, blocks: list[Json], uses: list[Json], results: list[Json]) -> None:
        after_thought = any("reasoningContent" in a and "cachePoint" in b for a, b in pairwise(blocks))
        require(not after_thought, "Cache point cannot be inserted after reasoning block")
        if _is_claude(model) or "nova" in model:
            return
        require(not any("status" in each for each in results), "This model doesn't support the status field")
        for kind, found in (("use", uses), ("result", results)):
            if found and _text(blocks):
                raise Negotiable(
                    f"Conversation blocks and tool {kind} blocks cannot be provided in the same turn"
                )

    def write(self, reply: Say, seen: Seen) -> Json:
        blocks: list[Json] = [
            {"reasoningContent": {"reasoningText": {"text": "Let me see.", "signature": "signed"}}}
        ] * ("claude" in seen.model)
        blocks += [{"text": reply.text}] if reply.text else []
        blocks += [
            {"toolUse": {"toolUseId": new_id("tooluse"), "name": n, "input": a}} for n, a in reply.tool_calls
        ]
        stop = reply.ending or ("tool_use" if reply.tool_calls else "end_turn")
        read, written = usage_of(reply, seen)
        return {
            "output": {"message": {"role": "assistant", "content": blocks}},
            "stopReason": {"stop": stop, "length": "max_tokens", "refusal": "content_filtered"}[reply.finish],
            "usage": {"inputTokens": read, "outputTokens": written, "totalTokens": read + written},
            "metrics": {"latencyMs": 1},
        }

    def error(self, fail: Fail) -> Json:
        return {"message": fail.message}


def _is_claude(model: str) -> bool:
    return "claude" in model or "application-inference-profile" in model


def _text(parts: Any) -> str:
    return "".join(part.get("text", "") for part in parts)


def _gemini_events(whole: Json, request: Json) -> Iterator[str]:
    """Each chunk has the usage so far."""
    (candidate,) = whole["candidates"]
    nothing = [{"text": ""}]
    for parts in (*([part] for part in candidate["content"]["parts"]), nothing, nothing):
        piece = {"content": {"role": "model", "parts": parts}}
        yield f"data: {json.dumps(whole | {'candidates': [piece]})}\n\n"
    last = candidate | {"content": {"role": "model", "parts": nothing}}
    yield f"data: {json.dumps(whole | {'candidates': [last]})}\n\n"


def frame(kind: str, **payload: Any) -> bytes:
    """Amazon's event stream: lengths, a checksum, headers, the payload and another checksum."""
    sort = b"exception" if kind.endswith("Exception") else b"event"
    headers = b"".join(
        struct.pack("B", len(name)) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in ((b":message-type", sort), (b":%s-type" % sort, kind.encode()))
    )
    data = json.dumps(payload).encode()
    start = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    frame = start + struct.pack(">I", zlib.crc32(start)) + headers + data
    return frame + struct.pack(">I", zlib.crc32(frame))


def _converse_events(whole: Json, request: Json) -> Iterator[bytes]:
    yield frame("messageStart", role="assistant")
    for index, block in enumerate(whole["output"]["message"]["content"]):
        deltas = [block]
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield frame("contentBlockStart", contentBlockIndex=index, start=start)
            deltas = [{"toolUse": {"input": json.dumps(use["input"])}}]
        elif thought := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {key: value}} for key, value in thought["reasoningText"].items()]
        yield from (frame("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas)
        yield frame("contentBlockStop", contentBlockIndex=index)
    yield frame("messageStop", stopReason=whole["stopReason"])
    yield frame("metadata", usage=whole["usage"], metrics=whole["metrics"])


EVENTS = {"gemini": _gemini_events, "bedrock": _converse_events}
