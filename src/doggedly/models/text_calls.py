"""Tool calls that a model wrote in its text, because its server did not recognise them."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from langchain_core.messages import InvalidToolCall, ToolCall
from langchain_core.messages.tool import invalid_tool_call, tool_call

from doggedly.models.reasoning import find_unquoted

Written = ToolCall | InvalidToolCall

# Each opening with its end: Hermes and Qwen, Qwen's coder and Llama, Claude, Mistral.
# Last, any other model's special token for a call.
_MARKUP = re.compile(
    r"<tool_call>(?P<json>.*?)(?:</tool_call>|(?=<tool_call>)|\Z)"
    r"|(?P<function><function=.*?)(?:</function>|\Z)"
    r"|(?:<function_calls>\s*)?(?P<invoke><invoke name=.*?)(?:</invoke>(?:\s*</function_calls>)?|\Z)"
    r"|\[TOOL_CALLS\](?P<mistral>.*?)(?=\[TOOL_CALLS\]|\Z)"
    r"|<[|｜](?:tool.?call|python_tag|DSML)[^<>]{0,80}>(?P<other>.*?)(?:<\|(?:/tool_call|eo[mt]_id)\|>|\Z)",
    re.DOTALL,
)
_NAMED = re.compile(
    r"""(?:<function=|<invoke name=")?([\w.-]+)(?:"?>|\[ARGS\])?(.*?)(?:</function>)?""", re.DOTALL
)
_PARAMETER = re.compile(r"""<parameter(?:=| name=")([\w.-]+)"?>\n?(.*?)\n?</parameter>""", re.DOTALL)
_FENCED = re.compile(r"```\w*\n(?P<body>.*)```", re.DOTALL)
_TAGGED = re.compile(r"<(tools?|tool_calls|function_call)>(?P<body>.*)</\1>", re.DOTALL)
_MAX_CALLS = 200


def split_calls(text: str, tools: Collection[str]) -> tuple[str, list[Written]]:
    """The words and the calls. Markup that cannot be read is an invalid call, so the model is told."""
    words, calls = "", list[Written]()
    while len(calls) < _MAX_CALLS and (markup := find_unquoted(_MARKUP, text)):
        words, text = words + text[: markup.start()], text[markup.end() :]
        body = markup[markup.lastgroup or 0].strip()
        calls += _from_json(body) or _from_named(body) or [invalid_tool_call(args=body)]
    if calls:
        return (words + text).strip(), calls
    # Otherwise only a reply that is nothing but calls of the tools on offer, perhaps in one fence.
    wrapped = _FENCED.fullmatch(text.strip()) or _TAGGED.fullmatch(text.strip())
    body = wrapped["body"].strip() if wrapped else text
    calls = _from_json(body)
    if wrapped and _MARKUP.match(body):
        words, calls = split_calls(body, tools)
        calls = [] if words else calls
    return ("", calls) if calls and all(call["name"] in tools for call in calls) else (text, [])


def _from_json(body: str) -> list[Written]:
    value = decoded(body)
    if isinstance(value, str):
        value = [decoded(line) for line in body.splitlines() if line.strip()]
    elif isinstance(value, dict):
        value = value.get("tool_calls", value)
    calls: list[Written] = []
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, dict) and isinstance(each.get("function"), dict):  # OpenAI's envelope
            each = each["function"]
        if not isinstance(each, dict) or not isinstance(each.get("name"), str):
            return []
        given = (each[key] for key in ("arguments", "parameters", "args", "input") if key in each)
        arguments = decoded(next(given, {} if len(each) == 1 else None))
        if not isinstance(arguments, dict):
            return []
        calls.append(tool_call(name=each["name"], args=arguments, id=None))
    return calls


def _from_named(body: str) -> list[Written]:
    if not (named := _NAMED.fullmatch(body)):
        return []
    name, rest = named[1], named[2].strip()
    is_xml = not _PARAMETER.sub("", rest).strip()
    arguments = dict(_PARAMETER.findall(rest)) if is_xml else decoded(rest)
    return [tool_call(name=name, args=arguments, id=None)] if isinstance(arguments, dict) else []


def decoded(value: Any) -> Any:
    """What a string holds as JSON. Anything else, and a string that holds none, as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value, strict=False)
    return value
