"""Invokes a user's graph, with the wrappers that make its questions, tools and model calls durable."""

import functools
from dataclasses import replace
from typing import Any

from doggedly.core.errors import Broken
from doggedly.engine import outcome
from doggedly.engine.native import hooks, questions, setup, stores, tasks, threads, tools, volatile
from doggedly.engine.native.meter import Meter
from doggedly.engine.native.scope import SCOPE, Invocation, Scope
from doggedly.engine.outcome import Outcome
from doggedly.engine.resuming import Position
from doggedly.engine.wiring import RunServices
from doggedly.storage import approvals


@functools.cache
def _install() -> None:
    """Outside a run of a user's graph, every wrapper only calls what it wraps."""
    for module in (threads, tasks, tools, questions, volatile, stores, hooks):
        module.install()


async def invoke(graph_invoke: Any, position: Position, services: RunServices) -> Outcome:
    """The graph gets its own context if it has one. Older graphs read that from `configurable`."""
    _install()
    run_id, given = position.stored.run.id, position.stored.origin.get("context")
    context = setup.own_context(position.graph, given)
    config = position.config | {"configurable": (given or {}) | position.config["configurable"]}
    stored = await services.database.read(lambda sql: approvals.every(sql, run_id))
    run = Invocation(
        run_id=run_id, graph=position.graph, services=services, meter=Meter(services), questions=stored
    )
    await stores.restore(run)
    scope = Scope(run=run)
    SCOPE.set(scope)
    threads.HOME.set(None)
    hooks.RUNNING.add(run.meter)
    try:
        result = await graph_invoke(config, context=services.context if context is None else context)
    except Exception as error:
        # A provider's error that no node has caught leaves the run ready to be resumed.
        if reason := run.meter.why_failed(error):
            raise Broken(reason) from error
        raise
    finally:
        hooks.RUNNING.discard(run.meter)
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
