"""Converts the questions that 0.2.0 and earlier stored for `interrupt` in a user's graph.

LangGraph named each by its task and its position. Today its id starts with the name of the task or the
tool call that asks it. A question whose asker cannot be told is asked again.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Interrupt

from doggedly.base.text import Json, digest, one_line
from doggedly.runtime.storage import approvals, checkpoints, notes, runs
from doggedly.runtime.storage.backend import Lease, Sql
from doggedly.runtime.storage.runs import StoredRun
from doggedly.runtime.storage.serializer import shape

_MARK = "positional_interrupts"


@dataclass(frozen=True, kw_only=True)
class _Task:
    namespace: str
    checkpoint: str
    calls: list[Json]
    """The tool calls in its input."""
    delivered: int
    """How many answers LangGraph has handed to it."""


async def convert(lease: Lease, saver: Any, stored: StoredRun) -> None:
    if _MARK not in stored.origin:
        return
    history = await checkpoints.history(saver, stored.run.id)
    latest = {checkpoints.namespace(each): each for each in history}
    tasks = [task for point in latest.values() for task in _unfinished(point)]
    with_tasks = {point.checkpoint["id"] for point in latest.values() if _has_task_results(point)}

    def write(sql: Sql) -> None:
        origin = runs.lock(sql, stored.run.id).origin
        for task in tasks:
            _convert_task(sql, stored.run.id, task)
            if task.checkpoint in with_tasks:
                notes.put(sql, stored.run.id, notes.unplaced_key(task.namespace, "task"), {})
            if inputs := _subgraph_inputs(task, history):
                notes.put(sql, stored.run.id, notes.unplaced_key(task.namespace, "graph"), inputs)
        runs.update(sql, stored.run.id, origin={key: each for key, each in origin.items() if key != _MARK})

    await lease.database.write(write)


def _subgraph_inputs(task: _Task, history: list[CheckpointTuple]) -> dict[str, str]:
    """Return a hash of the input of each subgraph that a task has started, by the call's number."""
    inputs: dict[str, str] = {}
    for point in history:
        if found := re.fullmatch(rf"{re.escape(task.namespace)}(?:\|(\d+))?", checkpoints.namespace(point)):
            given = point.checkpoint["channel_values"].get("__start__")
            inputs.setdefault(found[1] or "0", digest(json.dumps(shape(given))))
    return inputs


def _has_task_results(point: CheckpointTuple) -> bool:
    return any(key == "__return__" for _, key, _ in point.pending_writes or ())


def _unfinished(point: CheckpointTuple) -> Iterator[_Task]:
    """Yield a step's unfinished tasks. Writes name no node, so try each: a wrong one has no questions."""
    values, writes = point.checkpoint["channel_values"], point.pending_writes or []
    delivered = {
        task: len(value) for task, key, value in writes if key == "__resume__" and type(value) is list
    }
    sent = [send.arg for send in values.get("__pregel_tasks", ())]
    for task in {task for task, *_ in writes} - checkpoints.finished_tasks(point):
        for node in set(checkpoints.next_nodes(point)):
            yield _Task(
                namespace=f"{checkpoints.namespace(point)}|{node}:{task}".lstrip("|"),
                checkpoint=point.checkpoint["id"],
                calls=[call for given in sent or [values] for call in _calls(given)],
                delivered=delivered.get(task, 0),
            )


def _calls(given: Any) -> list[Json]:
    match given:
        case {"tool_call": call} | [{"type": "tool_call"} as call]:
            return [call]
        case {"messages": [*_, last]}:
            return list(getattr(last, "tool_calls", ()))
    return []


def _convert_task(sql: Sql, run_id: str, task: _Task) -> None:
    name = _id(task, 0)
    asked = [approvals.find(sql, run_id, _id(task, position)) for position in range(task.delivered + 1)]
    for position, question in enumerate(asked):
        if question is None:
            continue
        old = question.approval
        if position:
            approvals.add(sql, run_id, replace(question, approval=replace(old, id=name[:16] + old.id[16:])))
        askers = _askers(task.calls, f"{old.question}\n{old.detail}")
        # With a later question in the same call, the call is written to start again. Otherwise it went on.
        went_on = position < task.delivered and (task.calls[1:] or not any(asked[position + 1 :]))
        for call in askers:
            content = [name, digest(json.dumps(shape([call["name"], call["id"], call["args"]])))]
            key, text = digest([content, 0]), one_line(json.dumps(call["args"], ensure_ascii=False), 160)
            if went_on and question.answer and question.answer.approved:
                made = {"name": call["name"], "id": call["id"], "arguments": call["args"]}
                note = {"call": made, "approved": True, "checkpoint": task.checkpoint, "within": []}
                notes.put(sql, run_id, key, note, notes.TOOL)  # so a person says whether it took effect
            elif not askers[1:]:
                by = f"\n\nAsked by {call['name']}({text})" if old.value is None else ""
                id = digest([task.namespace, key])[:16] + old.id[16:]
                new = replace(old, id=id, detail=f"{old.detail}{by}".lstrip())
                approvals.add(sql, run_id, replace(question, approval=new))


def _id(task: _Task, position: int) -> str:
    return Interrupt.from_ns(None, f"{task.namespace}|{position}" if position else task.namespace).id


def _askers(calls: list[Json], words: str) -> list[Json]:
    """Return the tool calls that may have asked: the only one whose arguments are in the question, or all."""

    def tokens(text: str) -> set[str]:
        return set(re.findall(r"\w+", text))

    each = [tokens(json.dumps(list(call["args"].values()), ensure_ascii=False)) for call in calls]
    own = [mine.difference(*(other for other in each if other is not mine)) for mine in each]
    named = [call for call, mine in zip(calls, own, strict=True) if mine & tokens(words)]
    return named if len(named) == 1 else calls
