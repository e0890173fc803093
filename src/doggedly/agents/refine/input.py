"""What `refine` takes, and what is checked before a run exists."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, StringConstraints

from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.core.settings import Strict
from doggedly.core.validation import AbsolutePath

if TYPE_CHECKING:
    from doggedly.core.context import Context

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200_000)]


class RefineInput(Strict):
    brief: Text
    criteria: Text = "It does what the brief asks, accurately and clearly."
    rounds: int = Field(3, ge=1, le=50)
    check: Text | None = None
    folder: AbsolutePath = Field(".", validate_default=True)


async def prepare(given: Json, context: Context) -> Json:
    """A check that could never run is found before a draft is paid for."""
    if given["check"]:
        if not os.path.isdir(given["folder"]):
            raise DoggedlyError(f"There is no folder {given['folder']} to run the check in. Check `folder`.")
        await context.services.sandbox.probe()
    return {key: value for key, value in given.items() if key != "rounds"} | {"allowance": given["rounds"]}
