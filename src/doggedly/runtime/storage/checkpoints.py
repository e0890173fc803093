"""Reading and copying a run's LangGraph checkpoints, subgraphs included."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

_INTERNAL = ("branch:", "join:", "__")


async def history(saver: BaseCheckpointSaver[Any], run_id: str) -> list[CheckpointTuple]:
    """List a run's checkpoints, oldest first. Their ids sort by time."""
    found = [point async for point in saver.alist({"configurable": {"thread_id": run_id}})]
    return sorted(found, key=lambda point: point.checkpoint["id"])


def namespace(point: CheckpointTuple) -> str:
    return str(point.config["configurable"]["checkpoint_ns"])


def path(point: CheckpointTuple) -> list[str]:
    return [part.partition(":")[0] for part in namespace(point).split("|") if ":" in part]


def next_nodes(point: CheckpointTuple) -> list[str]:
    values = point.checkpoint["channel_values"]
    nodes = [send.node for send in values.get("__pregel_tasks") or ()]
    for channel in point.checkpoint.get("updated_channels") or ():
        if channel.startswith("branch:to:") or channel == "__start__":
            nodes.append(channel.removeprefix("branch:to:"))
        elif channel.startswith("join:"):
            _, sources, target = channel.split(":", 2)
            if set(sources.split("+")) == values.get(channel):
                nodes.append(target)
    return nodes


def is_state(channel: str) -> bool:
    return not channel.startswith(_INTERNAL)


def state(point: CheckpointTuple) -> dict[str, Any]:
    from langgraph.checkpoint.serde.types import _DeltaSnapshot

    stored = point.checkpoint["channel_values"]
    values = {key: each.value if isinstance(each, _DeltaSnapshot) else each for key, each in stored.items()}
    if isinstance(start := values.get("__start__"), dict):
        values = values | start
    return {key: value for key, value in values.items() if is_state(key)}


def updates(points: Sequence[CheckpointTuple]) -> dict[str, Any]:
    """What was written to each `DeltaChannel` before the last of these points."""
    *earlier, last = points
    writes = [
        write
        for point in earlier
        if namespace(point) == namespace(last)
        for write in point.pending_writes or ()
    ]
    keys: Any = last.metadata.get("counters_since_delta_snapshot") or {}
    return {key: {"updates": [value for _, channel, value in writes if channel == key]} for key in keys}


def starts(points: Sequence[CheckpointTuple]) -> list[CheckpointTuple]:
    """The checkpoints at which the outermost graph was given an input."""
    return [point for point in points if not namespace(point) and point.metadata.get("source") == "input"]


async def copy(saver: BaseCheckpointSaver[Any], points: Sequence[CheckpointTuple], run_id: str) -> set[str]:
    """Copy a run's past to another run, and return the ids of the steps that stay done.

    The last checkpoint of each subgraph loses its writes, so its nodes run again.
    """
    last = {namespace(point): point.checkpoint["id"] for point in points}
    done = {point.checkpoint["id"] for point in points} - set(last.values())
    for point in points:
        place = {"thread_id": run_id, "checkpoint_ns": namespace(point)}
        if point.parent_config:
            place["checkpoint_id"] = point.parent_config["configurable"]["checkpoint_id"]
        versions = point.checkpoint["channel_versions"]
        saved = await saver.aput({"configurable": place}, point.checkpoint, point.metadata, versions)
        if point.checkpoint["id"] in done:
            writes = defaultdict(list)
            for task, channel, value in point.pending_writes or ():
                writes[task].append((channel, value))
            for task, pairs in writes.items():
                await saver.aput_writes(saved, pairs, task)
    return done


def finished_tasks(point: CheckpointTuple) -> set[str]:
    """Return the ids of the step's tasks that wrote more than a question, an answer or an error."""
    unfinished = ("__interrupt__", "__resume__", "__error__")
    return {task for task, key, _ in point.pending_writes or () if key not in unfinished}
