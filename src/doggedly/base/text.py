"""Text from outside: keeping it storable, printable, bounded and inside its quotes."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Json = dict[str, Any]

# Low on purpose: code and non-English text take more tokens than prose.
CHARS_PER_TOKEN = 3

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ANY_ESCAPE = re.compile(
    rf"{ESCAPE_SEQUENCE.pattern}|\x9b[0-9;]+[A-Za-z]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[#(-+]?[0-~]"
)
_LINE_BREAK = re.compile("[\r\x0b\x0c\x85]")


def storable(text: str) -> str:
    """Replace NUL, which Postgres refuses, and lone surrogates, which UTF-8 cannot hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Remove or replace everything that a terminal would obey."""
    return _CONTROL.sub("\ufffd", ESCAPE_SEQUENCE.sub("", text.replace("\r\n", "\n")))


def without_controls(text: str) -> str:
    """Remove control codes from a file that people pass on. Unlike `printable`, it leaves no mark."""
    lines = _ANY_ESCAPE.sub("", text).split("\r\n")
    return "\r\n".join(_CONTROL.sub("", _LINE_BREAK.sub("\n", line)) for line in lines)


def clip(text: str, limit: int) -> str:
    """Shorten text but keep both ends: a log has its cause at the start and its verdict at the end."""
    if len(text) <= limit:
        return text
    head = limit // 3
    tail = len(text) - (limit - head)
    return f"{text[:head]}\n[... {len(text) - limit} characters left out ...]\n{text[tail:]}"


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def as_lines(lines: Iterable[str]) -> str:
    """Join the lines of a receipt. A line break in a name or a note cannot start a line of its own."""
    return "\n".join(" ".join(line.splitlines()) for line in lines)


def quoted(text: str) -> str:
    """Mark every line as somebody else's words, so that none can pass for a line of a receipt."""
    return "\n".join(f"  | {line}".rstrip() for line in text.splitlines())


def hanging(text: str) -> str:
    """Keep the first line, which is ours, and mark the others, which may quote a test or a model."""
    first, *rest = text.splitlines(keepends=True) or [""]
    return "\n".join(filter(None, [as_lines([first]), quoted("".join(rest))]))


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def first_few(names: list[str], limit: int) -> str:
    """Join the first names and count the rest, as in "a, b and 3 more"."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def fenced(text: str, language: str = "") -> str:
    """Put text in a Markdown code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def without_reasoning(reply: str) -> str:
    return reply.partition("</think>")[2] if reply.lstrip().startswith("<think>") else reply


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def digest(value: Any) -> str:
    """Return a stable hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def storable_json(value: Any) -> Any:
    return map_text(storable, value)


def texts_in(value: Any) -> Iterator[str]:
    """Yield every string among the values of a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def map_text(change: Callable[[str], str], value: Any) -> Any:
    """Apply `change` to every string in a JSON value, keys too."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_text(change, key): map_text(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(change, item) for item in value]
    return value
