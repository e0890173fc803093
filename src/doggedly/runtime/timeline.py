"""A run's past: its steps, what happened in one, and new runs that start from one."""

from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.journal import plain
from doggedly.runtime.migrations.upgrades import version_of
from doggedly.runtime.native import deltas
from doggedly.runtime.registry import Registry
from doggedly.runtime.run import Call, Moment, Run, Step, Usage
from doggedly.runtime.storage import approvals, checkpoints, effects, events, ledger, notes, records, runs
from doggedly.runtime.storage.backend import Backend, Sql
from doggedly.runtime.storage.runs import StoredRun
from doggedly.runtime.storage.serializer import for_own_graph


async def steps(backend: Backend, run_id: str) -> list[Step]:
    points = await checkpoints.history(await backend.saver(), run_id)
    calls = await backend.database.read(lambda sql: ledger.tally(sql, run_id, "checkpoint"))
    return [_step(number, point, calls[point.checkpoint["id"],]) for number, point in enumerate(points, 1)]


async def moment(backend: Backend, run_id: str, number: int) -> Moment:
    points = await _up_to(await backend.saver(), run_id, number)
    point = points[-1]
    calls = await backend.database.read(
        lambda sql: [call_of(sql, entry) for entry in ledger.entries(sql, run_id, point.checkpoint["id"])]
    )
    noted = await backend.database.read(lambda sql: deltas.values(sql, run_id, point.checkpoint["id"]))
    state = plain(checkpoints.updates(points) | noted | checkpoints.state(point))
    return Moment(step=_step(number, point, len(calls)), state=state, calls=calls)


async def fork(
    backend: Backend,
    parent: StoredRun,
    number: int,
    *,
    run_id: str,
    settings: Settings,
    hint: str | None,
    classes: Collection[tuple[str, ...]],
) -> None:
    """Store a run that starts from a step of `parent`.

    Its row is written last, so that a fork cut short is no run at all. `classes` are the user's.
    """
    points = await _up_to(for_own_graph(await backend.saver(), classes, "copy"), parent.run.id, number)
    async with backend.lease(run_id) as lease:
        taken = await lease.database.read(lambda sql: runs.exists(sql, run_id))
        if taken:
            raise Conflict(f"There is already a run `{run_id}`. Give the fork another id.")
        await lease.saver.adelete_thread(run_id)
        done = await checkpoints.copy(for_own_graph(lease.saver, classes, "copy"), points, run_id)
        start = {"parent": parent.run.id, "step": number, "checkpoint": points[-1].checkpoint["id"]}
        origin: Json = parent.origin | start | ({"hint": hint} if hint else {})
        turn = dict(next(point for point in reversed(points) if not checkpoints.namespace(point)).metadata)[
            "turn"
        ]

        def create(sql: Sql) -> None:
            runs.create(
                sql,
                id=run_id,
                agent=parent.run.agent,
                version=min(map(version_of, points)) if parent.run.agent in BUILT_IN else parent.version,
                origin=origin,
                request="",
                input=_fork_input(parent.run, run_id),
                settings=settings.model_dump(),
                turn=turn,
                turn_input={},
            )
            ledger.inherit(sql, parent.run.id, run_id, done)
            effects.inherit(sql, parent.run.id, run_id)
            notes.keep_tool_calls(sql, run_id, done)
            for question in approvals.answered(sql, parent.run.id):
                if question.checkpoint in done:
                    approvals.add(sql, run_id, question)
            events.add(sql, run_id, "notice", f"Forked from {parent.run.id} at step {number}.")

        await lease.database.write(create)


def _fork_input(parent: Run, run_id: str) -> Json:
    """Return a fork's input, with another `out` so that its report does not overwrite the original's."""
    agent = Registry().installed(parent.agent)
    if not (agent and agent.render and parent.input.get("out")):
        return parent.input
    out = Path(parent.input["out"])
    return parent.input | {"out": str(out.with_stem(f"{out.stem}-{run_id}"))}


async def _up_to(saver: BaseCheckpointSaver[Any], run_id: str, number: int) -> Sequence[CheckpointTuple]:
    points = await checkpoints.history(saver, run_id)
    if not 1 <= number <= len(points):
        has = f"steps 1 to {len(points)}" if points else "no steps yet"
        raise DoggedlyError(f"`{run_id}` has {has}, not step {number}. See `doggedly history {run_id}`.")
    return points[:number]


def _step(number: int, point: CheckpointTuple, calls: int) -> Step:
    return Step(
        number=number,
        time=datetime.fromisoformat(point.checkpoint["ts"]).timestamp(),
        path=checkpoints.path(point),
        nodes=checkpoints.next_nodes(point),
        calls=calls,
        checkpoint=point.checkpoint["id"],
    )


def call_of(sql: Sql, entry: ledger.Entry) -> Call:
    shape = records.get(sql, entry.shape)
    return Call(
        role=entry.role,
        task=entry.task,
        model=entry.model,
        prompt=records.messages(sql, entry.prompt),
        tools=shape["tools"],
        schema=shape["schema"],
        reply=entry.reply,
        finish=entry.finish,
        usage=Usage(
            calls=1,
            input_tokens=entry.input_tokens,
            output_tokens=entry.output_tokens,
            cached_tokens=entry.cached_tokens,
            cost_usd=entry.cost,
        ),
    )
