"""Names for what a node does, which come out the same when the node is replayed."""

from collections import Counter
from typing import Any

from langgraph.runtime import get_runtime

from doggedly.core.text import digest


def _position() -> tuple[str, str]:
    info = get_runtime().execution_info
    return (f"{info.checkpoint_ns}/{info.task_id}", info.checkpoint_id) if info else ("", "")


def checkpoint() -> str:
    """The id of the checkpoint that the running node started from."""
    return _position()[1]


class IdempotencyKeys:
    """A key is the node's task, the content, and how often the task has asked for that content.

    Order plays no other part, so concurrent calls in one node cannot swap results on a replay.
    """

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, *content: Any) -> str:
        name = digest([_position()[0], content])
        self._seen[name] += 1
        return digest([name, self._seen[name]])
