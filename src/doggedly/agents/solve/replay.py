"""What a replay of `solve` starts from."""

from doggedly.core.replay import RecordedRun, ReplayStart


async def start(recorded: RecordedRun) -> ReplayStart:
    request, tests = recorded.request, recorded.graph_input["given_tests"]
    graph_input = {"request": request, "given_tests": tests and str(tests), "first_run": recorded.run_id}
    graph_input["version"] = recorded.agent_version
    return ReplayStart(request=request, graph_input=graph_input, sandboxed=True)
