"""Validates a request and stores it as a run, or amends the input of a run that is in its first step."""

import json
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from doggedly.base import config
from doggedly.base.errors import Conflict, DoggedlyError, UnknownRun
from doggedly.base.settings import Settings
from doggedly.base.text import Json, digest, one_line, storable_json
from doggedly.base.validation import parse
from doggedly.models.opening import find_model
from doggedly.runtime.agent import Agent
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.registry import graph_of
from doggedly.runtime.role_models import RoleModels
from doggedly.runtime.run import ENDED, Run
from doggedly.runtime.storage import checkpoints, events, runs
from doggedly.runtime.storage.backend import Database, Lease, Sql

MAX_INPUT_BYTES = 5_000_000
MAX_INPUT_DEPTH = 50
# An id is also a file name and part of a branch name.
_ID = re.compile(r"(?!.*\.\.)(?!.*\.(lock)?$)[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def is_id(text: object) -> bool:
    return isinstance(text, str) and bool(_ID.fullmatch(text))


def run_id(wanted: str | None, agent: str) -> str:
    if wanted is None:
        stem = re.sub("[^a-z0-9]", "", agent.rpartition(":")[2].lower())[:20] or "run"
        return f"{stem}-{secrets.token_hex(4)}"
    if not is_id(wanted):
        raise DoggedlyError(
            f"`{one_line(str(wanted))}` cannot be a run's id. Use up to 100 letters, digits, dots, dashes "
            "and underscores, starting with a letter or digit, as in a git branch's name."
        )
    return wanted


def as_json(value: Any, what: str) -> Any:
    """Convert a value to plain, storable JSON, refusing one that is too large or too deep."""
    level = [value]
    for _ in range(MAX_INPUT_DEPTH):
        level = [item for each in level for item in _children(each)]
        if len(level) > MAX_INPUT_BYTES:
            break
    if level:
        raise DoggedlyError(f"{what} is too large, or nested more than {MAX_INPUT_DEPTH} deep.")
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, default=_path_as_text)
    except (TypeError, ValueError) as error:
        raise DoggedlyError(f"{what} must be plain JSON: {error}.") from None
    if len(text) > MAX_INPUT_BYTES:
        raise DoggedlyError(
            f"{what} is over {MAX_INPUT_BYTES:,} characters. Pass large data as a file's path."
        )
    return storable_json(json.loads(text))


def _children(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()


def _path_as_text(value: Any) -> str:
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")


async def admit(
    agent: Agent,
    name: str,
    request: Any,
    *,
    wanted_id: str | None,
    given: Json,
    context: Json | None,
    home: Path,
    database: Database,
    model_objects: Mapping[str, Any],
) -> Run:
    """Validate a request and store it as a queued run. Repeating it with the same id gives the same run."""
    new = Run(id=run_id(wanted_id, name), agent=name, status="queued")
    if not isinstance(request, dict):
        raise DoggedlyError('The input must be a JSON object, such as {"task": "…"}.')
    request = as_json(request, "The input")
    repository = Path(str(request.get("repo") or ".")).absolute() if agent.uses_repository else None
    file = await agent.repository_settings(request) if agent.repository_settings else None
    resolved = config.resolve(agent.configurable, given, file or repository)
    checked = resolved.options | request
    if agent.input:
        checked = parse(agent.input, checked, f"The input of `{name}`").model_dump(mode="json")
    fingerprint = _fingerprint(name, checked, context)
    if wanted_id and (earlier := await database.read(lambda sql: _existing_run(sql, new.id, fingerprint))):
        return earlier
    settings, notices = await _choose_model(agent, checked, resolved.settings)
    if name not in BUILT_IN:
        notices = _check_graph(agent, context, notices)
    elif context:
        raise DoggedlyError(f"`{name}` takes no context. Leave --context out.")
    RoleModels(settings, model_objects).check()
    prepared, downloads = await _prepare(agent, checked, new, settings, home, database, model_objects)

    def create(sql: Sql) -> Run:
        origin: Json = {"folder": str(Path.cwd())} if ":" in name else {}
        origin |= {"context": context} if context else {}
        columns = {
            "id": new.id,
            "agent": name,
            "version": agent.version,
            "origin": origin,
            "request": fingerprint,
        }
        if runs.create(sql, **columns, input=checked, turn_input=prepared, settings=settings.model_dump()):
            for notice in [*resolved.notices, *notices]:
                events.add(sql, new.id, "notice", notice)
            for line in downloads:
                events.add(sql, new.id, "download", line)
        return _existing_run(sql, new.id, fingerprint) or new

    return await database.write(create)


def _check_graph(agent: Agent, context: Json | None, about_the_model: list[str]) -> list[str]:
    """Check a user's graph and context, and return the notices, which apply only if it uses our model."""
    from doggedly.runtime.context import Context
    from doggedly.runtime.native import setup

    if context is not None and not isinstance(context, dict):
        raise DoggedlyError('The context must be a JSON object, such as {"user_id": "7"}.')
    graph = graph_of(agent)
    setup.own_context(graph, context)
    return about_the_model if graph.context_schema is Context else []


def _fingerprint(name: str, checked: Json, context: Json | None) -> str:
    return digest([name, checked, context] if context else [name, checked])


def _existing_run(sql: Sql, wanted: str, fingerprint: str) -> Run | None:
    try:
        stored = runs.get(sql, wanted)
    except UnknownRun:
        return None
    # `amend` and migrations change a run's input. A fork, a replay or an import was never submitted.
    present = _fingerprint(stored.run.agent, stored.run.input, stored.origin.get("context"))
    if not stored.request or fingerprint not in (stored.request, present):
        raise Conflict(
            f"The id `{wanted}` belongs to a run with another input. Choose another id, "
            f"or look at that run with `doggedly show {wanted}`."
        )
    return stored.run


async def _choose_model(agent: Agent, request: Json, settings: Settings) -> tuple[Settings, list[str]]:
    if not agent.calls_models:
        return settings.model_copy(update={"model": None, "role_models": {}}), []
    if settings.model:
        return settings, []
    try:
        name, why = await find_model(settings)
    except DoggedlyError:
        # With a model for some roles, the user may know that the others are never called.
        needed = agent.needs_model(request) if callable(agent.needs_model) else agent.needs_model
        if needed and not settings.role_models:
            raise
        return settings, []
    return settings.model_copy(update={"model": name}), [f"Using {name}, because {why}."]


async def _prepare(
    agent: Agent,
    checked: Json,
    run: Run,
    settings: Settings,
    home: Path,
    database: Database,
    model_objects: Mapping[str, Any],
) -> tuple[Json, list[str]]:
    """Run the agent's `prepare`. Return the graph's input, and the log lines about what it downloaded."""
    if agent.prepare is None:
        return checked, []
    from doggedly.runtime.services import Services

    services = Services(run, settings, home=home, database=database, model_objects=model_objects)
    try:
        return await agent.prepare(checked, services.context), services.downloads
    finally:
        await services.close()


async def amend(lease: Lease, agent: Agent, run_id: str, given: Json) -> None:
    """Change how a run that stopped in its first step tests its repository.

    A list is added to, and anything else is replaced. The run then begins again, from the same commit.
    """
    stored = await lease.database.read(lambda sql: runs.get(sql, run_id))
    run = stored.run
    if not agent.input or not agent.uses_repository or not given.keys() <= set(agent.configurable):
        raise DoggedlyError(f"`{run_id}` is a run of {run.agent}, which runs no tests of a repository.")
    points = await checkpoints.history(lease.saver, run_id)
    if run.status in ENDED or stored.turn or any(point.metadata.get("step", 0) > 0 for point in points):
        raise Conflict(
            f"`{run_id}` has already recorded how its tests went at the start, and results from another "
            "set-up could not be compared with that. Start a new run with these flags."
        )
    wanted = {
        name: list(dict.fromkeys([*run.input.get(name, ()), *value])) if isinstance(value, list) else value
        for name, value in as_json(given, "The input").items()
    }
    checked = parse(agent.input, run.input | wanted, f"The input of `{run.agent}`").model_dump(mode="json")
    changed = {name: checked[name] for name in wanted}

    def store(sql: Sql) -> None:
        turn_input = stored.turn_input | {"request": stored.turn_input["request"] | changed}
        runs.update(sql, run_id, input=run.input | changed, turn_input=turn_input)
        events.add(sql, run_id, "notice", f"Starting again, with another value for: {', '.join(changed)}.")

    # In this order, a kill in between leaves a run that starts again as it was.
    await lease.saver.adelete_thread(run_id)
    await lease.database.write(store)
