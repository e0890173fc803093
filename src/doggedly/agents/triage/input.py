"""What `triage` takes, and what is checked before a run exists."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from doggedly.agents.triage.desk import MAX_FIELD, MAX_TICKET, Desk, label, read_desk
from doggedly.agents.triage.markup import words
from doggedly.agents.triage.state import Setup
from doggedly.core.errors import DoggedlyError
from doggedly.core.ports.sources import NoEmbeddings
from doggedly.core.run import Json
from doggedly.core.settings import Strict
from doggedly.core.validation import AbsolutePath, unknown

if TYPE_CHECKING:
    from doggedly.core.context import Context

Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_FIELD)]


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
    """Measuring a desk must not act on old tickets, so it answers them only as drafts."""
    return bool(given["route_only"] or (given["score"] and not given["draft"]))


async def prepare(given: Json, context: Context) -> Json:
    """The run keeps the desk and the rows as they are now. Mistakes in either are found here."""
    from doggedly.agents.triage import batch, results

    path = Path(given["desk"])
    desk = await asyncio.to_thread(read_desk, path)
    notes = [] if only_routes(given) else await _check_routes(context, desk, path)
    if given["out"]:
        results.check_writable(Path(given["out"]), inputs=[given["desk"], given["batch"]])
    stored, read = await batch.store(context, given, desk) if given["batch"] else (None, [])
    setup = Setup(
        desk=await context.services.records.put(desk.model_dump_json(exclude_unset=True)),
        folder=str(path.parent),
        route_only=only_routes(given),
        draft=given["draft"],
        guarded=True,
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
    """The embedding model is loaded only for a desk whose ranking decides something."""
    from doggedly.agents.triage.routing import relies_on_ranking

    if desk.rank_by == "words" or not relies_on_ranking(desk, setup):
        return False
    try:
        await context.services.sources.embed([""])
    except NoEmbeddings as error:
        notes += [] if error.chosen else [f"Routes were ranked by words alone, not by meaning. {error}"]
        return False
    return True
