"""What each agent starts from in a replay. The file is untrusted, so nothing in it names an output."""

import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.core.run import Json, branch_of
from doggedly.core.settings import Settings
from doggedly.core.text import digest, one_line
from doggedly.engine.replay.file import Export


@dataclass(frozen=True, kw_only=True)
class Scene:
    export: Export
    request: Json
    """The recorded input, checked as a new one would be."""
    run_id: str
    home: Path
    folder: Path | None
    """Where the user says that the repository, or the run's code, is now."""
    own: Json
    """What the user's own settings would add to the input."""

    @property
    def recorded(self) -> Json:
        return self.export.turns[0]

    @property
    def out(self) -> Path:
        return self.home / "out" / self.run_id

    def place(self, recorded: str | None) -> str:
        return str(self.folder or (recorded if recorded and Path(recorded).is_dir() else Path.cwd()))


@dataclass(frozen=True, kw_only=True)
class Start:
    request: Json
    graph_input: Json
    wants: list[str] = field(default_factory=list)
    """What it would do outside the sandbox."""
    sandboxed: bool = False
    """It runs the recording's commands."""


def _wants(values: Json, **doings: str) -> list[str]:
    listed = {key: values[key] if isinstance(values[key], list) else [values[key]] for key in doings}
    return [f"{doings[key]} {one_line(item, 200)}" for key in doings for item in listed[key] if item]


_KIT = {"tools": "import", "mcp": "start the MCP server"}


async def _build(scene: Scene) -> Start:
    repo = await _repository(scene)
    request = scene.request | {"repo": repo}
    own = scene.own.get("variables", [])
    own = [own] if isinstance(own, str) else own
    wants = _wants(
        request | {"variables": [variable for variable in request["variables"] if variable not in own]},
        setup="run, with the network,",
        readable="show the tests",
        variables="give the tests the variable",
        mcp=_KIT["mcp"],
    )
    pinned = {"base": scene.recorded["base"], "started": max(0, min(int(scene.recorded["started"]), 2**32))}
    graph_input = {"request": request, "repo": repo, "notes": [], **pinned}
    return Start(request=request, graph_input=graph_input, wants=wants, sandboxed=True)


async def _repository(scene: Scene) -> str:
    """Only one that has the recorded commit will do."""
    from doggedly.workspace import open_repository

    base, branch = scene.recorded["base"], branch_of(scene.run_id)
    for path in [scene.folder] if scene.folder else [scene.request["repo"], Path.cwd()]:
        try:
            repository = await open_repository(
                scene.home, scene.run_id, str(path), Settings.model_validate({})
            )
        except DoggedlyError:
            if scene.folder:
                raise
            continue
        if await repository.pin(base, uncommitted=scene.request["uncommitted"]):
            if await repository.has_branch(branch):
                raise Conflict(f"The branch {branch} exists already. Choose another --id.")
            return str(repository.path)
    work = ", with the same uncommitted work," if scene.request["uncommitted"] else ""
    raise DoggedlyError(
        f"The run started from commit {one_line(base, 12)} of {one_line(scene.request['repo'], 200)}. "
        f"Give --repo a checkout{work} that has this commit."
    )


async def _solve(scene: Scene) -> Start:
    request, tests = scene.request | {"out": None}, scene.recorded["given_tests"]
    graph_input = {"request": request, "given_tests": tests and str(tests), "first_run": scene.run_id}
    return Start(request=request, graph_input=graph_input, sandboxed=True)


async def _research(scene: Scene) -> Start:
    request = scene.request
    wants = _wants(request, docs="read", urls="fetch", search="search with", allow_hosts="reach the host")
    wants += ["reach private addresses"] if request["allow_private"] else []
    return Start(request=request, graph_input={"request": request}, wants=wants)


async def _ask(scene: Scene) -> Start:
    request = scene.request | {"folder": scene.place(scene.request["folder"])}
    kit = {key: request[key] for key in ("approve", "mcp", "read_only", "tools", "folder")}
    graph_input = {"kit": kit} | {key: request[key] for key in ("question", "instructions", "max_steps")}
    return Start(request=request, graph_input=graph_input, wants=_wants(kit, **_KIT))


async def _refine(scene: Scene) -> Start:
    request = scene.request | {"folder": scene.place(scene.request["folder"])}
    graph_input = {key: request[key] for key in request if key != "rounds"} | {"allowance": request["rounds"]}
    wants = [f"show its check the folder {request['folder']}"] if request["check"] else []
    return Start(request=request, graph_input=graph_input, wants=wants, sandboxed=bool(request["check"]))


async def _triage(scene: Scene) -> Start:
    from doggedly.agents.triage.desk import Desk

    request, text = scene.request, scene.export.records[scene.recorded["desk"]]
    routes = {} if request["route_only"] else Desk.model_validate_json(text).routes
    wants = [want for route in routes.values() for want in _wants(route.model_dump(), **_KIT)]
    if batch := scene.recorded["batch"]:
        scene.out.mkdir(parents=True, exist_ok=True)
        kind = next((end for end in (".jsonl", ".tsv") if batch["out"].endswith(end)), ".csv")
        batch = batch | {
            "id": uuid.uuid4().hex,
            "out": str(scene.out / f"triaged{kind}"),
            "jobs": request["jobs"],
            "chunks": [digest(scene.export.records[key]) for key in batch["chunks"]],
        }
    graph_input = {
        "ticket": request["ticket"],
        "desk": digest(text),
        "folder": scene.place(str(Path(request["desk"]).parent)),
        "route_only": request["route_only"],
        "first_run": scene.run_id,
        "reply_file": None,
        "batch": batch,
    }
    return Start(request=request, graph_input=graph_input, wants=list(dict.fromkeys(wants)))


BUILT_IN: dict[str, Callable[[Scene], Awaitable[Start]]] = {
    "build": _build,
    "solve": _solve,
    "research": _research,
    "ask": _ask,
    "refine": _refine,
    "triage": _triage,
}
