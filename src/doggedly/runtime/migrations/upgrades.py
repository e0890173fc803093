"""Brings the checkpoints at which a built-in agent's run has stopped up to that agent's present version."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.base.id import uuid6
from langgraph.constants import START
from langgraph.types import Send

from doggedly.base.errors import Conflict
from doggedly.base.text import Json, digest
from doggedly.runtime.migrations import v0_3
from doggedly.runtime.migrations.frame import Frame
from doggedly.runtime.storage import checkpoints, effects, events
from doggedly.runtime.storage.backend import Lease
from doggedly.runtime.storage.runs import StoredRun

_SENDS = "__pregel_tasks"


@dataclass(frozen=True)
class Upgrade:
    version: int
    """The version of the agent that it leads to."""
    convert: Callable[[Frame], Frame]
    replays: int
    """The oldest version whose recordings the graph can still follow."""


UPGRADES = {
    "ask": [Upgrade(2, v0_3.upgrade_ask, replays=1)],
    "build": [Upgrade(3, v0_3.upgrade_build, replays=2)],
    "research": [Upgrade(3, v0_3.upgrade_research, replays=2)],
    "solve": [Upgrade(3, v0_3.upgrade_solve, replays=2)],
    "triage": [Upgrade(3, v0_3.upgrade_triage, replays=2)],
    "verify": [Upgrade(2, v0_3.upgrade_verify, replays=1)],
}


def version_of(point: CheckpointTuple) -> int:
    """The version of the agent that wrote a checkpoint. Those of 0.2.0 and earlier do not say."""
    version: Any = point.metadata.get("agent_version", 1)
    return int(version)


def oldest_replayed(agent: str) -> int:
    return max((each.replays for each in UPGRADES.get(agent, ())), default=1)


async def upgrade(lease: Lease, stored: StoredRun) -> None:
    """Upgrade a run's checkpoints. Each stores its new version, so a killed upgrade can be rerun."""
    run_id = stored.run.id
    latest = {checkpoints.namespace(each): each for each in await checkpoints.history(lease.saver, run_id)}
    begun = list((await lease.database.read(lambda sql: effects.listed(sql, run_id))).values())
    called = defaultdict(list)
    for point in latest.values():
        # Checkpoint ids sort by time, so the largest is the direct caller's.
        called[max(point.metadata.get("parents", {}).values(), default="")].append(point)

    def read(point: CheckpointTuple) -> Frame:
        return _frame(point, [read(each) for each in called[point.checkpoint["id"]]], begun)

    async def convert(point: CheckpointTuple) -> None:
        frame = read(point)
        if not checkpoints.namespace(point) and dict(point.metadata)["turn"] != stored.turn:
            frame = replace(frame, next=[], inner=[])  # a reply drops the step at which the last turn stopped
        due = [each for each in UPGRADES[stored.run.agent] if each.version > version_of(point)]
        for each in due:
            frame = each.convert(frame)
        if frame.notice:
            await _drop_step(lease, run_id, point, frame.notice)
        elif due and _has_finished(point):
            # Its writes are in the old format, so it runs again. Its calls and effects keep their keys.
            saver: Any = lease.saver
            await saver.adelete_writes(run_id, point.checkpoint["id"])
        if due:
            await _write(lease.saver, point, frame, due[-1].version)
        for inner in called[point.checkpoint["id"]] if frame.inner else ():
            await convert(inner)

    if "" in latest:
        await convert(latest[""])


def _has_finished(point: CheckpointTuple) -> bool:
    """Tell whether the run was killed after all of a step's nodes had written, before the next checkpoint."""
    return 0 < len(checkpoints.next_nodes(point)) <= len(checkpoints.finished_tasks(point))


def _frame(point: CheckpointTuple, inner: list[Frame], begun: list[Json]) -> Frame:
    values = point.checkpoint["channel_values"]
    return Frame(
        state={key: value for key, value in values.items() if checkpoints.is_state(key)},
        next=checkpoints.next_nodes(point),
        inputs=[values[START]] if START in values else [send.arg for send in values.get(_SENDS, ())],
        inner=inner,
        effects=begun,
    )


async def _drop_step(lease: Lease, run_id: str, point: CheckpointTuple, notice: str) -> None:
    """Log that a step starts again. Refuse if it began an effect, which a new checkpoint would run again."""
    since = datetime.fromisoformat(point.checkpoint["ts"]).timestamp()
    if begun := await lease.database.read(lambda sql: effects.listed(sql, run_id, since)):
        raise Conflict(
            f"An earlier doggedly stopped `{run_id}` in a step that this one must start again, which could "
            f"repeat {next(iter(begun.values()))['name']}. Cancel it, and start a new run for what is left."
        )
    key = digest([point.checkpoint["id"], notice])
    await lease.database.write(lambda sql: events.add(sql, run_id, "notice", notice, key=key))


async def _write(saver: BaseCheckpointSaver[Any], point: CheckpointTuple, frame: Frame, version: int) -> None:
    """Save a frame. A continuing step keeps its checkpoint's id, which names its keys and subgraphs."""
    old: Any = point.checkpoint
    values = dict(frame.state)
    metadata: Any = {**point.metadata, "agent_version": version}
    if frame.notice:
        trigger, parent = f"branch:to:{frame.next[0]}", point.config
        values[trigger] = None
        metadata |= {"source": "update", "step": metadata["step"] + 1}
        new: Any = {"id": str(uuid6()), "ts": datetime.now(UTC).isoformat(), "updated_channels": [trigger]}
        new |= {"channel_values": {}, "channel_versions": {}, "versions_seen": {}}
    else:
        parent = point.parent_config or {
            "configurable": {**point.config["configurable"], "checkpoint_id": None}
        }
        new = {
            part: {key: each for key, each in old[part].items() if not checkpoints.is_state(key)}
            for part in ("channel_values", "channel_versions")
        }
        if START in old["channel_values"]:
            values[START] = frame.inputs[0]
        elif frame.inputs:
            sends = zip(old["channel_values"][_SENDS], frame.inputs, strict=True)
            values[_SENDS] = [Send(send.node, given) for send, given in sends]
    # Postgres stores a channel's value under its version, and never replaces one.
    versions = dict.fromkeys(values, saver.get_next_version(max(old["channel_versions"].values()), None))
    new["channel_values"] |= values
    new["channel_versions"] |= versions
    await saver.aput(parent, old | new, metadata, versions)
