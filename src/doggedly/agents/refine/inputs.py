"""What a caller gives to `refine`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field, StringConstraints

from doggedly.core.run import Json
from doggedly.core.settings import Strict

if TYPE_CHECKING:
    from doggedly.core.context import Context

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200_000)]


class Brief(Strict):
    brief: Text
    criteria: Text = "It does what the brief asks, accurately and clearly."
    rounds: int = Field(3, ge=1, le=50)
    check: Text | None = None
    folder: Annotated[str, AfterValidator(os.path.abspath)] = Field(".", validate_default=True)


async def prepare(given: Json, context: Context) -> Json:
    """A check that could never run is found before a draft is paid for."""
    if given["check"]:
        await context.services.sandbox.probe()
    return {key: value for key, value in given.items() if key != "rounds"} | {"allowance": given["rounds"]}
