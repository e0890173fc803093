"""Makes keys for a node's calls, questions and effects, which are the same when the node runs again."""

import sys
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from langgraph.runtime import Runtime, get_runtime
from pydantic import BaseModel

from doggedly.base.text import digest
from doggedly.runtime.context import Context
from doggedly.runtime.native import setup, volatile
from doggedly.runtime.native.scope import Caller, Scope, in_task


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

    def next(self, *content: Any, is_same: Callable[[str], bool] | None = None) -> str:
        """Return the next key for this content. Give `is_same` if results must never swap: see `Caller`."""
        name = digest([_position()[0], content])
        if not (scope := in_task()):
            with self._lock:
                self._seen[name] += 1
                return digest([name, self._seen[name]])
        caller = Caller(values=_callers_values(scope), is_same=is_same) if is_same else None
        scope.note_source(key := digest([name, scope.place(name, caller=caller) + 1]))
        return key


def _callers_values(scope: Scope) -> str:
    """Hash the data in the local variables of the user's function that has called us."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    frame = next(each for each in frames if not each.f_globals.get("__name__", "").startswith("doggedly."))
    values = {} if setup.is_library(frame.f_code.co_filename) else frame.f_locals
    return volatile.name([each for each in values.values() if _is_data(each)], scope)


def _is_data(value: Any) -> bool:
    is_object = is_dataclass(value) and not isinstance(value, Context | Runtime)
    return is_object or isinstance(value, str | int | float | list | tuple | dict | BaseModel)
