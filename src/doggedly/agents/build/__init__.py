"""The squad: a planner, a tester, a coder and a reviewer change a git repository."""

from typing import Any

from doggedly.agents.build import replay
from doggedly.agents.build.input import VERSION, BuildInput, prepare
from doggedly.agents.build.receipt import present
from doggedly.core.agent import Agent
from doggedly.core.run import Approval, Json
from doggedly.core.validation import parse
from doggedly.judge.options import CONFIGURABLE


def _build() -> Any:
    from doggedly.agents.build.graph import build

    return build()


def _subgraphs() -> dict[str, Any]:
    from doggedly.loops.fix.graph import build

    return {"work": build()}


def _check_edit(_state: Json, approval: Approval, value: Any) -> None:
    from doggedly.agents.build.plan import Plan

    if approval.kind in ("plan", "edit"):
        parse(Plan, value, "The plan")


AGENT = Agent(
    name="build",
    description="Change a git repository, and prove it with tests.",
    build=_build,
    input=BuildInput,
    prepare=prepare,
    reads_files=True,
    present=present,
    needs_model=True,
    version=VERSION,
    resumes=(1,),
    reply=lambda text: {"follow_up": text},
    steerable=True,
    check_edit=_check_edit,
    configurable=(*CONFIGURABLE, "attempts", "candidates", "jobs", "ask_after"),
    uses_repository=True,
    delivers="branch",
    subgraphs=_subgraphs,
    open_inputs=(
        *("goal", "repo", "test", "check", "must_pass", "jobs", "attempts", "plan", "review"),
        *("uncommitted", "require_proof", "ask_after", "approve_result", "base", "lint", "candidates"),
    ),
    replay=replay.start,
)
