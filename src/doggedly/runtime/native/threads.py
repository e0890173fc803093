"""Lets work that a node hands to another thread still belong to that node.

Python starts a thread with an empty context. Inside a run, a new thread, a pool's job and an item of a queue
take their sender's context with them.
"""

import queue
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from multiprocessing.pool import ThreadPool
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt

from doggedly.base.host import TRACED
from doggedly.runtime.native.scope import SCOPE, Scope, wrap

_POLL_SECONDS = 0.05

# What a thread belongs to between two items of a queue. None in a node or a pool's job, which keep their run.
HOME: ContextVar[Context | None] = ContextVar("home", default=Context())  # noqa: B039


def install() -> None:
    wrap(threading.Thread, "start", _start)
    wrap(ThreadPoolExecutor, "submit", _submit)
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        wrap(ThreadPool, name, _submit_func)
    wrap(ThreadPool, "__init__", lambda *args, **options: Context().run(*args, **options))
    wrap(queue.Queue, "get", _wait_for_item)
    wrap(queue.Queue, "join", _wait_until_done)
    for kind in (queue.Queue, queue.PriorityQueue):
        wrap(kind, "_put", _put)
        wrap(kind, "_get", _get)


def _start(original: Any, thread: Any) -> None:
    if scope := SCOPE.get():
        home, work = copy_context(), thread.run
        home.run(TRACED.set, False)
        scope.branches[thread] = scope.new_branch()

        def run() -> None:
            HOME.set(home)
            try:
                work()
            except GraphInterrupt:  # its node raises it again
                scope.node.lost_thread = True

        thread.run = lambda: home.copy().run(run)
    original(thread)


def _submit(original: Any, pool: Any, work: Any, /, *args: Any, **options: Any) -> Any:
    if not (scope := SCOPE.get()):
        return original(pool, work, *args, **options)
    context, branch = copy_context(), scope.new_branch(pool)

    def job(*args: Any, **options: Any) -> Any:
        scope.branches[threading.current_thread()] = branch
        try:
            return context.copy().run(work, *args, **options)
        finally:
            scope.branches.pop(threading.current_thread(), None)

    # A thread that the pool starts now will also work for others.
    future = Context().run(original, pool, job, *args, **options)
    if isinstance(future, Future):
        scope.has_started(future)
        # `map` cancels the other jobs when one pauses. Their questions would then come one restart later,
        # and the jobs that were answered by then would run a second time.
        cancel = future.cancel
        vars(future)["cancel"] = lambda: not scope.node.pauses and cancel()
    return future


def _submit_func(original: Any, pool: Any, func: Any, *args: Any, **options: Any) -> Any:
    return _submit(original, pool, func, *args, **options)


def _put(original: Any, jobs: Any, item: Any) -> None:
    original(jobs, item)
    if SCOPE.get() or hasattr(jobs, "_senders"):
        vars(jobs).setdefault("_senders", defaultdict(deque))[id(item)].append(copy_context())


def _get(original: Any, jobs: Any) -> Any:
    item = original(jobs)
    if (senders := getattr(jobs, "_senders", None)) is not None:
        sender = senders[id(item)].popleft() if senders[id(item)] else None
        if not senders[id(item)]:
            del senders[id(item)]
        home = HOME.get()
        if home is not None and threading.current_thread() is not threading.main_thread():
            owner = home if sender is None else sender
            SCOPE.set(owner.get(SCOPE))
            TRACED.set(owner.get(TRACED, False))
            var_child_runnable_config.set(owner.get(var_child_runnable_config))
    return item


def _wait_for_item(original: Any, jobs: Any, block: bool = True, timeout: float | None = None) -> Any:
    while block and timeout is None and (node := _own_node()):
        with suppress(queue.Empty):
            return original(jobs, True, _POLL_SECONDS)
        _leave_if_paused(node)
    return original(jobs, block, timeout)


def _wait_until_done(original: Any, jobs: Any) -> None:
    while jobs.unfinished_tasks and (node := _own_node()):
        _leave_if_paused(node)
        time.sleep(_POLL_SECONDS)
    original(jobs)


def _own_node() -> Scope | None:
    scope = SCOPE.get()
    return scope.node if scope and HOME.get() is None and not scope.run.services.closed else None


def _leave_if_paused(node: Scope) -> None:
    """Raise the node's pauses if one has ended a thread, whose work the node would wait for endlessly."""
    if node.lost_thread:
        raise GraphInterrupt(tuple(node.pauses))
