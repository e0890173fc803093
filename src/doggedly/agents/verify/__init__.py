"""The judge by itself, for anybody's change. It needs no model."""

from typing import Any

from doggedly.agents.verify import replay
from doggedly.agents.verify.input import VerifyInput, prepare
from doggedly.agents.verify.receipt import present
from doggedly.core.agent import Agent
from doggedly.judge.options import CONFIGURABLE


def _build() -> Any:
    from doggedly.agents.verify.graph import build

    return build()


AGENT = Agent(
    name="verify",
    description="Judge anybody's change by its tests, with no model.",
    build=_build,
    input=VerifyInput,
    prepare=prepare,
    reads_files=True,
    present=present,
    configurable=CONFIGURABLE,
    calls_models=False,
    uses_repository=True,
    delivers="diff",
    open_inputs=("rev", "repo", "base", "test", "check", "must_pass", "uncommitted", "require_proof"),
    replay=replay.start,
)
