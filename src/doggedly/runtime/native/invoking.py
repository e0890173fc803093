"""Invokes a user's graph, with the wrappers that make its questions, tools and model calls durable.

A turn that did nothing outside its state is dropped. One that did is kept, so that nothing is forgotten.
"""

import functools
import warnings
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from doggedly.base.errors import Broken, StateError
from doggedly.base.text import Json
from doggedly.runtime import outcome
from doggedly.runtime.driver import Position
from doggedly.runtime.exports.recorded import Recording
from doggedly.runtime.native import (
    adoption,
    hooks,
    questions,
    setup,
    stores,
    tasks,
    threads,
    tools,
    volatile,
    workers,
)
from doggedly.runtime.native.meter import Meter
from doggedly.runtime.native.scope import SCOPE, Invocation, Scope
from doggedly.runtime.outcome import Outcome
from doggedly.runtime.services import Services
from doggedly.runtime.storage import approvals, effects, notes, turns
from doggedly.runtime.storage.backend import Database, Sql

# LangChain dumps a tool's arguments, and a bare `ToolRuntime` declares None where it gets doggedly's Context.
_CONTEXT_WARNING = r"Pydantic serializer warnings:\n.*Expected `none`.*field_name='context'.*\Z"


async def begin_turn(position: Position, given: Any, database: Database) -> tuple[Position, Any]:
    """The position and the input with which to start the run's new turn."""
    run_id, graph = position.stored.run.id, position.graph
    earlier = await database.read(lambda sql: turns.earlier(sql, run_id))
    unfinished = {turn.number for turn in earlier if turn.unfinished}
    if not unfinished or not (first := await graph.checkpointer.aget_tuple(position.config)):
        return position, given
    last, said = first, given.get("messages")
    if last.metadata["turn"] in unfinished:
        while first.metadata["source"] != "input":
            first = await graph.checkpointer.aget_tuple(first.parent_config)
        if first.parent_config and not await database.read(lambda sql: _acted(sql, run_id, first.checkpoint)):
            last = await graph.checkpointer.aget_tuple(first.parent_config)
            position = replace(
                position, config=position.config | {"configurable": last.config["configurable"]}
            )
    if last.metadata["turn"] in unfinished and "messages" in graph.channels and isinstance(said, list):
        state = (await graph.aget_state(last.config)).values
        noted = await database.read(lambda sql: notes.listed(sql, run_id, notes.TOOL))
        ran = [note for note in noted.values() if note["checkpoint"] >= last.checkpoint["id"]]
        # A replay's input has the results already.
        known = [each.get("tool_call_id") for each in said if isinstance(each, dict)]
        calls = [call for call in _open_calls(state.get("messages", [])) if call["id"] not in known]
        results = [_result(call, ran, graph) for call in calls]
        given = given | {"messages": [*results, *said]}
    return position, given


def _acted(sql: Sql, run_id: str, first: Any) -> bool:
    """Whether a tool or an effect has begun since this checkpoint, or a person has approved something."""
    places = [note["checkpoint"] for note in notes.listed(sql, run_id, notes.TOOL).values()]
    places += [
        each.checkpoint
        for each in approvals.answered(sql, run_id)
        if each.answer and each.answer.approved and each.approval.kind != "budget"
    ]
    since = datetime.fromisoformat(first["ts"]).timestamp()
    return max(places, default="") >= first["id"] or bool(effects.listed(sql, run_id, since))


def _open_calls(messages: list[Any]) -> list[Any]:
    """The tool calls at the end of a conversation that have no result. Providers refuse these."""
    answered = set()
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            calls = message.tool_calls if isinstance(message, AIMessage) else []
            return [call for call in calls if call["id"] not in answered]
        answered.add(message.tool_call_id)
    return []


def _result(call: Json, ran: list[Json], graph: Any) -> ToolMessage:
    """Build the result of an unanswered tool call. A call that a node made itself may have had no id."""
    bare = {"name": call["name"], "id": None, "arguments": call["args"]}
    note = next((note for note in ran if note["call"]["id"] == call["id"] or note["call"] == bare), None)
    text, status = "The turn was stopped, and no run of this call is on record.", "error"
    if note and "result" in note:
        text, status = "It has run.", "success"
        with suppress(StateError):
            result = graph.checkpointer.serde.from_json(note["result"])
            text = result.text if isinstance(result, ToolMessage) else str(result)
    elif note:
        text = note.get("error") or "It was started, and may have taken effect. Its result is not known."
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status=status)


@functools.cache
def _install() -> None:
    """Wrap LangChain and LangGraph. Outside a run of a user's graph, each wrapper only calls the original."""
    for module in (adoption, threads, tasks, tools, questions, volatile, stores, hooks, workers):
        module.install()


async def invoke(graph_invoke: Any, entry: Any, position: Position, services: Services) -> Outcome:
    """Invoke a user's graph with its own context, if any. Older graphs read that from `configurable`."""
    _install()
    warnings.filterwarnings("ignore", _CONTEXT_WARNING, UserWarning)
    if entry is not None:
        position, entry = await begin_turn(position, entry, services.database)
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
