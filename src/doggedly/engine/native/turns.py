"""Where a conversation with a user's graph goes on from, after a turn that was cancelled or failed halfway.

A turn that did nothing outside its state is dropped. One that did is kept, so that nothing is forgotten.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from doggedly.core.errors import StateError
from doggedly.core.run import Json
from doggedly.engine.resuming import Position
from doggedly.storage import approvals, effects, notes, turns
from doggedly.storage.backend import Database, Sql


async def begin(position: Position, given: Any, database: Database) -> tuple[Position, Any]:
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
    """A node that calls a tool itself may pass only the arguments, without the call's id."""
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
