"""Starting runs and steering them. Each answers at once with the run; the work goes on afterwards."""

import time

from fastapi import APIRouter

from doggedly.core.run import Run
from doggedly.server import bodies
from doggedly.server.errors import AsciiJson
from doggedly.server.service import Served

router = APIRouter(prefix="/api/runs", tags=["steering"])


@router.post(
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


@router.post("/{id}/answer", response_model=Run)
async def answer(id: str, body: bodies.Verdict, service: Served) -> AsciiJson:
    """Approve, edit or reject an open question."""
    return AsciiJson((await service.answer(id, body)).to_json())


@router.post("/{id}/reply", response_model=Run)
async def reply(id: str, body: bodies.Message, service: Served) -> AsciiJson:
    """Continue a finished conversation, or answer a ticket as staff."""
    return AsciiJson((await service.reply(id, body)).to_json())


@router.post("/{id}/resume", response_model=Run)
async def resume(id: str, service: Served, body: bodies.Choices | None = None) -> AsciiJson:
    """Carry on after an interruption or an exhausted quota, perhaps with another model or budget."""
    return AsciiJson((await service.resume(id, body or bodies.Choices())).to_json())


@router.post("/{id}/cancel", response_model=Run)
async def cancel(id: str, service: Served, body: bodies.Cancellation | None = None) -> AsciiJson:
    """Stop a run for good."""
    return AsciiJson((await service.cancel(id, body.note if body else "")).to_json())


@router.post("/{id}/fork", status_code=201, response_model=Run)
async def fork(id: str, body: bodies.Fork, service: Served) -> AsciiJson:
    """Start a new run from a step of this one."""
    run = await service.fork(id, body)
    return AsciiJson(run.to_json(), 201, {"Location": f"/api/runs/{run.id}"})


@router.post("/{id}/close", response_model=Run)
async def close(id: str, service: Served, body: bodies.Closing | None = None) -> AsciiJson:
    """Take a handed-over ticket off the queue, without an answer."""
    body = body or bodies.Closing()
    return AsciiJson((await service.client.close_ticket(id, note=body.note, row=body.row)).to_json())


@router.post("/{id}/correct", response_model=bodies.Learned)
async def correct(id: str, body: bodies.Correction, service: Served) -> AsciiJson:
    """Make a ticket an example of the route that it should have taken."""
    service.policy.check_desk(await service.client.get(id))
    return AsciiJson({"message": await service.client.correct_route(id, body.route)})
