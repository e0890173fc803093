"""Two ways for a model to call tools: its own, or structured output when it has none."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.messages.tool import tool_call
from pydantic import BaseModel, model_validator

from doggedly.base.text import Json, clip, one_line
from doggedly.models import structured
from doggedly.models.model import Reply
from doggedly.runtime.context import Context
from doggedly.runtime.prompts import Prompts
from doggedly.runtime.storage.records import Conversation

ANSWER = "final_answer"

_SCALARS = ("string", "integer", "number", "boolean")

prompts = Prompts("doggedly.tools")

MALFORMED = "malformed_json"
"""Stands in for arguments that did not parse, which providers would refuse to be sent back."""


def step_schema(functions: Sequence[Json]) -> Json:
    """Build one schema, in the subset that every provider takes, for a call of any function or the answer."""
    options = [_call_schema(function["name"], _arguments(function)) for function in functions]
    answer = _call_schema(ANSWER, {"answer": {"type": "string"}})
    return {"title": "Step", **_closed_object({"call": {"anyOf": [*options, answer]} if options else answer})}


def signature(function: Json) -> str:
    """Describe a function in one line for the prompt: a grammar constrains a model but tells it nothing."""
    required = function["parameters"].get("required", [])
    parts, notes = [], []
    for name, node in _properties(function).items():
        plain = _simple_schema(node)
        kind = _describe(plain) if plain else f"a string holding JSON like {one_line(json.dumps(node), 600)}"
        parts.append(f"{name}: {kind}{'' if name in required else ' or null'}")
        if node.get("description"):
            notes.append(f"{name}: {node['description']}")
    return " ".join([f"{function['name']}({', '.join(parts)}):", *function["description"].split(), *notes])


def decode_arguments(function: Json, arguments: Json) -> Json:
    """Undo what `step_schema` asked for: null means left out, and a rich value came as JSON in a string."""
    required = function["parameters"].get("required", [])
    decoded = {name: value for name, value in arguments.items() if value is not None or name in required}
    for name, node in _properties(function).items():
        if isinstance(decoded.get(name), str) and not _simple_schema(node):
            with suppress(ValueError, RecursionError):
                decoded[name] = json.loads(decoded[name])
    return decoded


def _properties(function: Json) -> dict[str, Json]:
    # A schema may be just `true`.
    found = function["parameters"].get("properties", {})
    return {name: node if isinstance(node, dict) else {} for name, node in found.items()}


def _arguments(function: Json) -> Json:
    required = function["parameters"].get("required", [])
    nodes = {name: _simple_schema(node) or {"type": "string"} for name, node in _properties(function).items()}
    return {n: node if n in required else {"anyOf": [node, {"type": "null"}]} for n, node in nodes.items()}


def _simple_schema(node: Json) -> Json | None:
    """Simplify the schema of a scalar or a list of them, optional or not. Anything richer gives None."""
    options = [option for option in node.get("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1 and isinstance(options[0], dict):
        return _simple_schema(options[0])
    if node.get("type") in _SCALARS:
        return {key: node[key] for key in ("type", "enum") if key in node}
    if node.get("type") == "array" and isinstance(node.get("items"), dict):
        items = _simple_schema(node["items"])
        return {"type": "array", "items": items} if items else None
    return None


def _describe(node: Json) -> str:
    if "enum" in node:
        return " | ".join(map(json.dumps, node["enum"]))
    return f"list of {_describe(node['items'])}" if node["type"] == "array" else str(node["type"])


def _call_schema(name: str, arguments: Json) -> Json:
    return _closed_object(
        {"tool": {"type": "string", "enum": [name]}, "arguments": _closed_object(arguments)}
    )


def _closed_object(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: Json


class Dialect(Protocol):
    def system(self, text: str) -> str: ...

    async def ask(self, context: Context, role: str, conversation: Conversation, *, last: bool) -> Reply:
        """Call the model. `last` asks for words, not calls, as far as the dialect can."""

    def read(self, reply: Reply) -> tuple[AIMessage, str]:
        """Return a whole reply's message to keep and its words, or raise ValueError for the model."""

    def said(self, text: str) -> AIMessage:
        """Make a message that only says this."""

    def result(self, call: Call, text: str, *, ok: bool) -> BaseMessage: ...

    def calls(self, message: AIMessage) -> list[Call]: ...


@dataclass(frozen=True)
class Native:
    specs: Sequence[Json]

    def system(self, text: str) -> str:
        return text

    async def ask(self, context: Context, role: str, conversation: Conversation, *, last: bool) -> Reply:
        return await context.complete(role, conversation, tools=self.specs)

    def read(self, reply: Reply) -> tuple[AIMessage, str]:
        message = _with_valid_calls(reply.message) if reply.message.invalid_tool_calls else reply.message
        return message, reply.text.strip()

    def said(self, text: str) -> AIMessage:
        return AIMessage(text)

    def result(self, call: Call, text: str, *, ok: bool) -> BaseMessage:
        return ToolMessage(text, tool_call_id=call.id, name=call.name, status="success" if ok else "error")

    def calls(self, message: AIMessage) -> list[Call]:
        return [Call(call["id"] or "", call["name"], call["args"]) for call in message.tool_calls]


def _with_valid_calls(message: AIMessage) -> AIMessage:
    """Make every call well formed, so that each can be given a result."""
    mended = [
        tool_call(id=bad["id"], name=bad["name"] or "unnamed", args={MALFORMED: clip(bad["args"] or "", 500)})
        for bad in message.invalid_tool_calls
    ]
    return AIMessage(str(message.text), tool_calls=[*message.tool_calls, *mended])


class _Choice(BaseModel):
    tool: str
    arguments: Json = {}

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, data: Json) -> object:
        return data.get("call", data)


@dataclass(frozen=True)
class Structured:
    """Asks for one call a reply, in plain messages. The answer is a call too, so one schema covers both."""

    specs: Sequence[Json]

    def system(self, text: str) -> str:
        tools = [signature(spec["function"]) for spec in self.specs]
        return prompts("structured", system=text, tools=tools, answer=ANSWER)

    async def ask(self, context: Context, role: str, conversation: Conversation, *, last: bool) -> Reply:
        functions = [] if last else [spec["function"] for spec in self.specs]
        # A small model ignores being told that it repeats itself, but it cannot ignore the grammar.
        shown = conversation.messages[-1]
        if prompts("repeating") in shown.text:
            functions = [f for f in functions if not shown.text.startswith(_heading(f["name"]))]
        schema = step_schema(functions)
        return await context.services.gateway.call(
            role, conversation, task=context.task, tools=(), schema=schema, max_output=None, temperature=0
        )

    def read(self, reply: Reply) -> tuple[AIMessage, str]:
        # A model that was trained on tools may still write a call in its own form.
        if written := next(iter(reply.message.tool_calls), None):
            return _call_message(written["name"], written["args"]), ""
        if reply.message.invalid_tool_calls:
            raise ValueError("it was malformed.")
        # A server that does not enforce the schema lets the model answer in prose.
        if '"tool"' not in reply.text:
            return self.said(reply.text.strip()), reply.text.strip()
        choice = structured.read(reply, _Choice)
        if choice.tool == ANSWER:
            text = str(choice.arguments.get("answer") or "").strip()
            return self.said(text), text
        return _call_message(choice.tool, choice.arguments), ""

    def said(self, text: str) -> AIMessage:
        return _call_message(ANSWER, {"answer": text})

    def result(self, call: Call, text: str, *, ok: bool) -> BaseMessage:
        return HumanMessage(f"{_heading(call.name)}{text}\n\n{prompts('next', answer=ANSWER)}")

    def calls(self, message: AIMessage) -> list[Call]:
        call = json.loads(message.text)["call"]
        if call["tool"] == ANSWER:
            return []
        function = next((s["function"] for s in self.specs if s["function"]["name"] == call["tool"]), None)
        arguments = decode_arguments(function, call["arguments"]) if function else call["arguments"]
        return [Call("", call["tool"], arguments)]


def _heading(tool: str) -> str:
    return f"Result of {tool}:\n"


def _call_message(tool: str, arguments: Json) -> AIMessage:
    return AIMessage(json.dumps({"call": {"tool": tool, "arguments": arguments}}, ensure_ascii=False))


async def for_role(context: Context, role: str, specs: Sequence[Json]) -> Dialect:
    native = (await context.services.gateway.info(role)).native_tools
    return Native(specs) if native or not specs else Structured(specs)


def of_message(message: AIMessage, specs: Sequence[Json]) -> Dialect:
    """Return the dialect in which calls were made. The run may have resumed with another model since."""
    return Native(specs) if message.tool_calls else Structured(specs)
