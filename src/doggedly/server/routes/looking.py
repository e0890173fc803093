"""Looking at runs."""

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query
from fastapi.responses import PlainTextResponse, StreamingResponse
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.background import BackgroundTask

from doggedly.client import changes, receipt
from doggedly.core.errors import Broken
from doggedly.core.run import Call, Json, Run, Spend, Status, Step
from doggedly.core.text import one_line, storable
from doggedly.server import bodies, highlighting
from doggedly.server.errors import AsciiJson, Missing
from doggedly.server.service import Served

router = APIRouter(prefix="/api/runs", tags=["looking"])

_LAST_ID = 2**31 - 1
Task = Annotated[str | None, Query(max_length=300)]


@router.get("", response_model=bodies.Page)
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


@router.get("/{id}", response_model=Run)
async def get_run(id: str, service: Served) -> AsciiJson:
    return AsciiJson((await service.client.get(id)).to_json())


@router.get(
    "/{id}/events",
    response_class=EventSourceResponse,
    status_code=200,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def events(
    id: str,
    service: Served,
    after: Annotated[int, Query(ge=0, le=_LAST_ID)] = 0,
    last_event_id: Annotated[int, Header(ge=0, le=_LAST_ID)] = 0,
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


@router.get("/{id}/history", response_model=list[Step])
async def history(id: str, service: Served) -> AsciiJson:
    """The steps that a fork can start from."""
    return AsciiJson([asdict(step) for step in await service.client.history(id)])


@router.get("/{id}/position", response_model=bodies.Position, openapi_extra=bodies.FOR_THE_PAGE)
async def position(id: str, service: Served) -> AsciiJson:
    """Where in its graph the run is."""
    path, nodes = await service.client.position(id)
    return AsciiJson({"path": path, "nodes": nodes})


@router.get("/{id}/calls/{checkpoint}", response_model=list[Call])
async def calls(
    id: str, checkpoint: Annotated[str, Path(pattern="^[0-9a-f-]{36}$")], service: Served
) -> AsciiJson:
    """The prompts and replies of one step. A `call` event carries its `checkpoint`."""
    return AsciiJson([asdict(call) for call in await service.client.calls_at(id, checkpoint)])


@router.get("/{id}/tests/{event}", response_model=Json, openapi_extra=bodies.FOR_THE_PAGE)
async def test_report(id: str, event: Annotated[int, Path(ge=1, le=_LAST_ID)], service: Served) -> AsciiJson:
    """The results and the log behind a `tests` event."""
    report = await service.client.test_report(id, event)
    if report is None:
        raise Missing(f"Event {event} of `{id}` has no test log. Name an event of the kind `tests`.")
    return AsciiJson(report)


@router.get("/{id}/spend", response_model=list[Spend])
async def spend(id: str, service: Served) -> AsciiJson:
    """Usage by role, task and model."""
    return AsciiJson([asdict(part) for part in await service.client.spend(id)])


@router.get("/{id}/receipt", response_class=PlainTextResponse)
async def get_receipt(id: str, service: Served) -> str:
    """What `doggedly show` prints."""
    return storable(await receipt.receipt(service.client, await service.client.get(id)))


@router.get("/{id}/result", response_class=PlainTextResponse)
async def result(id: str, service: Served) -> str:
    """The run's output as text for a person: the middle of the receipt."""
    return storable(await receipt.result(service.client, await service.client.get(id)))


@router.get("/{id}/diff", response_class=PlainTextResponse)
async def diff(id: str, service: Served, task: Task = None) -> StreamingResponse:
    """The change that a `build` or `solve` made, as a patch. With `task`, that task's, accepted or not."""
    with ExitStack() as stack:
        patch = stack.enter_context(tempfile.TemporaryFile())
        await changes.write_patch(service.client, await service.client.get(id), task, patch.write)
        patch.seek(0)
        pieces, close = iter(lambda: patch.read(1 << 20), b""), BackgroundTask(stack.pop_all().close)
    return StreamingResponse(pieces, media_type="text/plain", background=close)


@router.get("/{id}/changes", response_model=list[highlighting.File], openapi_extra=bodies.FOR_THE_PAGE)
async def highlighted_diff(id: str, service: Served, task: Task = None) -> AsciiJson:
    """The same change by file and line, with its syntax marked."""
    patch = await changes.diff(service.client, await service.client.get(id), task)
    return AsciiJson([asdict(file) for file in await asyncio.to_thread(highlighting.files, patch)])
