"""Research: a report in which every claim has a quote that code has found in its source."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from doggedly.agents.research import replay
from doggedly.agents.research.input import ResearchInput, prepare
from doggedly.agents.research.turns import VERSION
from doggedly.core.agent import Agent
from doggedly.core.run import Approval, Json
from doggedly.core.text import map_text, without_controls

if TYPE_CHECKING:
    from langgraph.graph import StateGraph


def _build() -> StateGraph[Any, Any, Any, Any]:
    from doggedly.agents.research.graph import build

    return build()


def _check_edit(state: Any, approval: Approval, value: Any) -> None:
    from doggedly.agents.research.nodes import edited

    if approval.kind == "plan":
        edited(value, state)


def _render(output: Json, suffix: str) -> str:
    from doggedly.agents.research.render import page

    if suffix in (".html", ".htm"):
        return page(output)
    if suffix == ".json":
        return json.dumps(map_text(without_controls, output), indent=2, ensure_ascii=False) + "\n"
    return str(output["report"])


AGENT = Agent(
    name="research",
    description="A report with checked quotes, from your documents and the web.",
    build=_build,
    version=VERSION,
    resumes=(1,),
    input=ResearchInput,
    prepare=prepare,
    reads_files=True,
    reply=lambda text: {"follow_up": text},
    present=lambda output: str(output.get("report") or ""),
    needs_model=True,
    check_edit=_check_edit,
    render=_render,
    open_inputs=(
        *("question", "docs", "urls", "search", "max_steps", "rounds", "passages", "jobs", "planner"),
        *("approve_plan", "on_error", "step_retries", "step_timeout"),
    ),
    replay=replay.start,
)
