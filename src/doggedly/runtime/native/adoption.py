"""Finds the node that a long-lived thread works for, when its job came by a way that carries no context.

A `SimpleQueue` or a `deque` cannot be wrapped. But the thread holds what it will answer through, which the
node made, or else it takes from a queue that the node refers to.
"""

import asyncio
import gc
import sys
import threading
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from queue import Queue, SimpleQueue
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config

from doggedly.base.errors import Broken
from doggedly.base.host import TRACED
from doggedly.runtime.native.scope import ACTIVE, SCOPE, Scope, wrap
from doggedly.runtime.native.setup import is_library

_ANSWERS = (Future, Queue, threading.Event)
# With the methods by which a thread takes its jobs from each. One that only adds to it works for nobody.
_MAILBOXES: dict[type, set[str]] = {
    SimpleQueue: {"get", "get_nowait"},
    Queue: {"get", "get_nowait"},
    deque: {"popleft", "pop"},
    threading.Condition: {"wait", "wait_for"},
}
_HOLDERS = (list, tuple, dict, set, MethodType, BuiltinMethodType, partial)
_MAX_DEPTH = 4
_JOB = threading.local()
_NO_COLLECTION = threading.Lock()
_ADOPTED: ContextVar[bool] = ContextVar("adopted", default=False)


def install() -> None:
    for kind in _ANSWERS:
        wrap(kind, "__init__", _note_maker)
    wrap(ThreadPoolExecutor, "submit", _note_sender)


def _note_sender(original: Any, pool: Any, work: Any, /, *args: Any, **options: Any) -> Any:
    """Let a pool's job look at the thread that gave it, as when a worker calls a model's `batch`."""
    if not (ACTIVE and is_untraced()):
        return original(pool, work, *args, **options)
    senders = [threading.current_thread(), *getattr(_JOB, "senders", ())]

    def job(*args: Any, **options: Any) -> Any:
        _JOB.senders = senders
        try:
            return work(*args, **options)
        finally:
            del _JOB.senders

    return original(pool, job, *args, **options)


def _note_maker(original: Any, channel: Any, *args: Any, **options: Any) -> None:
    original(channel, *args, **options)
    if scope := SCOPE.get():
        channel._made_in = scope.id


def adopt_thread() -> None:
    """Give this thread to the node that its present job is for, if any."""
    own = SCOPE.get()
    active = [scope for scope in ACTIVE.copy() if not scope.run.services.closed]
    _, held, queues = present_job()
    found = [scope for scope in active if any(is_waiting(each, scope) for each in held)]
    if own in active and (own in found or not found):
        return
    # A pending future that no node made is the job of somebody else who shares the thread.
    if not found and not any(issubclass(type(each), Future) and not each.done() for each in held):
        shared = {id(each) for each in queues if not issubclass(type(each), Queue)}  # which has a context
        found = [scope for scope in active if shared.intersection(map(id, held_by(scope.branches)))]
    found = found or [scope for scope in active if scope.run.owns_process and not scope.tool]
    if len({scope.run for scope in found}) > 1:
        raise Broken(
            "A model was called from a thread that cannot be traced to a node, while several runs were at "
            "work. Give that thread its jobs through a pool or a queue.Queue, or work on one run at a time."
        )
    if found:
        _ADOPTED.set(True)
        SCOPE.set(found[-1])
        var_child_runnable_config.set(found[-1].node.config)


def present_job() -> tuple[threading.Thread, list[Any], list[Any]]:
    """Return the thread that took the present job, what it refers to, and the queues that it takes from."""
    workers = [threading.current_thread(), *getattr(_JOB, "senders", ())]
    frames = _stacks(each.ident for each in workers)
    held = _reached(frames)
    used = _names_used(frames, held)
    kinds = tuple(kind for kind, takes in _MAILBOXES.items() if takes & used)
    return workers[-1], held, [each for each in held if issubclass(type(each), kinds)]


def held_by(workers: Iterable[Any]) -> list[Any]:
    """Find the values that the user's code refers to in these other threads and asyncio tasks."""
    return _reached(_frames([each for each in list(workers) if each is not threading.current_thread()]))


def release_thread() -> None:
    """End an adoption, as the thread's next job may be for someone else."""
    if _ADOPTED.get():
        _ADOPTED.set(False)
        SCOPE.set(None)
        var_child_runnable_config.set(None)


def is_untraced() -> bool:
    """Tell whether this thread may work for anyone. One that a node started may also work for others."""
    return not TRACED.get() and threading.current_thread() is not threading.main_thread()


def is_waiting(channel: Any, scope: Scope) -> bool:
    """Tell whether the scope made this future, event or queue, and it has not had its answer."""
    if not issubclass(type(channel), _ANSWERS) or getattr(channel, "_made_in", None) != scope.id:
        return False
    return not (channel.done() if isinstance(channel, Future) else getattr(channel, "is_set", bool)())


def _frames(workers: list[Any]) -> Iterator[FrameType]:
    yield from _stacks(each.ident for each in workers if isinstance(each, threading.Thread))
    waiting: Any
    for waiting in (each.get_coro() for each in workers if isinstance(each, asyncio.Task)):
        if getattr(waiting, "cr_running", False):
            yield from _called_by(waiting.cr_frame)
        while frame := getattr(waiting, "cr_frame", None):
            yield frame
            waiting = getattr(waiting, "cr_await", None)


def _called_by(start: FrameType) -> list[FrameType]:
    """Find what a coroutine has called that blocks its event loop. Only its thread's stack shows that."""
    for thread in threading.enumerate():
        if start in (stack := _stacks([thread.ident])):
            return stack[: stack.index(start)]
    return []


def _stacks(threads: Iterable[int | None]) -> list[FrameType]:
    # On Python 3.11, a collection during this call can deadlock the process (CPython issue 106883).
    with _NO_COLLECTION:
        was_on = gc.isenabled()
        gc.disable()
        try:
            tops = sys._current_frames()
        finally:
            if was_on:
                gc.enable()
    return [frame for each in threads if each in tops for frame, _ in traceback.walk_stack(tops[each])]


def _names_used(frames: Iterable[FrameType], held: list[Any]) -> set[str]:
    """Collect the names in the user's code of these frames, and in the functions that it names."""
    names = {name for frame in frames if _is_own(frame.f_globals) for name in frame.f_code.co_names}
    methods = [vars(type(each)).get(name) for each in held for name in names]
    functions = [
        each for each in (*held, *methods) if type(each) is FunctionType and _is_own(each.__globals__)
    ]
    return names.union(*(each.__code__.co_names for each in functions))


def _reached(frames: Iterable[FrameType]) -> list[Any]:
    """Find the values that the user's code in these frames refers to, directly or nearly."""
    level = [
        value
        for frame in frames
        if _is_own(frame.f_globals)
        for value in (*frame.f_locals.values(), *_named(frame.f_code, frame.f_globals))
    ]
    seen: dict[int, Any] = {}
    for _ in range(_MAX_DEPTH):
        new = {id(value): value for value in level if id(value) not in seen}
        seen |= new
        level = [part for value in new.values() for part in _parts(value)]
    return list(seen.values())


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if kind is FunctionType and _is_own(value.__globals__):
        return [*_named(value.__code__, value.__globals__), *gc.get_referents(*value.__closure__ or ())]
    is_own = _is_own(getattr(sys.modules.get(kind.__module__), "__dict__", {}))
    return gc.get_referents(value) if is_own or kind in _HOLDERS else []


def _named(code: CodeType, names: dict[str, Any]) -> list[Any]:
    """Return the global values that some code names, also as `module.name`."""
    values = [names.get(name) for name in code.co_names]
    modules = [vars(value) for value in values if type(value) is ModuleType and _is_own(vars(value))]
    return values + [module.get(name) for module in modules for name in code.co_names]


def _is_own(module: dict[str, Any]) -> bool:
    name = module.get("__name__", "")
    file = module.get("__file__")
    return name == "__main__" or bool(file and not is_library(file) and not name.startswith("doggedly."))
