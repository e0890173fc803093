"""Finds the words that differ each time that a node runs: the time of day, and ids that it has just drawn."""

import json
import re
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from doggedly.base.text import digest
from doggedly.runtime.native.scope import SCOPE, Scope, wrap_in_place
from doggedly.runtime.storage.serializer import shape

_ID_OR_TIME = re.compile(
    r"([0-9a-f]{8}(?:-?[0-9a-f]{4}){4}[0-9a-f]{8}|\b\d{10}(?:\d{3})?(?:\.\d+)?\b"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)"
)


def install() -> None:
    wrap_in_place(uuid.uuid4, _uuid4)


def _uuid4(original: Any) -> Any:
    made = original()
    if scope := SCOPE.get():
        scope.node.new_ids.add(made.hex)
    return made


def pattern(text: str, scope: Scope) -> re.Pattern[str]:
    """Matches the text as an earlier start of the node would have written it."""

    def either(word: str) -> str:
        rounding = 60 if word.count(":") == 1 else 0.001 if "." in word else 1
        return _ID_OR_TIME.pattern if _is_new(word, scope.node, rounding) else re.escape(word)

    parts = _ID_OR_TIME.split(text)
    return re.compile("".join(either(part) if at % 2 else re.escape(part) for at, part in enumerate(parts)))


def name(value: Any, scope: Scope) -> str:
    """Hash a value without its new ids and times, so that the hash is the same at each start of the node."""
    try:
        text = json.dumps(shape(value))
    except RecursionError:
        text = type(value).__name__
    return digest(_ID_OR_TIME.sub(lambda word: "" if _is_new(word[0], scope.node, 0) else word[0], text))


def _is_new(word: str, node: Scope, rounding: float) -> bool:
    times = []
    with suppress(ValueError):
        times = [float(word), float(word) / 1000]
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(word)
        times = [moment.timestamp(), moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()]
    is_now = any(node.since - rounding < each <= time.time() for each in times)
    return is_now or word.replace("-", "") in node.new_ids
