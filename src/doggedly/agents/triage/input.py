"""What `triage` takes, and what is checked before a run exists."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from doggedly.agents.triage.desk import MAX_TICKET, read_desk
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.core.settings import Strict
from doggedly.core.validation import AbsolutePath

if TYPE_CHECKING:
    from doggedly.core.context import Context


class TriageInput(Strict):
    ticket: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TICKET)] = ""
    desk: AbsolutePath = Field("desk.toml", validate_default=True)
    route_only: bool = False
    batch: AbsolutePath | None = None
    column: str | None = None
    out: AbsolutePath | None = None
    jobs: int = Field(4, ge=1, le=64)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.ticket) == bool(self.batch):
            raise ValueError("Give either a ticket's text or a `batch` file")
        if self.column and not self.batch:
            raise ValueError("`column` is for a `batch` file")
        return self


async def prepare(given: Json, context: Context) -> Json:
    """The run keeps the desk and the rows as they are now. Mistakes in either are found here."""
    from doggedly.agents.triage import batch, results
    from doggedly.tools.kit import open_kit

    path = Path(given["desk"])
    desk = await asyncio.to_thread(read_desk, path)
    answering = {} if given["route_only"] else desk.routes
    for name, route in answering.items():
        try:
            await open_kit(context, route.kit(str(path.parent)))
        except DoggedlyError as error:
            raise DoggedlyError(f"{path}, in `routes.{name}`: {error}") from None
    if given["out"]:
        results.check_writable(Path(given["out"]), inputs=[given["desk"], given["batch"]])
    return {
        "ticket": given["ticket"],
        "desk": await context.services.records.put(desk.model_dump_json(exclude_unset=True)),
        "folder": str(path.parent),
        "route_only": given["route_only"],
        "first_run": context.run_id,
        "reply_file": given["out"],
        "batch": await batch.store(context, given) if given["batch"] else None,
    }
