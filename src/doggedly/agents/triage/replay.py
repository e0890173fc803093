"""What a replay of `triage` starts from."""

import uuid
from pathlib import Path

from doggedly.agents.triage.desk import Desk
from doggedly.agents.triage.input import only_routes
from doggedly.core.home import private_folder
from doggedly.core.replay import TOOL_RISKS, RecordedRun, ReplayStart, risks
from doggedly.core.text import digest


async def start(recorded: RecordedRun) -> ReplayStart:
    request, text = recorded.request, recorded.records[recorded.graph_input["desk"]]
    desk, folder = Desk.model_validate_json(text), recorded.folder_for(str(Path(request["desk"]).parent))
    routes = {} if only_routes(request) else desk.routes
    found = [risk for route in routes.values() for risk in risks(route.model_dump(), **TOOL_RISKS)]
    found += [risk for name in routes for risk in risks({"docs": desk.documents(name, folder)}, docs="read")]
    if batch := recorded.graph_input["batch"]:
        private_folder(recorded.out)
        kind = next((end for end in (".jsonl", ".tsv") if batch["out"].endswith(end)), ".csv")
        batch = batch | {
            "id": uuid.uuid4().hex,
            "out": str(recorded.out / f"triaged{kind}"),
            "learn": None,
            "jobs": request["jobs"],
            "chunks": [digest(recorded.records[key]) for key in batch["chunks"]],
        }
    graph_input = {
        "ticket": str(recorded.graph_input["ticket"]),
        **{key: request[key] for key in ("subject", "fields", "draft")},
        **{key: bool(recorded.graph_input.get(key)) for key in ("guarded", "by_meaning", "no_router")},
        "desk": digest(text),
        "folder": folder,
        "route_only": only_routes(request),
        "first_run": recorded.run_id,
        "reply_file": None,
        "batch": batch,
    }
    return ReplayStart(request=request, graph_input=graph_input, risks=list(dict.fromkeys(found)))
