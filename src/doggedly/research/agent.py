"""The `research` agent: how its report is rendered, and what a replay starts from."""

import json
from typing import Any

from doggedly.base.text import Json, map_text, without_controls
from doggedly.research.input import ResearchInput, prepare
from doggedly.runtime.agent import Agent, RecordedRun, ReplayStart, lazy_build, risks
from doggedly.runtime.run import Approval


async def start_replay(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request
    found = risks(request, docs="read", urls="fetch", search="search with", allow_hosts="reach the host")
    found += ["reach private addresses"] if request["allow_private"] else []
    return ReplayStart(request=request, graph_input={"request": request}, risks=found)


def _check_edit(state: Any, approval: Approval, value: Any) -> None:
    from doggedly.research.planning import edited

    if approval.kind == "plan":
        edited(value, state)


def _render(output: Json, suffix: str) -> str:
    from doggedly.research.render import page

    if suffix in (".html", ".htm"):
        return page(output)
    if suffix == ".json":
        return json.dumps(map_text(without_controls, output), indent=2, ensure_ascii=False) + "\n"
    return str(output["report"])


AGENT = Agent(
    name="research",
    description="A report with checked quotes, from your documents and the web.",
    build=lazy_build("doggedly.research.graph"),
    version=3,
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
    replay=start_replay,
)
