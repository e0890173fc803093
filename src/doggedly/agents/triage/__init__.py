"""Route a support ticket and answer it, all from a desk file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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


AGENT = Agent(
    name="triage",
    description="Route a support ticket, or a file of them, and answer it with the route's tools.",
    build=_build,
    input=TriageInput,
    prepare=prepare,
    reply=lambda text: {"ticket": text},
    present=_present,
    needs_model=True,
)
