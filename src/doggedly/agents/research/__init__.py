"""Research: a report in which every claim has a quote that code has found in its source."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from doggedly.agents.research.request import Request
from doggedly.core.agent import Agent

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

    from doggedly.core.context import Context
    from doggedly.core.run import Json


def _build() -> StateGraph[Any, Any, Any, Any]:
    from doggedly.agents.research.graph import build

    return build()


async def _prepare(request: Json, context: Context) -> Json:
    fetches = bool(request["urls"] or request["allow_hosts"])
    context.services.sources.check(service=request["search"], fetches=fetches)
    return {"request": request}


AGENT = Agent(
    name="research",
    description="A report with checked quotes, from your documents and the web.",
    build=_build,
    input=Request,
    prepare=_prepare,
    present=lambda output: str(output.get("report") or ""),
    needs_model=True,
)
