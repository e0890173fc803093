"""Tells which run, node and tool call of a user's graph the running code belongs to."""

from __future__ import annotations

import asyncio
import functools
import inspect
import itertools
import threading
import time
import types
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from doggedly.base.host import OWNS_PROCESS
from doggedly.base.text import Json, digest
from doggedly.runtime.storage import notes
from doggedly.runtime.storage.approvals import Question
from doggedly.runtime.storage.backend import Sql

if TYPE_CHECKING:
    from doggedly.runtime.exports.recorded import Recording
    from doggedly.runtime.native.meter import Meter
    from doggedly.runtime.native.tools import ToolCall
    from doggedly.runtime.services import Services

T = TypeVar("T")

# The id of an interrupt's question starts with this many digits of its scope's name.
SCOPE_DIGITS = 16
# How long a node that pauses waits for its other work, which may be waiting for the paused part in turn.
GRACE_SECONDS = 60
SCOPE: ContextVar[Scope | None] = ContextVar("scope", default=None)
ACTIVE: list[Scope] = []
"""The tasks and tool calls that are at work, oldest first."""
APPROVAL: ContextVar[tuple[str, str]] = ContextVar("approval", default=("", ""))
"""The task and the id of the last approval that this thread or coroutine has got."""


@dataclass(frozen=True, kw_only=True)
class Caller:
    """Tells apart the questions or effects of one node that have the same words."""

    values: str
    """A name for the local variables of the calling function."""
    is_same: Callable[[str], bool]
    """Decides whether a call repeats one with another branch and other values. It gets an id for the case."""


@dataclass(kw_only=True, eq=False)
class Invocation:
    """One invocation of a user's graph, from its start or a resume until it ends or waits."""

    run_id: str
    graph: Any
    services: Services
    meter: Meter
    questions: list[Question]
    """The run's questions, as they were stored when the invocation began."""
    recording: Recording | None
    """What a replay has in place of tools and models."""
    forked_at: str
    """The checkpoint at which a fork began."""
    owns_process: bool = field(default_factory=OWNS_PROCESS.get)
    finished: bool = False
    again: bool = False
    """Whether the graph must be invoked again at once, though it has paused."""
    left: list[Scope] = field(default_factory=list)
    """The scopes that were left waiting for a thread that will not answer."""
    used_answers: set[str] = field(default_factory=set)
    failed_tools: set[str] = field(default_factory=set)
    made_tools: set[tuple[str, int]] = field(default_factory=set)
    """The key of each tool call so far, with the attempt of its node."""
    _taken: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    _counts: Counter[str] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def count(self, *what: Any) -> int:
        """Count one more occurrence of `what`, and return how many came before it."""
        name = digest(what)
        with self._lock:
            self._counts[name] += 1
            return self._counts[name] - 1

    def take(self, name: str, wanted: int | None) -> int:
        """Hands out each number once for this name: the wanted one if it is free, or else the lowest."""
        with self._lock:
            taken = self._taken[name]
            if wanted is None or wanted in taken:
                wanted = next(itertools.filterfalse(taken.__contains__, itertools.count()))
            taken.add(wanted)
            return wanted

    def write(self, work: Callable[[Sql], T], *, flush: bool = False) -> T:
        return wait_for(self.services.database.write(work, flush=flush))


@dataclass(kw_only=True, eq=False)
class Scope:
    """The whole graph, one of its tasks (a node or a `@task`), or a tool call in a task."""

    run: Invocation
    id: int = field(default_factory=itertools.count().__next__)
    parent: Scope | None = None
    task: str = ""
    """The task's checkpoint namespace."""
    input: Any = None
    config: Any = None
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
    worker: Any = None
    """The thread or asyncio task that entered it."""
    since: float = field(default_factory=time.time)
    new_ids: set[str] = field(default_factory=set)
    branches: WeakKeyDictionary[Any, list[int]] = field(default_factory=WeakKeyDictionary)
    """The branch that each thread or asyncio task works on."""
    _siblings: Counter[Any] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        """The scope's name, the same each time that the task runs. A task's is the one LangGraph gives it."""
        return digest([self.task, self.tool.name]) if self.tool else Interrupt.from_ns(None, self.task).id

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

    @property
    def tools(self) -> list[str]:
        """The keys of the tool calls that it is part of."""
        return [each.tool.key for each in self.chain() if each.tool]

    @property
    def branch(self) -> list[int]:
        """Which piece of the scope's parallel work is running: [2] is the third job that its code started."""
        return self.branches.get(_worker(), [])

    def new_branch(self, pool: Any = None) -> list[int]:
        """The branch of a job that is now given to this pool or event loop, or to a new thread."""
        branch, worker = self.branch, _worker()
        group = (pool, *branch)
        if isinstance(worker, asyncio.Task):
            # Only what starts together is counted, because a stored call skips the tasks of its library.
            worker.get_loop().call_soon(self._siblings.pop, group, None)
        self._siblings[group] += 1
        return [*branch, self._siblings[group] - 1]

    def repeat(self, *what: Any, caller: Caller | None = None) -> int:
        """Numbers equal calls from 0. Parallel ones keep their numbers when their node starts again."""
        run, name = self.run, digest(what)
        if not (branch := self.branch):
            return run.take(name, None)
        key = digest([name, branch, run.count(name, branch)])
        chosen = self._number_of(caller, name, key) if caller else None

        def take(sql: Sql) -> int:
            number = run.take(name, notes.get(sql, run.run_id, key) if chosen is None else chosen)
            notes.put(sql, run.run_id, key, number)
            if caller:
                callers = notes.get(sql, run.run_id, name) or {}
                notes.put(sql, run.run_id, name, callers | {str(number): caller.values})
            return number

        return run.write(take)

    def _number_of(self, caller: Caller, name: str, key: str) -> int | None:
        """Find a call's earlier number. Work may change branch, and a new branch may overtake the others."""
        run = self.run
        own, callers = run.write(lambda sql: [notes.get(sql, run.run_id, each) for each in (key, name)])
        free = {int(number): values for number, values in (callers or {}).items()}
        free = {number: values for number, values in free.items() if number not in run._taken[name]}
        if not free:
            return None
        best = max(free, key=lambda number: (free[number] == caller.values, number == own, -number))
        if free[best] == caller.values or best == own or caller.is_same(digest([key, best])):
            return best
        return max(map(int, callers)) + 1

    def note_source(self, key: str) -> None:
        """Record a key's tools and branch: a replay skips what tools did, and matches by branch."""
        source: Json = {"tools": self.tools, "branch": self.branch}
        if source["tools"] or any(source["branch"]):
            self.run.write(lambda sql: notes.put(sql, self.run.run_id, notes.source_key(key), source))

    def place(self, group: str, content: Any = None, caller: Caller | None = None) -> int:
        """Numbers the task's calls of one group from 0, and gives each the same number after a restart."""
        group = digest([self.task, group])
        key = digest([group, self.name, content, self.repeat(group, self.name, content, caller=caller)])
        return self.run.write(lambda sql: notes.place(sql, self.run.run_id, group, key))

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Enter the scope. On exit, raise every pause from inside, even from a thread or a caught one."""
        token, raised = SCOPE.set(self), []
        self.worker = _worker()
        if self.tool:
            self.node.running.add(self)
        if self.parent:
            ACTIVE.append(self)
        try:
            yield
        except Exception as error:
            if not self.pauses:
                raise
            raised = list(error.args[0]) if isinstance(error, GraphInterrupt) else []
        finally:
            self.node.running.discard(self)
            if self.parent:
                ACTIVE.remove(self)
            SCOPE.reset(token)
        if self.pauses:
            others = [each for each in raised if not any(each is pause for pause in self.pauses)]
            raise GraphInterrupt((*self.pauses, *others))


def _worker() -> Any:
    with suppress(RuntimeError):
        return asyncio.current_task() or threading.current_thread()
    return threading.current_thread()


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
