"""What a replay of `refine` starts from."""

from doggedly.core.replay import RecordedRun, ReplayStart


async def start(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request | {"folder": recorded.folder_for(recorded.request["folder"])}
    graph_input = {key: request[key] for key in request if key != "rounds"} | {"allowance": request["rounds"]}
    risks = [f"show its check the folder {request['folder']}"] if request["check"] else []
    return ReplayStart(
        request=request, graph_input=graph_input, risks=risks, sandboxed=bool(request["check"])
    )
