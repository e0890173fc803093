"""Reasoning that a server left in the reply's text, and telling a model's markup from its quotations."""

import json
import re
from collections.abc import Sequence

_TAG = re.compile(r"<(/?)(?:think|thinking|thought|seed:think)>|\[(/?)THINK\]|◁(/?)think▷")
# A call may write a file that has such tags in it.
_CALL = re.compile(r"<tool_call>\s*[{<](?:(?!<tool_call>).)*?</tool_call>", re.DOTALL)
_MAX_BLOCKS = 100
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_INLINE_CODE = re.compile(r"(`+)[^`\n]+\1")


def split_reasoning(text: str) -> tuple[str, str]:
    """The answer and the reasoning. Some chat templates open the tag themselves, so it may only close."""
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
    """The first match that is not in a Markdown fence, inline code, quotation marks or a span to `skip`."""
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
