"""The judge by itself, for anybody's change. It needs no model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from doggedly.agents.verify.receipt import present
from doggedly.base.text import Json
from doggedly.judge.options import CONFIGURABLE, VerifyInput
from doggedly.runtime.agent import Agent, RecordedRun, ReplayStart

if TYPE_CHECKING:
    from doggedly.runtime.context import Context


async def prepare(request: Json, context: Context) -> Json:
    from doggedly.judge.verify import find_commits

    repository = await context.services.repository(request["repo"])
    base, head = await find_commits(repository, request)
    notes = await repository.warnings(head)
    return {"request": request, "repo": str(repository.path), "base": base, "commit": head, "notes": notes}


async def start(recorded: RecordedRun) -> ReplayStart:
    base, head = recorded.graph_input["base"], recorded.graph_input["commit"]
    repository = await recorded.repository_with(head, uncommitted=recorded.request["uncommitted"])
    await repository.resolve(base)
    request = recorded.request | {"repo": str(repository.path)}
    graph_input = {"request": request, "repo": request["repo"], "base": base, "commit": head, "notes": []}
    return ReplayStart(
        request=request, graph_input=graph_input, risks=recorded.sandbox_risks(), sandboxed=True
    )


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
    replay=start,
)
