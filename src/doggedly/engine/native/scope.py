"""Tells which run, node and tool call of a user's graph the running code belongs to."""

from __future__ import annotations

import asyncio
import functools
import inspect
import threading
import time
import types
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from doggedly.core.text import digest
from doggedly.storage import notes
from doggedly.storage.approvals import Question
from doggedly.storage.backend import Sql

if TYPE_CHECKING:
    from doggedly.engine.native.meter import Meter
    from doggedly.engine.native.tools import ToolCall
    from doggedly.engine.wiring import RunServices

T = TypeVar("T")

SCOPE: ContextVar[Scope | None] = ContextVar("scope", default=None)


@dataclass(kw_only=True, eq=False)
class Invocation:
    """One invocation of a user's graph, from its start or a resume until it ends or waits."""

    run_id: str
    graph: Any
    services: RunServices
    meter: Meter
    questions: list[Question]
    """The run's questions, as they were stored when the invocation began."""
    finished: bool = False
    tasks_with_tools: set[str] = field(default_factory=set)
    used_answers: set[str] = field(default_factory=set)
    failed_tools: set[str] = field(default_factory=set)
    _counts: Counter[str] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def count(self, *what: Any) -> int:
        """How often this was counted before."""
        name = digest(what)
        with self._lock:
            self._counts[name] += 1
            return self._counts[name] - 1

    def write(self, work: Callable[[Sql], T], *, flush: bool = False) -> T:
        return wait_for(self.services.database.write(work, flush=flush))


@dataclass(kw_only=True, eq=False)
class Scope:
    """The whole graph, one of its tasks (a node or a `@task`), or a tool call in a task."""

    run: Invocation
    parent: Scope | None = None
    task: str = ""
    """The task's checkpoint namespace."""
    input: Any = None
    tool: ToolCall | None = None
    functions: tuple[Any, ...] = ()
    """The user's function, in its blocking and its async form."""
    approved: bool = False
    pauses: list[Interrupt] = field(default_factory=list)
    started: set[Any] = field(default_factory=set)
    """The futures of the work that runs beside it."""
    running: set[Scope] = field(default_factory=set)
    """Its tool calls that have not ended."""
    lost_thread: bool = False
    """A pause has ended one of its threads, whose results will never come."""
    since: float = field(default_factory=time.time)
    new_ids: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        """It is the same each time that the task runs."""
        return digest([self.task, self.tool and self.tool.name])

    @property
    def node(self) -> Scope:
        return self.parent.node if self.tool and self.parent else self

    def chain(self) -> Iterator[Scope]:
        yield self
        yield from self.parent.chain() if self.parent else ()

    def has_started(self, future: Any) -> None:
        def ended(_: Any) -> None:
            self.node.started.discard(future)
            if self.node.pauses and not future.cancelled():
                future.exception()  # or asyncio would print the pause as an error that nobody read

        self.node.started.add(future)
        future.add_done_callback(ended)

    def place(self, group: str, content: Any = None) -> int:
        """Numbers the task's calls of one group from 0, and gives each the same number after a restart."""
        group = digest([self.task, group])
        key = digest([group, self.name, content, self.run.count(group, self.name, content)])
        return self.run.write(lambda sql: notes.place(sql, self.run.run_id, group, key))

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Ends with every pause that was raised inside, also in a thread or under `except Exception`."""
        token, raised = SCOPE.set(self), []
        if self.tool:
            self.node.running.add(self)
        try:
            yield
        except Exception as error:
            if not self.pauses:
                raise
            raised = list(error.args[0]) if isinstance(error, GraphInterrupt) else []
        finally:
            self.node.running.discard(self)
            SCOPE.reset(token)
        if self.pauses:
            others = [each for each in raised if not any(each is pause for pause in self.pauses)]
            raise GraphInterrupt((*self.pauses, *others))


def in_task() -> Scope | None:
    """The current scope, unless this is a graph that a node runs with a checkpointer of its own."""
    scope, config = SCOPE.get(), var_child_runnable_config.get() or {}
    is_its_task = scope and scope.task == config.get("configurable", {}).get("checkpoint_ns")
    return scope if scope and is_its_task and not scope.run.finished else None


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine in a loop of its own, because this thread's may be the one that is waiting."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, lambda: asyncio.run(work)).result()


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Sends the calls of a library's function to `wrapper`, which gets the original first."""
    original = getattr(owner, name)

    def call(*args: Any, **options: Any) -> Any:
        return wrapper(original, *args, **options)

    async def acall(*args: Any, **options: Any) -> Any:
        return await wrapper(original, *args, **options)

    setattr(owner, name, functools.wraps(original)(acall if inspect.iscoroutinefunction(original) else call))


def wrap_in_place(function: Any, wrapper: Callable[..., Any]) -> None:
    """Like `wrap`, for a function that modules have imported by name already: its code is replaced."""

    def call(*args: Any, _wrapped: Any, **options: Any) -> Any:
        return _wrapped(*args, **options)

    original = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__, function.__signature__ = function.__kwdefaults__, inspect.signature(function)
    function.__kwdefaults__ = (original.__kwdefaults__ or {}) | {
        "_wrapped": functools.partial(wrapper, original)
    }
    function.__code__ = call.__code__
