"""Plan, write, test and fix new code, with no repository."""

from typing import Any

from doggedly.agents.solve import replay
from doggedly.agents.solve.input import VERSION, SolveInput, prepare
from doggedly.agents.solve.receipt import present
from doggedly.core.agent import Agent


def _build() -> Any:
    from doggedly.agents.solve.graph import build

    return build()


def _subgraphs() -> dict[str, Any]:
    from doggedly.loops.fix.graph import build

    return {"fix": build()}


AGENT = Agent(
    name="solve",
    description="Plan, write, test and fix new code.",
    build=_build,
    input=SolveInput,
    prepare=prepare,
    reads_files=True,
    present=present,
    needs_model=True,
    version=VERSION,
    resumes=(1,),
    reply=lambda text: {"follow_up": text},
    steerable=True,
    configurable=("check", "attempts", "candidates", "ask_after"),
    delivers="diff",
    subgraphs=_subgraphs,
    open_inputs=("task", "check", "attempts", "candidates", "ask_after"),
    replay=replay.start,
)
