"""What a replay of `ask` starts from."""

from doggedly.agents.ask.input import graph_input
from doggedly.core.replay import TOOL_RISKS, RecordedRun, ReplayStart, risks


async def start(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request | {"folder": recorded.folder_for(recorded.request["folder"])}
    found = risks(request, **TOOL_RISKS, docs="read")
    return ReplayStart(request=request, graph_input=graph_input(request), risks=found)
