"""Names for what a node does, which come out the same when the node is replayed."""

import threading
from collections import Counter
from typing import Any

from langgraph.runtime import get_runtime

from doggedly.core.text import digest
from doggedly.engine.native.scope import in_task


def _position() -> tuple[str, str]:
    info = get_runtime().execution_info
    return (f"{info.checkpoint_ns}/{info.task_id}", info.checkpoint_id) if info else ("", "")


def checkpoint() -> str:
    """The id of the checkpoint that the running node started from."""
    return _position()[1]


def attempt() -> int:
    """Which try of its retry policy the running node is in, from 1."""
    info = get_runtime().execution_info
    return info.node_attempt if info else 1


class IdempotencyKeys:
    """A key is the node's task, the content, and how often the task has asked for that content.

    Order plays no other part, so concurrent calls in one node cannot swap results on a replay.
    """

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()
        self._lock = threading.Lock()

    def next(self, *content: Any) -> str:
        name = digest([_position()[0], content])
        if not (scope := in_task()):
            with self._lock:
                self._seen[name] += 1
                return digest([name, self._seen[name]])
        if scope.task in scope.run.tasks_with_tools:
            # Two tool calls may ask for the same thing, and the one that has finished does not ask again.
            number = self._seen[name] + scope.place(name)
        else:
            number = scope.repeat(name)
            with self._lock:
                self._seen[name] += 1
        scope.note_source(key := digest([name, number + 1]))
        return key
