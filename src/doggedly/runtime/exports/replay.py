"""Exports a run with its patches, turns an exported file into a new run, and compares the two."""

from dataclasses import dataclass
from pathlib import Path

from doggedly.base import config
from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.base.settings import Settings
from doggedly.base.text import Json, first_few, one_line
from doggedly.base.validation import parse
from doggedly.git.repository import Repository
from doggedly.runtime import intake
from doggedly.runtime.agent import Agent, RecordedRun, ReplayStart
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.client import changes
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.exports import file
from doggedly.runtime.exports.file import KEPT_SETTINGS, Export
from doggedly.runtime.migrations.upgrades import oldest_replayed
from doggedly.runtime.registry import Registry
from doggedly.runtime.run import ENDED, Run, branch_of
from doggedly.runtime.storage import events, records, runs
from doggedly.runtime.storage.backend import Database, Sql

_MAX_RISKS_SHOWN = 20
MAX_PATCH_CHARS = 5_000_000


class CannotFollow(Conflict):
    """An earlier version of the agent made the file, so it can be imported but not replayed."""


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    """What the user asked for."""

    file: Path
    run_id: str
    folder: Path | None
    trust: bool
    given: Json


async def admit(
    export: Export, options: ReplayOptions, registry: Registry, home: Path, database: Database
) -> None:
    name = export.run.agent
    agent, origin = _agent(export, options, registry)
    resolved = config.resolve(agent.configurable, options.given, None)
    try:
        start = await _start(agent, export, options, home, resolved.options)
        replies = [_reply(agent, turn) if agent.replay else turn for turn in export.turns[1:]]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise DoggedlyError(f"The `turns` of {options.file} are damaged. Export the run again.") from None
    unconfined = start.sandboxed and resolved.settings.sandbox == "none" and "sandbox" not in options.given
    _require_trust([*start.risks, *(["run its commands with no sandbox"] if unconfined else [])], options)
    settings = _settings(resolved.settings, export, options)
    effects = [effect.model_dump() for effect in export.effects if not effect.in_tool]
    kept = ("role", "task", "prompt", "branch", "in_tool")
    calls = [{key: call.get(key) for key in kept} for call in export.calls]

    def create(sql: Sql) -> None:
        for value in export.records.values():
            records.put(sql, value)
        recording = {
            "answers": records.put(sql, _answers(export, options.run_id)),
            "effects": records.put(sql, [each for each in effects if not each["call"]]),
            "graph": records.put(sql, {"tools": [each for each in effects if each["call"]], "calls": calls}),
            "replies": records.put(sql, replies),
            "cancelled": {place: turn.model_dump() for place, turn in export.cancelled.items()},
            "max_calls": settings.max_calls,
        }
        columns = {"id": options.run_id, "agent": name, "version": agent.version, "request": ""}
        inputs = {"input": start.request, "turn_input": start.graph_input, "settings": settings.model_dump()}
        if not runs.create(sql, **columns, **inputs, origin=origin | {"replay": recording}):
            raise Conflict(f"There is already a run `{options.run_id}`. Give the replay another id.")
        events.add(sql, options.run_id, "notice", f"Replaying {one_line(export.run.id)} from {options.file}.")

    await database.write(create)


def _agent(export: Export, options: ReplayOptions, registry: Registry) -> tuple[Agent, Json]:
    """Find the export's agent, and return it with the new run's `origin`."""
    name, folder = export.run.agent, None
    if name not in BUILT_IN or not registry.get(name).replay:
        _require_trust([f"run the agent {one_line(name)}"], options)
    if ":" in name:
        still_there = export.folder and Path(export.folder).is_dir()
        folder = options.folder or (Path(str(export.folder)) if still_there else Path.cwd())
    agent = registry.get(name, folder)
    made = f"{options.file} was made by version {export.agent_version} of `{name}`"
    versions = f"{made}; this is version {agent.version}"
    followed = range(oldest_replayed(name), agent.version) if name in BUILT_IN else agent.resumes
    if export.agent_version not in (agent.version, *followed):
        if export.agent_version > agent.version:
            raise Conflict(f"{versions}. Replay it with that version, or read it with `doggedly import`.")
        raise CannotFollow(f"{versions}, which takes other steps.")
    origin = {"folder": folder and str(folder), "context": export.context}
    return agent, {key: value for key, value in origin.items() if value}


async def _start(
    agent: Agent, export: Export, options: ReplayOptions, home: Path, configured: Json
) -> ReplayStart:
    request = export.run.input
    if agent.replay is None:
        return ReplayStart(request=request, graph_input=export.turns[0])
    if agent.input:
        request = request | ({"out": None} if "out" in agent.input.model_fields else {})
        request = parse(agent.input, request, f"The input in {options.file}").model_dump(mode="json")

    async def repository(path: str) -> Repository:
        from doggedly.git.repository import open_repository

        return await open_repository(home, options.run_id, path, Settings.model_validate({}))

    return await agent.replay(
        RecordedRun(
            request=request,
            graph_input=export.turns[0],
            records=export.records,
            run_id=options.run_id,
            out=home / "out" / options.run_id,
            folder=options.folder,
            configured=configured,
            open_repository=repository,
        )
    )


def _require_trust(risks: list[str], options: ReplayOptions) -> None:
    if risks and not options.trust:
        more = [f"and {len(risks) - _MAX_RISKS_SHOWN:,} more"] if len(risks) > _MAX_RISKS_SHOWN else []
        lines = "".join(f"\n  {risk}" for risk in [*risks[:_MAX_RISKS_SHOWN], *more])
        raise DoggedlyError(f"Replaying {options.file} would:{lines}\nIf you trust the file, add --trust.")


def _reply(agent: Agent, turn: Json) -> Json:
    """Rebuild a later turn's input from its text alone, so it cannot bring in what the first turn may not."""
    if agent.helpdesk and "staff" in turn:
        return agent.helpdesk.answer(str(turn["staff"]), turn["row"] and int(turn["row"]))
    if turn.get("onto"):
        raise DoggedlyError("This run was moved with `reply --onto`, which a replay cannot repeat.")
    (text,) = (value for key, value in turn.items() if key != "onto")
    if agent.reply is None:
        raise ValueError("it holds no conversation")
    return agent.reply(str(text))


def _answers(export: Export, run_id: str) -> list[Json]:
    old, new = f"{branch_of(export.run.id)}?", f"{branch_of(run_id)}?"
    return [
        answer.model_dump() | {"question": answer.question.replace(old, new)}
        for answer in export.answers
        if answer.kind != "budget" and not answer.in_tool
    ]


def _settings(own: Settings, export: Export, options: ReplayOptions) -> Settings:
    """Build a replay's settings: the user's sandbox and time limit, and the file's calls, which are free."""
    recorded = {key: export.settings[key] for key in KEPT_SETTINGS if key in export.settings}
    recorded |= {"model": f"replay:{options.file}", "edit_format": export.edit_format}
    free = {"max_calls": len(export.calls) + 1, "max_tokens": 2**53}
    kept = ("sandbox", "image", "command_timeout", "memory_mb", "max_time")
    chosen = {key: getattr(own, key) for key in kept} | recorded | free
    return parse(Settings, chosen, f"The settings in {options.file}")


async def export(client: InternalClient, run_id: str) -> Json:
    """Return a run as an export. An imported run gives back the file that it came from."""
    if original := await client.imported(run_id, "file"):
        return original
    stored = await client.backend.database.read(lambda sql: runs.get(sql, run_id))
    return await file.export(client.backend, client.home, stored, await _patches(client, stored.run))


async def _patches(client: InternalClient, run: Run) -> Json:
    """Collect the run's patch and then each task's. One that exceeds the size limit is left out whole."""
    if not changes.delivers(run):
        return {}
    found: dict[str | None, str] = {}
    why, room = None, MAX_PATCH_CHARS
    tasks = [*run.as_accepted().output.get("tasks", ()), *run.output.get("tasks", ())]
    for task in dict.fromkeys([None, *(each["id"] for each in tasks)]):
        try:
            patch, hidden = await changes.shareable_diff(client, run, task, file.MASK)
        except DoggedlyError as error:
            why = f"Its commits could not be read when it was exported: {str(error).partition('. ')[0]}."
            break
        if len(patch) > room:
            why = f"An export holds at most {MAX_PATCH_CHARS:,} characters of patches."
        else:
            found[task], room = patch, room - len(patch)
            if hidden and not why:
                why = f"It lacks the files that are named like secrets: {first_few(hidden, 5)}."
    return {"patch": found.pop(None, None), "task_patches": found, "patch_left_out": why}


async def replay(
    client: InternalClient,
    exported: Export,
    file: Path,
    *,
    id: str | None = None,
    folder: Path | None = None,
    trust: bool = False,
    settings: Json | None = None,
) -> Run:
    """Store a new run that does what `exported`, read from `file`, did. `work` drives it."""
    options = ReplayOptions(
        file=file.absolute(),
        run_id=intake.run_id(id, "replay"),
        folder=folder and folder.absolute(),
        trust=trust,
        given=settings or {},
    )
    await admit(exported, options, client.registry, client.home, client.backend.database)
    return await client.get(options.run_id)


async def is_from_earlier(client: InternalClient, exported: Export, run: Run) -> bool:
    """Tell whether an earlier version of the agent made the file that this run replays."""
    return (
        exported.agent_version
        < (await client.backend.database.read(lambda sql: runs.get(sql, run.id))).version
    )


async def difference(client: InternalClient, exported: Export, run: Run) -> str | None:
    """How an ended replay differs from its recording."""
    if run.status not in ENDED:
        return None
    if exported.run.status in ("succeeded", "failed") and run.status != exported.run.status:
        return f"it has {run.status}, and the recorded run had {exported.run.status}"
    if exported.tree and await file.tree_of(run, client.home) != exported.tree:
        return "it ended on other files"
    if run.usage.calls != (calls := sum(not call.get("in_tool") for call in exported.calls)):
        return f"it made {run.usage.calls:,} of the {calls:,} recorded calls"
    return None
