"""Route a support ticket and answer it, all from a desk file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from doggedly.agents.triage import replay
from doggedly.agents.triage.desk import read_desk
from doggedly.agents.triage.input import TriageInput, prepare
from doggedly.core.agent import Agent
from doggedly.core.run import Json
from doggedly.core.text import plural

if TYPE_CHECKING:
    from langgraph.graph import StateGraph


def _build() -> StateGraph[Any, Any, Any, Any]:
    from doggedly.agents.triage.graph import build

    return build()


def _present(output: Json) -> str:
    if "routes" in output:
        lines = [f"{count:>7,}  {route}" for route, count in output["routes"].items()]
        errors = output["errors"]
        bad = f" {plural(errors, 'row')} went wrong: see the `error` column." if errors else ""
        return "\n".join([*lines, f"{plural(output['rows'], 'row')} written to {output['out']}.{bad}"])
    parts = [f"Route: {output.get('route')}", output.get("reply")]
    return "\n\n".join(filter(None, [*parts, output.get("summary") and f"Summary: {output['summary']}"]))


def _check_desk(inputs: Json) -> None:
    from doggedly.tools.functions import check_tools

    desk = Path(inputs["desk"])
    for route in read_desk(desk).routes.values():
        # The names of an MCP server's tools are known only once it has started.
        check_tools(route.tools, () if route.mcp else route.approve, desk.parent)


AGENT = Agent(
    name="triage",
    description="Route a support ticket, or a file of them, and answer it with the route's tools.",
    build=_build,
    input=TriageInput,
    prepare=prepare,
    reply=lambda text: {"ticket": text},
    present=_present,
    needs_model=True,
    open_inputs=("ticket", "route_only"),
    operator_inputs=("desk",),
    check_operator_inputs=_check_desk,
    replay=replay.start,
)
