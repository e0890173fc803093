"""Turns an exported file into a new run, or refuses it before any run exists."""

from dataclasses import dataclass
from pathlib import Path

from doggedly.core.agent import Agent
from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.core.run import Json, branch_of
from doggedly.core.settings import Settings
from doggedly.core.text import one_line
from doggedly.core.validation import parse
from doggedly.engine import config
from doggedly.engine.registry import Registry
from doggedly.engine.replay import inputs
from doggedly.engine.replay.file import Export
from doggedly.engine.replay.inputs import Scene, Start
from doggedly.storage import events, records, runs
from doggedly.storage.backend import Database, Sql

_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class Order:
    """What the user asked for."""

    file: Path
    run_id: str
    folder: Path | None
    trust: bool
    given: Json


async def admit(export: Export, order: Order, registry: Registry, home: Path, database: Database) -> None:
    name = export.run.agent
    resolved = config.resolve(name, order.given, None)
    try:
        agent, start, origin = await _start(export, order, registry, home, resolved.options)
        replies = [_reply(agent, turn) if name in inputs.BUILT_IN else turn for turn in export.turns[1:]]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise DoggedlyError(f"The `turns` of {order.file} are damaged. Export the run again.") from None
    unconfined = start.sandboxed and resolved.settings.sandbox == "none" and "sandbox" not in order.given
    _require_trust([*start.wants, *(["run its commands with no sandbox"] if unconfined else [])], order)
    settings = _settings(resolved.settings, export, order)

    def create(sql: Sql) -> None:
        for value in export.records.values():
            records.put(sql, value)
        recording = {
            "answers": records.put(sql, _answers(export, order.run_id)),
            "effects": records.put(sql, [effect.model_dump() for effect in export.effects]),
            "replies": records.put(sql, replies),
        }
        columns = {"id": order.run_id, "agent": name, "version": export.agent_version, "request": ""}
        inputs = {"input": start.request, "turn_input": start.graph_input, "settings": settings.model_dump()}
        if not runs.create(sql, **columns, **inputs, origin=origin | {"replay": recording}):
            raise Conflict(f"There is already a run `{order.run_id}`. Give the replay another id.")
        events.add(sql, order.run_id, "notice", f"Replaying {one_line(export.run.id)} from {order.file}.")

    await database.write(create)


async def _start(
    export: Export, order: Order, registry: Registry, home: Path, own: Json
) -> tuple[Agent, Start, Json]:
    name, request = export.run.agent, export.run.input
    built_in = inputs.BUILT_IN.get(name)
    if built_in and (schema := registry.get(name).input):
        request = request | ({"out": None} if "out" in schema.model_fields else {})
        request = parse(schema, request, f"The input in {order.file}").model_dump(mode="json")
    scene = Scene(
        export=export, request=request, run_id=order.run_id, home=home, folder=order.folder, own=own
    )
    origin = {"folder": scene.place(export.folder)} if ":" in name else {}
    if not built_in:
        _require_trust([f"run the agent {one_line(name)}"], order)
    agent = registry.get(name, Path(origin["folder"]) if origin else None)
    if export.agent_version not in (agent.version, *agent.resumes):
        raise Conflict(
            f"{order.file} was made by version {export.agent_version} of `{name}`; this is version "
            f"{agent.version}. Replay it with that version."
        )
    start = await built_in(scene) if built_in else Start(request=request, graph_input=scene.recorded)
    return agent, start, origin


def _require_trust(wants: list[str], order: Order) -> None:
    if wants and not order.trust:
        more = [f"and {len(wants) - _LISTED:,} more"] if len(wants) > _LISTED else []
        lines = "".join(f"\n  {want}" for want in [*wants[:_LISTED], *more])
        raise DoggedlyError(f"Replaying {order.file} would:{lines}\nIf you trust the file, add --trust.")


def _reply(agent: Agent, turn: Json) -> Json:
    """Only the text is taken, so that a later turn cannot bring in what the first may not."""
    (text,) = turn.values()
    if agent.reply is None:
        raise ValueError("it holds no conversation")
    return agent.reply(str(text))


def _answers(export: Export, run_id: str) -> list[Json]:
    old, new = f"{branch_of(export.run.id)}?", f"{branch_of(run_id)}?"
    return [
        answer.model_dump() | {"question": answer.question.replace(old, new)}
        for answer in export.answers
        if answer.kind != "budget"
    ]


def _settings(own: Settings, export: Export, order: Order) -> Settings:
    """The user's sandbox and time limit. The file bounds the calls, and they cost nothing."""
    recorded = {"model": f"replay:{order.file}", "edit_format": export.edit_format}
    free = {"max_calls": len(export.calls) + 1, "max_tokens": 2**53}
    kept = ("sandbox", "image", "command_timeout", "memory_mb", "max_time")
    return Settings.model_validate({key: getattr(own, key) for key in kept} | recorded | free)
