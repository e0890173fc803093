"""Route a support ticket and answer it, all from a desk file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from doggedly.agents.triage import receipt, replay, staff
from doggedly.agents.triage.desk import read_desk
from doggedly.agents.triage.input import TriageInput, only_routes, prepare
from doggedly.core.agent import Agent, Helpdesk
from doggedly.core.run import Json

if TYPE_CHECKING:
    from langgraph.graph import StateGraph


def _build() -> StateGraph[Any, Any, Any, Any]:
    from doggedly.agents.triage.graph import build

    return build()


def _check_desk(inputs: Json) -> None:
    from doggedly.tools.functions import check_tools

    desk = Path(inputs["desk"])
    for route in read_desk(desk).routes.values():
        # The names of an MCP server's tools are known only once it has started.
        check_tools(route.tools, () if route.mcp else route.approve, desk.parent)


def _subgraphs() -> dict[str, StateGraph[Any, Any, Any, Any]]:
    from doggedly.loops.answer import build

    return {"answer": build()}


AGENT = Agent(
    name="triage",
    description="Route a support ticket, or a file of them, and answer it with the route's tools.",
    build=_build,
    version=2,
    resumes=(1,),
    input=TriageInput,
    prepare=prepare,
    reply=lambda text: {"ticket": text},
    present=receipt.present,
    needs_model=lambda given: not only_routes(given),
    message="reply",
    helpdesk=Helpdesk(answer=staff.answer, routes=staff.routes, learn=staff.learn),
    open_inputs=("ticket", "subject", "fields", "route_only", "draft"),
    operator_inputs=("desk",),
    check_operator_inputs=_check_desk,
    replay=replay.start,
    subgraphs=_subgraphs,
)
