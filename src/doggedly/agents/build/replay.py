"""What a replay of `build` starts from."""

from doggedly.core.errors import Conflict
from doggedly.core.replay import TOOL_RISKS, RecordedRun, ReplayStart, risks
from doggedly.core.run import branch_of


async def start(recorded: RecordedRun) -> ReplayStart:
    base, branch = recorded.graph_input["base"], branch_of(recorded.run_id)
    repository = await recorded.repository_with(base, uncommitted=recorded.request["uncommitted"])
    if await repository.has_branch(branch):
        raise Conflict(f"The branch {branch} exists already. Choose another --id.")
    request = recorded.request | {"repo": str(repository.path)}
    started = max(0, min(int(recorded.graph_input["started"]), 2**32))
    return ReplayStart(
        request=request,
        graph_input={
            "request": request,
            "repo": request["repo"],
            "notes": [],
            "base": base,
            "started": started,
        },
        risks=[*recorded.sandbox_risks(), *risks(request, **TOOL_RISKS)],
        sandboxed=True,
    )
