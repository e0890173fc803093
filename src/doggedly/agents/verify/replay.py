"""What a replay of `verify` starts from."""

from doggedly.core.replay import RecordedRun, ReplayStart


async def start(recorded: RecordedRun) -> ReplayStart:
    base, head = recorded.graph_input["base"], recorded.graph_input["commit"]
    repository = await recorded.repository_with(head, uncommitted=recorded.request["uncommitted"])
    await repository.resolve(base)
    request = recorded.request | {"repo": str(repository.path)}
    graph_input = {"request": request, "repo": request["repo"], "base": base, "commit": head, "notes": []}
    return ReplayStart(
        request=request, graph_input=graph_input, risks=recorded.sandbox_risks(), sandboxed=True
    )
