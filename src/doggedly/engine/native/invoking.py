"""Invokes a user's graph, with the wrappers that make its questions, tools and model calls durable."""

import functools
import warnings
from dataclasses import replace
from typing import Any

from doggedly.core.errors import Broken
from doggedly.engine import outcome
from doggedly.engine.native import hooks, questions, setup, stores, tasks, threads, tools, turns, volatile
from doggedly.engine.native.meter import Meter
from doggedly.engine.native.scope import SCOPE, Invocation, Scope
from doggedly.engine.outcome import Outcome
from doggedly.engine.replay.recorded import Recording
from doggedly.engine.resuming import Position
from doggedly.engine.wiring import RunServices
from doggedly.storage import approvals

# LangChain dumps a tool's arguments, and a bare `ToolRuntime` declares None where it gets doggedly's Context.
_CONTEXT_WARNING = r"Pydantic serializer warnings:\n.*Expected `none`.*field_name='context'.*\Z"


@functools.cache
def _install() -> None:
    """Outside a run of a user's graph, every wrapper only calls what it wraps."""
    for module in (threads, tasks, tools, questions, volatile, stores, hooks):
        module.install()


async def invoke(graph_invoke: Any, entry: Any, position: Position, services: RunServices) -> Outcome:
    """The graph gets its own context if it has one. Older graphs read that from `configurable`."""
    _install()
    warnings.filterwarnings("ignore", _CONTEXT_WARNING, UserWarning)
    if entry is not None:
        position, entry = await turns.begin(position, entry, services.database)
    run_id, given = position.stored.run.id, position.stored.origin.get("context")
    context = setup.own_context(position.graph, given)
    config = position.config | {"configurable": (given or {}) | position.config["configurable"]}
    stored = await services.database.read(lambda sql: approvals.every(sql, run_id))
    replay = position.stored.origin.get("replay")
    recording = replay and await services.database.read(lambda sql: Recording(sql, run_id, replay))
    run = Invocation(
        run_id=run_id,
        graph=position.graph,
        services=services,
        meter=Meter(services),
        questions=stored,
        recording=recording,
        forked_at=position.stored.origin.get("checkpoint", ""),
    )
    await stores.restore(run)
    scope = Scope(run=run)
    SCOPE.set(scope)
    threads.HOME.set(None)
    hooks.RUNNING.add(run.meter)
    try:
        result = await graph_invoke(entry, config, context=services.context if context is None else context)
    except Exception as error:
        # A provider's error that no node has caught leaves the run ready to be resumed.
        if reason := run.meter.why_failed(error):
            raise Broken(reason) from error
        raise
    finally:
        hooks.RUNNING.discard(run.meter)
        await run.meter.end_streams()
    if run.again:
        return Outcome(status="running")
    if not (raised := [*scope.pauses, *result.interrupts]):
        run.finished = True
        return outcome.finished(result.value)
    waiting = outcome.paused(raised)
    await questions.report_changed(run, waiting.questions)
    # A replay gives the answers to questions with the same words in the order in which they are stored.
    order = [each.approval.question for each in waiting.questions]
    listed = sorted(
        waiting.questions, key=lambda each: (order.index(each.approval.question), each.approval.detail)
    )
    return replace(waiting, questions=listed)
