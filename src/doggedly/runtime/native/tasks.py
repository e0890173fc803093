"""Runs each task of a user's graph in a scope, and keeps its subgraphs and `@task` calls apart.

LangGraph finds the checkpoint of such a call by the order in which the node made it. With threads or `gather`
that order changes from one start of the node to the next, and one call would get another's result.
"""

import asyncio
import concurrent.futures
import sys
import traceback
from dataclasses import replace
from typing import Any

from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_SCRATCHPAD
from langgraph.pregel import _loop, _runner

from doggedly.runtime.idempotency import attempt
from doggedly.runtime.journal import is_same_call
from doggedly.runtime.native import deltas, gates, setup, volatile, workers
from doggedly.runtime.native.scope import GRACE_SECONDS, SCOPE, Scope, in_task, wrap, wrap_in_place
from doggedly.runtime.storage import notes
from doggedly.runtime.storage.serializer import Serializer

_BEYOND_STORED = 1_000_000


def install() -> None:
    wrap(_runner, "run_with_retry", _run)
    wrap(_runner, "arun_with_retry", _arun)
    wrap(_runner, "_call", _call)
    wrap(_runner, "_acall", _call)
    wrap(_loop.PregelLoop, "__init__", _start_graph)
    wrap(_loop.PregelLoop, "tick", _tick)
    wrap(asyncio.tasks._GatheringFuture, "__init__", _gather)  # type: ignore[attr-defined]
    wrap_in_place(asyncio.create_task, _create_task)
    wrap(asyncio.BaseEventLoop, "create_task", _start_branch)


def _ours(saver: Any) -> Scope | None:
    return SCOPE.get() if isinstance(getattr(saver, "serde", None), Serializer) else None


def _scope_of(task: Any) -> Scope | None:
    given = task.config["configurable"]
    if not (parent := _ours(given.get(CONFIG_KEY_CHECKPOINTER))):
        return None
    body = getattr(task.proc, "steps", [task.proc])[0]
    functions = (getattr(body, "func", None), getattr(body, "afunc", None))
    return Scope(
        run=parent.run,
        parent=parent,
        task=given["checkpoint_ns"],
        input=task.input,
        functions=functions,
        config=task.config,
    )


def _run(original: Any, task: Any, *args: Any, **options: Any) -> Any:
    if not (scope := _scope_of(task)):
        return original(task, *args, **options)
    with scope.entered():
        try:
            return original(task, *args, **options)
        except Exception:
            jobs = [each for each in scope.started.copy() if isinstance(each, concurrent.futures.Future)]
            while scope.pauses and concurrent.futures.wait(jobs, GRACE_SECONDS)[1] and _in_a_tool(scope):
                pass
            raise


async def _arun(original: Any, task: Any, *args: Any, **options: Any) -> Any:
    if not (scope := _scope_of(task)):
        return await original(task, *args, **options)
    with scope.entered():
        try:
            async with workers.watching(scope):
                return await original(task, *args, **options)
        except Exception:
            if scope.pauses and scope not in scope.run.left:
                await _let_finish(scope)
            raise


async def _let_finish(scope: Scope) -> None:
    """Waits for the work beside a question, so that none is cut off and all its questions are asked too."""
    loop = asyncio.get_running_loop()
    jobs = [each for each in scope.started.copy() if not asyncio.isfuture(each) or each.get_loop() is loop]
    futures = [asyncio.wrap_future(job) for job in jobs]
    try:
        while futures and (await asyncio.wait(futures, timeout=GRACE_SECONDS))[1] and _in_a_tool(scope):
            pass
    finally:
        for future in futures:
            if not future.cancel() and not future.cancelled():
                future.exception()  # or asyncio would print it


def _in_a_tool(scope: Scope) -> bool:
    return bool(scope.running) and not scope.run.services.budget_tracker.out_of_time()


def _create_task(original: Any, *args: Any, **options: Any) -> Any:
    """Track a new asyncio task if the user's code made it. A library's may last as long as its connection."""
    task = original(*args, **options)
    if scope := SCOPE.get():
        caller = sys._getframe(2).f_globals
        if not (
            setup.is_library(caller.get("__file__")) or caller.get("__name__", "").startswith("doggedly.")
        ):
            scope.has_started(task)
    return task


def _start_branch(original: Any, loop: Any, *args: Any, **options: Any) -> Any:
    task = original(loop, *args, **options)
    if scope := SCOPE.get():
        scope.branches[task] = scope.new_branch(loop)
    return task


def _gather(original: Any, outer: Any, children: Any, **options: Any) -> None:
    original(outer, children, **options)
    if scope := SCOPE.get():
        for child in children:
            scope.has_started(child)


def _number(scope: Scope, group: str, name: Any, given: Any) -> int:
    """Number a call: by its order if the node's own function made it, or by its content if in parallel."""
    own = [function.__code__ for function in scope.functions if hasattr(function, "__code__")]
    if not own or any(frame.f_code in own for frame, _ in traceback.walk_stack(sys._getframe())):
        return scope.place(group)
    number = scope.place(group, volatile.name([name, given], scope))
    key = notes.unplaced_key(scope.task, group)
    if (inputs := scope.run.write(lambda sql: notes.get(sql, scope.run.run_id, key))) is None:
        return number
    mine = volatile.name(given, scope)
    same = [int(place) for place, each in inputs.items() if each == mine]
    if len(same) == 1 and not scope.run.count(key, same, attempt()):
        return same[0]
    node = scope.task.rpartition("|")[2].partition(":")[0]
    question = (
        f"`{node}` makes calls side by side, and only the order of their earlier results was stored. "
        "Do they always start in the same order?"
    )
    return number if is_same_call(key, question) else number + _BEYOND_STORED


def _call(original: Any, task: Any, function: Any, given: Any, *, schedule_task: Any, **options: Any) -> Any:
    if not (scope := in_task()):
        return original(task, function, given, schedule_task=schedule_task, **options)
    number = _number(scope, "task", getattr(function, "__name__", ""), given)

    def schedule(parent: Any, index: int, call: Any) -> Any:
        return schedule_task(parent, number if call.input is given else index, call)

    return original(task, function, given, schedule_task=schedule, **options)


def _start_graph(original: Any, loop: Any, input: Any, *, config: Any, **options: Any) -> None:
    scope, given = SCOPE.get(), config["configurable"]
    if scope and scope.task == given.get("checkpoint_ns") and (pad := given.get(CONFIG_KEY_SCRATCHPAD)):
        number = _number(scope, "graph", list(options["nodes"]), input)
        pad = replace(pad, subgraph_counter=lambda: number)
        config = config | {"configurable": given | {CONFIG_KEY_SCRATCHPAD: pad}}
    original(loop, input, config=config, **options)
    if scope := _ours(loop.checkpointer):
        loop.doggedly = gates.Gates(scope.run, loop), deltas.Recorder(scope.run, loop)


def _tick(original: Any, loop: Any) -> bool:
    goes_on: bool = original(loop)
    if hasattr(loop, "doggedly"):
        gate, recorder = loop.doggedly
        recorder.record()
        if goes_on or (loop.is_nested and loop.status == "done"):
            gate.check()
    return goes_on
