"""What a replay of `triage` starts from."""

import uuid
from pathlib import Path

from doggedly.agents.triage.desk import Desk
from doggedly.core.replay import TOOL_RISKS, RecordedRun, ReplayStart, risks
from doggedly.core.text import digest


async def start(recorded: RecordedRun) -> ReplayStart:
    request, text = recorded.request, recorded.records[recorded.graph_input["desk"]]
    routes = {} if request["route_only"] else Desk.model_validate_json(text).routes
    found = [risk for route in routes.values() for risk in risks(route.model_dump(), **TOOL_RISKS)]
    if batch := recorded.graph_input["batch"]:
        recorded.out.mkdir(parents=True, exist_ok=True)
        kind = next((end for end in (".jsonl", ".tsv") if batch["out"].endswith(end)), ".csv")
        batch = batch | {
            "id": uuid.uuid4().hex,
            "out": str(recorded.out / f"triaged{kind}"),
            "jobs": request["jobs"],
            "chunks": [digest(recorded.records[key]) for key in batch["chunks"]],
        }
    graph_input = {
        "ticket": request["ticket"],
        "desk": digest(text),
        "folder": recorded.folder_for(str(Path(request["desk"]).parent)),
        "route_only": request["route_only"],
        "first_run": recorded.run_id,
        "reply_file": None,
        "batch": batch,
    }
    return ReplayStart(request=request, graph_input=graph_input, risks=list(dict.fromkeys(found)))
