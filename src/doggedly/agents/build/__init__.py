"""The squad: a planner, a tester, a coder and a reviewer change a git repository."""

from typing import Any

from doggedly.agents.build.input import BuildInput, prepare
from doggedly.agents.build.receipt import present
from doggedly.core.agent import Agent


def _build() -> Any:
    from doggedly.agents.build.graph import build

    return build()


AGENT = Agent(
    name="build",
    description="Change a git repository, and prove it with tests.",
    build=_build,
    input=BuildInput,
    prepare=prepare,
    present=present,
    needs_model=True,
)
