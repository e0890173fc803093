"""The `triage` agent: its input, its receipt, what staff can do, and what a replay starts from."""

from __future__ import annotations

import asyncio
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from doggedly.base.errors import DoggedlyError
from doggedly.base.home import private_folder
from doggedly.base.settings import Strict
from doggedly.base.text import Json, digest, plural
from doggedly.base.validation import AbsolutePath, unknown
from doggedly.desk import scoring
from doggedly.desk.desk import MAX_FIELD, MAX_TICKET, PERSON, Desk, add_corrections, label, read_desk
from doggedly.desk.markup import words
from doggedly.desk.state import Setup
from doggedly.documents.document import NoEmbeddings
from doggedly.runtime.agent import TOOL_RISKS, Agent, Helpdesk, RecordedRun, ReplayStart, lazy_build, risks

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

    from doggedly.runtime.context import Context

Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_FIELD)]

_DRAFT = "This is a draft: no tool with an effect was run."


class TriageInput(Strict):
    ticket: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TICKET)] = ""
    subject: Line = ""
    fields: dict[Line, Line] = Field({}, max_length=100)
    desk: AbsolutePath = Field("desk.toml", validate_default=True)
    route_only: bool = False
    draft: bool = False
    batch: AbsolutePath | None = None
    column: str | None = None
    sheet: str | None = None
    score: str | None = None
    learn: bool = False
    out: AbsolutePath | None = None
    jobs: int = Field(4, ge=1, le=64)

    @field_validator("fields", mode="before")
    @classmethod
    def _as_labels(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        found = {label(name): str(value) if type(value) is int else value for name, value in given.items()}
        if len(found) < len(given) or found.keys() & {"", "subject"}:
            raise ValueError("each needs a name of its own, other than `subject`")
        return found

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.ticket or self.subject) == bool(self.batch):
            raise ValueError("Give either a ticket's text or subject, or a `batch` file")
        if self.fields and self.batch:
            raise ValueError("A batch takes its fields from its columns. Name those in the desk's `fields`")
        for name in ("column", "sheet", "score"):
            if getattr(self, name) and not self.batch:
                raise ValueError(f"`{name}` is for a `batch` file")
        if self.learn and not self.score:
            raise ValueError("`learn` needs `score`, the column of known routes")
        return self


def only_routes(given: Json) -> bool:
    """Tell whether the run only routes. Scoring must not act on old tickets, so it answers only as drafts."""
    return bool(given["route_only"] or (given["score"] and not given["draft"]))


async def prepare(given: Json, context: Context) -> Json:
    """Check the desk and the rows, and store them as they are now."""
    from doggedly.desk import batch, tables

    path = Path(given["desk"])
    desk = await asyncio.to_thread(read_desk, path)
    notes = [] if only_routes(given) else await _check_routes(context, desk, path)
    if given["out"]:
        tables.check_writable(Path(given["out"]), inputs=[given["desk"], given["batch"]])
    stored, read = await batch.store(context, given, desk) if given["batch"] else (None, [])
    setup = Setup(
        desk=await context.services.records.put(desk.model_dump_json(exclude_unset=True)),
        folder=str(path.parent),
        route_only=only_routes(given),
        draft=given["draft"],
        by_meaning=False,
        no_router=context.settings.model_for("router") is None,
    )
    if setup["no_router"] and desk.ask_router != "never":
        notes.append("No model was found, so the ranking alone chose each route. --model gives it a router.")
    setup["by_meaning"] = await _ranks_by_meaning(context, desk, setup, notes)
    return {
        "ticket": words(given["ticket"]) or given["ticket"],
        "subject": given["subject"],
        "fields": given["fields"],
        **setup,
        "first_run": context.run_id,
        "reply_file": given["out"],
        "batch": stored,
        "notes": [*read, *notes],
    }


async def _check_routes(context: Context, desk: Desk, path: Path) -> list[str]:
    """Opens every route's tools and documents. Returns notes on the documents."""
    from doggedly.tools.assistant import index_documents
    from doggedly.tools.kit import open_kit

    notes: list[str] = []
    arguments: set[str] = set()
    for name, route in desk.routes.items():
        docs = desk.documents(name, str(path.parent))
        try:
            for tool in (await open_kit(context, route.kit(str(path.parent)))).tools:
                arguments |= set(tool.parameters.get("properties", ()))
            notes += await index_documents(context, docs) if docs else []
        except DoggedlyError as error:
            raise DoggedlyError(f"{path}, in `routes.{name}`: {error}") from None
    # A misspelt name would leave the real argument to the model.
    for name in desk.trusted.keys() - arguments:
        raise DoggedlyError(
            f"{path}, in `trusted`: {unknown('argument', name, sorted(arguments) or ['none'])}"
        )
    return list(dict.fromkeys(notes))


async def _ranks_by_meaning(context: Context, desk: Desk, setup: Setup, notes: list[str]) -> bool:
    """Tell whether to rank by embeddings, whose model is loaded only if the ranking decides something."""
    from doggedly.desk.routing import relies_on_ranking

    if desk.rank_by == "words" or not relies_on_ranking(desk, setup):
        return False
    try:
        await context.services.sources.embed([""])
    except NoEmbeddings as error:
        notes += [] if error.chosen else [f"Routes were ranked by words alone, not by meaning. {error}"]
        return False
    return True


async def start_replay(recorded: RecordedRun) -> ReplayStart:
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
        **{key: bool(recorded.graph_input[key]) for key in ("by_meaning", "no_router")},
        "desk": digest(text),
        "folder": folder,
        "route_only": only_routes(request),
        "first_run": recorded.run_id,
        "reply_file": None,
        "batch": batch,
    }
    return ReplayStart(request=request, graph_input=graph_input, risks=list(dict.fromkeys(found)))


# What staff give a desk: answers, and corrected routes.


def staff_answer(text: str, row: int | None) -> Json:
    return {"staff": text, "row": row}


def routes(given: Json) -> list[str]:
    return list(dict.fromkeys([*read_desk(Path(given["desk"])).routes, PERSON]))


def learn(given: Json, route: str) -> str:
    if given["batch"]:
        raise DoggedlyError(
            "A batch has many tickets. Put their right routes in a column, and give --score COLUMN --learn."
        )
    desk = Path(given["desk"])
    if not (name := read_desk(desk).route_called(route)):
        raise DoggedlyError(unknown("route", route, routes(given)))
    file = add_corrections(desk, [(f"{given['subject']} {words(given['ticket'])}", name)])
    return f"The ticket is now an example of `{name}`, in {file}."


# The receipt.


def present(output: Json) -> str:
    parts = _batch(output) if "routes" in output else _ticket(output)
    notes = "\n".join(f"Note: {note}" for note in output.get("notes", ()))
    return "\n\n".join(filter(None, [*parts, notes]))


def _ticket(output: Json) -> list[str]:
    by_staff = ", answered by staff" if output.get("answered_by") == "staff" else ""
    priority = f", for staff with {output['priority']} priority" if output.get("priority") else ""
    parts = [f"Route: {output.get('route')}{priority}{by_staff}", output.get("reply", "")]
    parts.append(f"Summary: {output['summary']}" if output.get("summary") else "")
    parts.append("\n".join(f'Quoted from {q["source"]}: "{q["quote"]}"' for q in output.get("quotes", ())))
    if "would_run" in output:
        parts.append("\n".join([_DRAFT, *(f"It would have run {call}" for call in output["would_run"])]))
    return parts


def _batch(output: Json) -> list[str]:
    lines = [f"{count:>7,}  {route}" for route, count in output["routes"].items()]
    errors = output["errors"]
    bad = f" {plural(errors, 'row')} went wrong: see the `error` column." if errors else ""
    lines.append(f"{plural(output['rows'], 'row')} written to {output['out']}.{bad}")
    if "would_run" in output:
        lines.append(_DRAFT)
    elif output["handed_over"]:
        lines.append(f"Handed over to staff: {plural(output['handed_over'], 'row')}.")
    return ["\n".join(lines), "\n".join(scoring.present(output["score"]) if "score" in output else [])]


def _check_desk(inputs: Json) -> None:
    from doggedly.tools.functions import check_tools

    desk = Path(inputs["desk"])
    for route in read_desk(desk).routes.values():
        # The names of an MCP server's tools are known only once it has started.
        check_tools(route.tools, () if route.mcp else route.approve, desk.parent)


def _subgraphs() -> dict[str, StateGraph[Any, Any, Any, Any]]:
    from doggedly.tools.answer import build

    return {"answer": build()}


AGENT = Agent(
    name="triage",
    description="Route a support ticket, or a file of them, and answer it with the route's tools.",
    build=lazy_build("doggedly.desk.graph"),
    version=3,
    input=TriageInput,
    prepare=prepare,
    reply=lambda text: {"ticket": text},
    present=present,
    needs_model=lambda given: not only_routes(given),
    message="reply",
    helpdesk=Helpdesk(answer=staff_answer, routes=routes, learn=learn),
    open_inputs=("ticket", "subject", "fields", "route_only", "draft"),
    operator_inputs=("desk",),
    check_operator_inputs=_check_desk,
    replay=start_replay,
    subgraphs=_subgraphs,
)
