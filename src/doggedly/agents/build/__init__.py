"""The squad: a planner, a tester, a coder and a reviewer change a git repository."""

from typing import Any

from doggedly.agents.build import replay
from doggedly.agents.build.input import BuildInput, prepare
from doggedly.agents.build.receipt import present
from doggedly.core.agent import Agent


def _build() -> Any:
    from doggedly.agents.build.graph import build

    return build()


def _subgraphs() -> dict[str, Any]:
    from doggedly.loops.fix.graph import build

    return {"work": build()}


AGENT = Agent(
    name="build",
    description="Change a git repository, and prove it with tests.",
    build=_build,
    input=BuildInput,
    prepare=prepare,
    present=present,
    needs_model=True,
    configurable=("test", "check", "attempts", "jobs", "ask_after", "setup", "readable", "variables"),
    uses_repository=True,
    delivers="branch",
    subgraphs=_subgraphs,
    open_inputs=(
        *("goal", "repo", "test", "check", "must_pass", "jobs", "attempts", "plan", "review"),
        *("uncommitted", "require_proof", "ask_after", "approve_result"),
    ),
    replay=replay.start,
)
