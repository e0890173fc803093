"""The HTTP routes. One that starts or steers a run answers at once, and the work goes on afterwards."""

import asyncio
import json
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Query
from fastapi.responses import PlainTextResponse, StreamingResponse
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.background import BackgroundTask

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.text import Json, one_line, storable
from doggedly.runtime.agent import Agent
from doggedly.runtime.client import changes, receipt
from doggedly.runtime.registry import graph_of
from doggedly.runtime.run import Call, Run, Spend, Status, Step
from doggedly.runtime.storage import effects, runs
from doggedly.runtime.storage.backend import Sql
from doggedly.server import bodies, conversation, rendering
from doggedly.server.bodies import FOR_THE_PAGE
from doggedly.server.errors import AsciiJson, Missing
from doggedly.server.policy import LIMITS, Policy
from doggedly.server.service import Served

agents_router = APIRouter(prefix="/api/agents", tags=["agents"])

looking_router = APIRouter(prefix="/api/runs", tags=["looking"])

_MAX_EVENT_ID = 2**31 - 1
Task = Annotated[str | None, Query(max_length=300)]

steering_router = APIRouter(prefix="/api/runs", tags=["steering"])

page_router = APIRouter(prefix="/api/runs", tags=["looking"])


# What can be started here, with which input, and each agent's graph.


@agents_router.get("", response_model=Json)
async def list_agents(service: Served) -> AsciiJson:
    """The agents with the JSON Schema of what callers may give them, the models, and the largest budget."""
    policy = service.policy
    agents = [
        {
            "name": name,
            "reference": offer.reference,
            "description": offer.agent.description,
            "input": _input_schema(policy, name),
            "converses": offer.agent.reply is not None,
            "speaks": offer.agent.message is not None,
            "steerable": offer.agent.steerable,
            "helpdesk": offer.agent.helpdesk is not None,
            "delivers": offer.agent.delivers,
            "renders": offer.agent.render is not None,
            "unavailable": policy.unavailable(name),
        }
        for name, offer in policy.offers.items()
    ]
    budget = zip(("calls", "tokens", "usd", "seconds"), LIMITS, strict=True)
    limits = {name: getattr(policy.resolved, limit) for name, limit in budget}
    return AsciiJson({"agents": agents, "models": policy.model_choices, "budget": limits})


def _input_schema(policy: Policy, name: str) -> Json | None:
    model, allowed = policy.offers[name].agent.input, policy.open_fields(name)
    if model is None:
        return None
    schema = model.model_json_schema()
    if allowed is None:
        return schema
    fields = {key: schema["properties"][key] for key in allowed if key in schema["properties"]}
    offered = {"repo": policy.repositories, "docs": policy.folders, "search": [policy.search]}
    for key in offered.keys() & fields.keys():
        fields[key] = fields[key] | {"examples": [str(each) for each in offered[key] if each]}
        if not fields[key]["examples"]:
            del fields[key]
    required = [key for key in schema.get("required", ()) if key in fields]
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


@agents_router.get("/{name}/graph", response_model=list[Json], openapi_extra=FOR_THE_PAGE)
async def graph(name: str, service: Served) -> AsciiJson:
    """The `nodes` and `edges` of the agent's graph, then of each subgraph, with the `path` that holds it."""
    try:
        _, offer = service.policy.find(name)
    except DoggedlyError as error:
        raise Missing(str(error)) from None
    return AsciiJson(await asyncio.to_thread(_drawings, offer.agent))


def _drawings(agent: Agent) -> list[Json]:
    compiled = graph_of(agent)
    inner = [_drawing(path.split("|"), each) for path, each in compiled.get_subgraphs(recurse=True)]
    called = agent.subgraphs() if agent.subgraphs else {}
    inner += [_drawing([node], each.compile()) for node, each in called.items()]
    return [_drawing([], compiled), *inner]


def _drawing(path: list[str], compiled: Any) -> Json:
    drawn = compiled.get_graph()
    edges = [
        {"from": edge.source, "to": edge.target, "conditional": edge.conditional} for edge in drawn.edges
    ]
    return {"path": path, "nodes": list(drawn.nodes), "edges": edges}


# Looking at runs.


@looking_router.get("", response_model=bodies.Page)
async def list_runs(
    service: Served,
    status: Status | None = None,
    before: Annotated[str | None, Query(max_length=100)] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    brief: Annotated[bool, Query(description="Leave outputs out, and cut inputs short.")] = False,
    needs_person: Annotated[bool, Query(description="Only those, the most pressing first.")] = False,
) -> AsciiJson:
    """Runs, newest first."""
    found = await service.client.runs(
        status=status, before=before, limit=limit + 1, needs_person=needs_person
    )
    page = [(_brief(run) if brief else run).to_json() for run in found[:limit]]
    return AsciiJson({"runs": page, "next": page[-1]["id"] if len(found) > limit else None})


def _brief(run: Run) -> Run:
    texts = {key: one_line(value[:1000], 200) for key, value in run.input.items() if isinstance(value, str)}
    approvals = [replace(approval, detail="", value=None, schema=None) for approval in run.approvals]
    handed_over = [replace(each, ticket="", reason=one_line(each.reason, 200)) for each in run.handed_over]
    flags = {key: value for key, value in run.input.items() if value is True}
    return replace(
        run, input=texts | flags, output={}, accepted=None, approvals=approvals, handed_over=handed_over
    )


@looking_router.get("/{id}", response_model=Run)
async def get_run(id: str, service: Served) -> AsciiJson:
    return AsciiJson((await service.client.get(id)).to_json())


@looking_router.get(
    "/{id}/events",
    response_class=EventSourceResponse,
    status_code=200,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def events(
    id: str,
    service: Served,
    after: Annotated[int, Query(ge=0, le=_MAX_EVENT_ID)] = 0,
    last_event_id: Annotated[int, Header(ge=0, le=_MAX_EVENT_ID)] = 0,
    follow: bool = True,
) -> EventSourceResponse:
    """Server-sent events, each one JSON. The stream ends when the run is no longer queued or running."""
    await service.client.get(id)
    if follow:
        service.streams.check_room()

    async def messages() -> AsyncIterator[ServerSentEvent]:
        # The status line has gone, so a broken database can only end the stream. The caller reconnects.
        with suppress(Broken):
            async for event in service.streams.events(id, max(after, last_event_id), follow=follow):
                yield ServerSentEvent(json.dumps(asdict(event)), id=str(event.id), sep="\n")

    return EventSourceResponse(messages(), sep="\n", send_timeout=60)


@looking_router.get("/{id}/history", response_model=list[Step])
async def history(id: str, service: Served) -> AsciiJson:
    """The steps that a fork can start from."""
    return AsciiJson([asdict(step) for step in await service.client.history(id)])


@looking_router.get("/{id}/position", response_model=bodies.Position, openapi_extra=bodies.FOR_THE_PAGE)
async def position(id: str, service: Served) -> AsciiJson:
    """Where in its graph the run is."""
    path, nodes = await service.client.position(id)
    return AsciiJson({"path": path, "nodes": nodes})


@looking_router.get("/{id}/calls/{checkpoint}", response_model=list[Call])
async def calls(
    id: str, checkpoint: Annotated[str, Path(pattern="^[0-9a-f-]{36}$")], service: Served
) -> AsciiJson:
    """The prompts and replies of one step. A `call` event carries its `checkpoint`."""
    return AsciiJson([asdict(call) for call in await service.client.calls_at(id, checkpoint)])


@looking_router.get("/{id}/tests/{event}", response_model=Json, openapi_extra=bodies.FOR_THE_PAGE)
async def test_report(
    id: str, event: Annotated[int, Path(ge=1, le=_MAX_EVENT_ID)], service: Served
) -> AsciiJson:
    """The results and the log behind a `tests` event."""
    report = await service.client.test_report(id, event)
    if report is None:
        raise Missing(f"Event {event} of `{id}` has no test log. Name an event of the kind `tests`.")
    return AsciiJson(report)


@looking_router.get("/{id}/spend", response_model=list[Spend])
async def spend(id: str, service: Served) -> AsciiJson:
    """Usage by role, task and model."""
    return AsciiJson([asdict(part) for part in await service.client.spend(id)])


@looking_router.get("/{id}/receipt", response_class=PlainTextResponse)
async def get_receipt(id: str, service: Served) -> str:
    """What `doggedly show` prints."""
    return storable(await receipt.receipt(service.client, await service.client.get(id)))


@looking_router.get("/{id}/result", response_class=PlainTextResponse)
async def result(id: str, service: Served) -> str:
    """The run's output as text for a person: the middle of the receipt."""
    return storable(await receipt.result(service.client, await service.client.get(id)))


@looking_router.get("/{id}/diff", response_class=PlainTextResponse)
async def diff(id: str, service: Served, task: Task = None) -> StreamingResponse:
    """The change that a `build` or `solve` made, as a patch. With `task`, that task's, accepted or not."""
    with ExitStack() as stack:
        patch = stack.enter_context(tempfile.TemporaryFile())
        await changes.write_patch(service.client, await service.client.get(id), task, patch.write)
        patch.seek(0)
        pieces, close = iter(lambda: patch.read(1 << 20), b""), BackgroundTask(stack.pop_all().close)
    return StreamingResponse(pieces, media_type="text/plain", background=close)


@looking_router.get("/{id}/changes", response_model=list[rendering.File], openapi_extra=bodies.FOR_THE_PAGE)
async def highlighted_diff(id: str, service: Served, task: Task = None) -> AsciiJson:
    """The same change by file and line, with its syntax marked."""
    patch = await changes.diff(service.client, await service.client.get(id), task)
    return AsciiJson([asdict(file) for file in await asyncio.to_thread(rendering.patch_files, patch)])


# Starting runs and steering them.


@steering_router.post(
    "",
    status_code=201,
    response_model=Run,
    responses={200: {"model": Run, "description": "The run that this id and input made before"}},
)
async def submit(body: bodies.Submission, service: Served) -> AsciiJson:
    """Start a run."""
    began = time.time()
    run = await service.submit(body)
    return AsciiJson(run.to_json(), 201 if run.created >= began else 200, {"Location": f"/api/runs/{run.id}"})


@steering_router.post("/{id}/answer", response_model=Run)
async def answer(id: str, body: bodies.Verdict, service: Served) -> AsciiJson:
    """Approve, edit or reject an open question."""
    return AsciiJson((await service.answer(id, body)).to_json())


@steering_router.post("/{id}/reply", response_model=Run)
async def reply(id: str, body: bodies.Message, service: Served) -> AsciiJson:
    """Continue a finished conversation, or answer a ticket as staff."""
    return AsciiJson((await service.reply(id, body)).to_json())


@steering_router.post("/{id}/resume", response_model=Run)
async def resume(id: str, service: Served, body: bodies.Choices | None = None) -> AsciiJson:
    """Carry on after an interruption or an exhausted quota, perhaps with another model or budget."""
    return AsciiJson((await service.resume(id, body or bodies.Choices())).to_json())


@steering_router.post("/{id}/cancel", response_model=Run)
async def cancel(id: str, service: Served, body: bodies.Cancellation | None = None) -> AsciiJson:
    """Stop a run for good."""
    return AsciiJson((await service.cancel(id, body.note if body else "")).to_json())


@steering_router.post("/{id}/fork", status_code=201, response_model=Run)
async def fork(id: str, body: bodies.Fork, service: Served) -> AsciiJson:
    """Start a new run from a step of this one."""
    run = await service.fork(id, body)
    return AsciiJson(run.to_json(), 201, {"Location": f"/api/runs/{run.id}"})


@steering_router.post("/{id}/close", response_model=Run)
async def close(id: str, service: Served, body: bodies.Closing | None = None) -> AsciiJson:
    """Take a handed-over ticket off the queue, without an answer."""
    body = body or bodies.Closing()
    return AsciiJson((await service.client.close_ticket(id, note=body.note, row=body.row)).to_json())


@steering_router.post("/{id}/correct", response_model=bodies.Learned)
async def correct(id: str, body: bodies.Correction, service: Served) -> AsciiJson:
    """Make a ticket an example of the route that it should have taken."""
    service.policy.check_desk(await service.client.get(id))
    return AsciiJson({"message": await service.client.correct_route(id, body.route)})


# What only the web page asks about a run.


@page_router.get("/{id}/turns", response_model=list[Json], openapi_extra=FOR_THE_PAGE)
async def turns(id: str, service: Served) -> AsciiJson:
    """What a person said in each turn, and what came of it."""
    run = await service.client.get(id)
    agent = service.policy.find(run.agent)[1].agent
    found = await service.client.backend.database.read(lambda sql: conversation.stored_turns(sql, id))
    return AsciiJson(
        await asyncio.to_thread(lambda: [conversation.turn_json(each, agent, run.input) for each in found])
    )


@page_router.get("/{id}/background", response_model=Json, openapi_extra=FOR_THE_PAGE)
async def background(id: str, service: Served) -> AsciiJson:
    """Where a fork came from, and each limit of the budget with the most that this server allows."""
    stored = await service.client.backend.database.read(lambda sql: runs.get(sql, id))
    most = service.policy.resolved
    limits = {name: {"now": stored.settings[name], "most": getattr(most, name)} for name in LIMITS}
    return AsciiJson({key: stored.origin.get(key) for key in ("parent", "step", "hint")} | {"limits": limits})


@page_router.get("/{id}/effects", response_model=list[Json], openapi_extra=FOR_THE_PAGE)
async def list_effects(id: str, service: Served) -> AsciiJson:
    """What the run did to the outside world. An `outcome` of null was cut off."""

    def listed(sql: Sql) -> list[Json]:
        runs.status(sql, id)
        return list(effects.listed(sql, id).values())

    return AsciiJson(await service.client.backend.database.read(listed))


@page_router.get("/{id}/routes", response_model=list[str], openapi_extra=FOR_THE_PAGE)
async def routes(id: str, service: Served) -> AsciiJson:
    """Where its ticket could have gone."""
    run = await service.client.get(id)
    if not (helpdesk := service.policy.check_desk(run).helpdesk):
        raise Missing(f"`{id}` has no ticket, and so no routes.")
    return AsciiJson(await asyncio.to_thread(helpdesk.routes, run.input))
