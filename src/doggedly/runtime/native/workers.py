"""Ends a node that waits for a thread whose model call the budget has stopped.

The pause is an exception, which may end the thread or be swallowed by it. Python cannot wake a node that then
waits on a lock, so the run goes on without it, and the process does not wait for it either.
"""

import asyncio
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass
from typing import Any

from langgraph.errors import GraphInterrupt

from doggedly.base.errors import Broken
from doggedly.runtime.journal import pause
from doggedly.runtime.native import adoption, threads
from doggedly.runtime.native.scope import ACTIVE, GRACE_SECONDS, Scope, wrap
from doggedly.runtime.storage.approvals import Question

_POLL_SECONDS = 0.25
# How long a thread has to pass the pause on, after which its node can end by itself.
_PASS_ON_SECONDS = 2


@dataclass(kw_only=True, eq=False)
class _Call:
    """A model call that a thread makes for a node."""

    thread: threading.Thread
    scope: Scope
    prompt: Any
    queues: list[Any]
    """Where the thread takes its jobs from."""
    has_own_answer: bool
    """The answer goes to something that the node made, so no other node can get it."""
    question: Question | None = None
    retried: bool = False

    @property
    def mixes_answers(self) -> bool:
        """Whether a node that was left waiting could take the answer to another's job."""
        jobs = [job for each in self.scope.run.left for job in each.started.copy()]
        return not self.has_own_answer and any(isinstance(job, Future) for job in jobs)

    def serves(self, scope: Scope, held: list[Any]) -> bool:
        """Tell whether work that holds these values needs the thread. A library's queues are not seen."""
        if not self.queues:
            return scope.run is not self.scope.run and scope.run.run_id == self.scope.run.run_id
        return not set(map(id, self.queues)).isdisjoint(map(id, held))

    def error(self) -> Broken:
        what = "did not pass the exception on" if self.thread.is_alive() else "ended on the exception"
        return Broken(
            f"The thread `{self.thread.name}` {what} when a spent budget stopped its model call, so this "
            "process cannot answer the graph's jobs. Resume the run in a new process. To avoid this, have "
            "the thread catch exceptions and hand them to the node."
        )


_CALL: ContextVar[_Call | None] = ContextVar("call", default=None)
_STOPPED: set[_Call] = set()
_WATCHED: set[Scope] = set()


def install() -> None:
    wrap(threading, "excepthook", _report)


def _report(original: Any, ending: Any) -> None:
    if isinstance(ending.exc_value, GraphInterrupt) and (call := _CALL.get()) and call.question:
        print(f"The thread `{call.thread.name}` has ended: the budget stopped its call.", file=sys.stderr)
    else:
        original(ending)


def note_call(scope: Scope, prompt: Any) -> None:
    """Note who makes this model call, unless it is the node or a pool's job, whose errors reach the node."""
    _CALL.set(None)
    if threads.HOME.get() is None:
        return
    thread, held, queues = adoption.present_job()
    for stopped in _STOPPED.copy():
        if stopped.serves(scope, queues) and stopped.scope.run is not scope.run:
            if stopped.mixes_answers:
                raise stopped.error()
            _STOPPED.discard(stopped)  # its queue is served again
    has_own_answer = any(adoption.is_waiting(each, scope) for each in held)
    _CALL.set(_Call(thread=thread, scope=scope, prompt=prompt, queues=queues, has_own_answer=has_own_answer))


def note_pause(question: Question) -> None:
    if call := _CALL.get():
        call.question = question
        _STOPPED.add(call)
        timer = threading.Timer(2 * _PASS_ON_SECONDS, _report_blocked_loop, [call])
        timer.daemon = True
        Context().run(timer.start)


def _report_blocked_loop(call: _Call) -> None:
    """Explain a wait that `watching` cannot end, as it needs the event loop."""
    tasks = [each for each in _workers(call.scope) if isinstance(each, asyncio.Task)]
    if any(getattr(task.get_coro(), "cr_running", False) for task in tasks):
        print(
            f"The budget is spent, and an async node blocks its event loop to wait for `{call.thread.name}`. "
            "End this process, and resume the run with a higher budget. To avoid this, await the answer.",
            file=sys.stderr,
        )


def refuse_retry(prompt: Callable[[], Any]) -> None:
    """Stop a thread that tries its stopped call again after the run, when no budget would count it."""
    if (call := _CALL.get()) and call.question and call.scope.run.left and call.prompt == prompt():
        call.retried = True
        raise call.error()


@asynccontextmanager
async def watching(node: Scope) -> AsyncIterator[None]:
    """End the node when it has waited for a stopped thread for a while, with no paid call under way."""
    loop, cause = asyncio.get_running_loop(), None
    timer: asyncio.TimerHandle

    def look(since: float) -> None:
        nonlocal cause, timer
        cause = next((call for call in _STOPPED.copy() if _holds_up(call, node)), None)
        if not cause or node.run.services.budget_tracker.in_flight:
            since = time.monotonic()
        elif time.monotonic() - since > (GRACE_SECONDS if _may_be_busy(node, cause) else _PASS_ON_SECONDS):
            _leave(node, cause)
            limit.reschedule(0)
            return
        timer = loop.call_later(_POLL_SECONDS, look, since)

    # A timer and not a task, which would count as a branch of the node's work.
    timer = loop.call_later(_POLL_SECONDS, look, time.monotonic())
    _WATCHED.add(node)
    try:
        async with asyncio.timeout(None) as limit:
            yield
    except TimeoutError:
        if not (cause and cause.question and limit.expired()):
            raise
        if cause.scope.run is not node.run:
            raise cause.error() from None
        pause(cause.question.approval.question, cause.question)
    finally:
        timer.cancel()
        _WATCHED.discard(node)
        started = [worker for each in (node, *node.run.left) for worker in each.branches.copy()]
        # A node starts such a thread again, so nothing later needs it.
        _STOPPED.difference_update([c for c in _STOPPED.copy() if not c.queues and c.thread in started])


def _holds_up(call: _Call, node: Scope) -> bool:
    if node is next((each for each in call.scope.chain() if each in _WATCHED), None) and call.scope in ACTIVE:
        return True
    is_stuck = call.scope.run is node.run or call.mixes_answers or call.retried or not call.thread.is_alive()
    return is_stuck and call.serves(node, adoption.held_by(_workers(node)))


def _may_be_busy(node: Scope, call: _Call) -> bool:
    """Tell whether the node may do other work than waiting for the thread, and so should not be cut off."""
    is_guess = not call.queues or (call.thread.is_alive() and not call.scope.run.left)
    if is_guess and node not in call.scope.chain():
        return True
    others = node.running.difference(call.scope.chain())
    return any(not call.serves(each, adoption.held_by(_workers(each))) for each in others)


def _within(scope: Scope) -> list[Scope]:
    return [each for each in ACTIVE.copy() if scope in each.chain()]


def _workers(scope: Scope) -> list[Any]:
    return [worker for each in _within(scope) for worker in (each.worker, *each.branches.copy())]


def _leave(node: Scope, call: _Call) -> None:
    node.run.left += _within(node)
    for thread in set(_workers(node)) - {call.thread, threading.current_thread()}:
        if isinstance(thread, threading.Thread) and thread.is_alive():
            _never_join(thread)


def _never_join(thread: Any) -> None:
    """Keep pools and Python's exit from waiting for a thread. A running thread cannot be made a daemon."""
    thread.join = lambda timeout=None: None
    if lock := getattr(thread, "_tstate_lock", None):  # before Python 3.13
        vars(threading)["_shutdown_locks"].discard(lock)
    else:
        vars(threading)["_thread_shutdown"] = _join_the_others


def _join_the_others() -> None:
    """Wait as Python does at its exit, where it goes by a list from which no thread can be taken."""
    while rest := [t for t in threading.enumerate() if not (t.daemon or "join" in vars(t)) and t.is_alive()]:
        rest[0].join()
