"""What a replay of `research` starts from."""

from doggedly.agents.research.turns import VERSION, is_current
from doggedly.core.replay import RecordedRun, ReplayStart, risks


async def start(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request
    found = risks(request, docs="read", urls="fetch", search="search with", allow_hosts="reach the host")
    found += ["reach private addresses"] if request["allow_private"] else []
    version = {"version": VERSION} if is_current(recorded.graph_input["request"]) else {}
    return ReplayStart(request=request, graph_input={"request": request | version}, risks=found)
