"""Reasoning and tool calls that a server left in a reply's text."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import InvalidToolCall, ToolCall
from langchain_core.messages.tool import invalid_tool_call, tool_call

_TAG = re.compile(r"<(/?)(?:think|thinking|thought|seed:think)>|\[(/?)THINK\]|◁(/?)think▷")
# A call may write a file that has such tags in it.
_CALL = re.compile(r"<tool_call>\s*[{<](?:(?!<tool_call>).)*?</tool_call>", re.DOTALL)
_MAX_BLOCKS = 100
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_INLINE_CODE = re.compile(r"(`+)[^`\n]+\1")

ParsedCall = ToolCall | InvalidToolCall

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


def split_reasoning(text: str) -> tuple[str, str]:
    """Split text into answer and reasoning. Some templates open the tag themselves, so it may only close."""
    if not _TAG.search(text) or _is_json(text):
        return text, ""
    answer, reasoning, rest = "", [], text
    while tag := find_unquoted(_TAG, rest, [range(*call.span()) for call in _CALL.finditer(rest)]):
        before, after = rest[: tag.start()], rest[tag.end() :]
        if _closes(tag):
            answer, rest = "", after
            reasoning.append(before)
        elif end := next(filter(_closes, _TAG.finditer(after)), None):
            answer, rest = answer + before, after[end.end() :]
            reasoning.append(after[: end.start()])
        elif (answer + before).rpartition("\n")[2].strip():
            break  # a sentence mentions the tag
        else:
            answer, rest = answer + before, ""  # the thought never ends
            reasoning.append(after)
        if _is_json(rest):
            break
        if len(reasoning) == _MAX_BLOCKS:  # it is going in circles
            return "", text
    return ((answer + rest).lstrip(), "\n".join(reasoning).strip()) if reasoning else (text, "")


def find_unquoted(pattern: re.Pattern[str], text: str, skip: Sequence[range] = ()) -> re.Match[str] | None:
    """Find the first match outside Markdown fences, inline code, quotation marks and the spans to `skip`."""
    code = [*skip, *_code_spans(text)] if pattern.search(text) else []
    for match in pattern.finditer(text):
        around = text[match.start() - 1 : match.start()] + text[match.end() : match.end() + 1]
        if around not in ('""', "''") and not any(match.start() in span for span in code):
            return match
    return None


def _code_spans(text: str) -> list[range]:
    spans, opening, start, place = [], "", 0, 0
    for line in text.splitlines(keepends=True):
        fence = _FENCE.match(line)
        if opening:
            if fence and fence[1].startswith(opening):
                spans.append(range(start, place + fence.end(1)))
                opening = ""
        elif fence and "`" not in fence[2]:
            opening, start = fence[1], place
        else:
            spans += [range(place + each.start(), place + each.end()) for each in _INLINE_CODE.finditer(line)]
        place += len(line)
    return [*spans, range(start, place)] if opening else spans


def _closes(tag: re.Match[str]) -> bool:
    return any(tag.groups())


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def split_calls(text: str, tools: Collection[str]) -> tuple[str, list[ParsedCall]]:
    """Split text into words and calls. Unreadable markup becomes an invalid call, so the model is told."""
    words, calls = "", list[ParsedCall]()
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


def _from_json(body: str) -> list[ParsedCall]:
    value = decode_if_json(body)
    if isinstance(value, str):
        value = [decode_if_json(line) for line in body.splitlines() if line.strip()]
    elif isinstance(value, dict):
        value = value.get("tool_calls", value)
    calls: list[ParsedCall] = []
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, dict) and isinstance(each.get("function"), dict):  # OpenAI's envelope
            each = each["function"]
        if not isinstance(each, dict) or not isinstance(each.get("name"), str):
            return []
        given = (each[key] for key in ("arguments", "parameters", "args", "input") if key in each)
        arguments = decode_if_json(next(given, {} if len(each) == 1 else None))
        if not isinstance(arguments, dict):
            return []
        calls.append(tool_call(name=each["name"], args=arguments, id=None))
    return calls


def _from_named(body: str) -> list[ParsedCall]:
    if not (named := _NAMED.fullmatch(body)):
        return []
    name, rest = named[1], named[2].strip()
    is_xml = not _PARAMETER.sub("", rest).strip()
    arguments = dict(_PARAMETER.findall(rest)) if is_xml else decode_if_json(rest)
    return [tool_call(name=name, args=arguments, id=None)] if isinstance(arguments, dict) else []


def decode_if_json(value: Any) -> Any:
    """Parse a string that holds JSON. Any other string or value is returned as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value, strict=False)
    return value
