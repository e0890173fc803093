"""What only the web page asks about a run."""

import asyncio

from fastapi import APIRouter

from doggedly.core.run import Json
from doggedly.server import conversation
from doggedly.server.bodies import FOR_THE_PAGE
from doggedly.server.errors import AsciiJson, Missing
from doggedly.server.policy import LIMITS
from doggedly.server.service import Served
from doggedly.storage import effects, runs
from doggedly.storage.backend import Sql

router = APIRouter(prefix="/api/runs", tags=["looking"])


@router.get("/{id}/turns", response_model=list[Json], openapi_extra=FOR_THE_PAGE)
async def turns(id: str, service: Served) -> AsciiJson:
    """What a person said in each turn, and what came of it."""
    run = await service.client.get(id)
    agent = service.policy.find(run.agent)[1].agent
    found = await service.client.backend.database.read(lambda sql: conversation.stored_turns(sql, id))
    return AsciiJson(
        await asyncio.to_thread(lambda: [conversation.shown(each, agent, run.input) for each in found])
    )


@router.get("/{id}/background", response_model=Json, openapi_extra=FOR_THE_PAGE)
async def background(id: str, service: Served) -> AsciiJson:
    """Where a fork came from, and each limit of the budget with the most that this server allows."""
    stored = await service.client.backend.database.read(lambda sql: runs.get(sql, id))
    most = service.policy.resolved
    limits = {name: {"now": stored.settings[name], "most": getattr(most, name)} for name in LIMITS}
    return AsciiJson({key: stored.origin.get(key) for key in ("parent", "step", "hint")} | {"limits": limits})


@router.get("/{id}/effects", response_model=list[Json], openapi_extra=FOR_THE_PAGE)
async def list_effects(id: str, service: Served) -> AsciiJson:
    """What the run did to the outside world. An `outcome` of null was cut off."""

    def listed(sql: Sql) -> list[Json]:
        runs.status(sql, id)
        return list(effects.listed(sql, id).values())

    return AsciiJson(await service.client.backend.database.read(listed))


@router.get("/{id}/routes", response_model=list[str], openapi_extra=FOR_THE_PAGE)
async def routes(id: str, service: Served) -> AsciiJson:
    """Where its ticket could have gone."""
    run = await service.client.get(id)
    if not (helpdesk := service.policy.check_desk(run).helpdesk):
        raise Missing(f"`{id}` has no ticket, and so no routes.")
    return AsciiJson(await asyncio.to_thread(helpdesk.routes, run.input))
