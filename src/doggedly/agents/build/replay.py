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
    goal = str(recorded.graph_input["request"]["goal"])  # an issue's text, where the input has its address
    started = max(0, min(int(recorded.graph_input["started"]), 2**32))
    return ReplayStart(
        request=request,
        graph_input={
            "request": request | {"goal": goal},
            "repo": request["repo"],
            "notes": [],
            "base": base,
            "started": started,
            "replay": True,
            "version": recorded.agent_version,
            "skip_to_coder": _tests_from_goal(recorded),
        },
        risks=[*recorded.sandbox_risks(), *risks(request, **TOOL_RISKS)],
        sandboxed=True,
    )


def _tests_from_goal(recorded: RecordedRun) -> list[str]:
    """For a weak model, 0.1.0 found failing tests in the goal's words, and then called only the coder."""
    if recorded.agent_version > 1 or recorded.request["must_pass"] or recorded.roles & {"planner", "tester"}:
        return []
    return [str(test) for task in recorded.output.get("tasks", ()) for test in task["red_to_green"]]
