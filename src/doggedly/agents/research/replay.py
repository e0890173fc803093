"""What a replay of `research` starts from."""

from doggedly.core.replay import RecordedRun, ReplayStart, risks


async def start(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request
    found = risks(request, docs="read", urls="fetch", search="search with", allow_hosts="reach the host")
    found += ["reach private addresses"] if request["allow_private"] else []
    return ReplayStart(request=request, graph_input={"request": request}, risks=found)
