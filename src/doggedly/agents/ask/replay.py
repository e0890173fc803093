"""What a replay of `ask` starts from."""

from doggedly.core.replay import TOOL_RISKS, RecordedRun, ReplayStart, risks


async def start(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request | {"folder": recorded.folder_for(recorded.request["folder"])}
    kit = {key: request[key] for key in ("approve", "mcp", "read_only", "tools", "folder")}
    graph_input = {"kit": kit} | {key: request[key] for key in ("question", "instructions", "max_steps")}
    return ReplayStart(request=request, graph_input=graph_input, risks=risks(kit, **TOOL_RISKS))
