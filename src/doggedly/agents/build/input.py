"""What `build` takes, and what is checked before a run exists."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from pydantic import Field

from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.core.run import Json, branch_of
from doggedly.core.settings import MAX_CANDIDATES, Strict
from doggedly.core.validation import Words
from doggedly.judge.options import Several, TestOptions

if TYPE_CHECKING:
    from doggedly.core.context import Context

VERSION = 2


class _Goal(Strict):
    """A base of its own, to come first: lists of runs show the first text of the input."""

    goal: Words


class BuildInput(TestOptions, _Goal):
    jobs: int | None = Field(None, ge=1, le=8)
    attempts: int | None = Field(None, ge=1, le=50)
    candidates: int = Field(1, ge=1, le=MAX_CANDIDATES)
    ask_after: int | None = Field(None, ge=1)
    plan: bool = True
    review: bool = True
    lint: bool = True
    approve_result: bool = False
    mcp: Several


async def prepare(request: Json, context: Context) -> Json:
    """Pins the commit now, so that a run that waits in a queue builds on what its user saw."""
    repository = await context.services.repository(request["repo"])
    if await repository.has_branch(branch := branch_of(context.run_id)):
        raise Conflict(f"The branch {branch} exists already. Choose another --id, or delete the branch.")
    if request["base"] and request["uncommitted"]:
        raise DoggedlyError("Uncommitted work lies on top of HEAD. Leave out either --base or --uncommitted.")
    if request["base"]:
        base = await repository.resolve(request["base"])
    else:
        base = await repository.base(uncommitted=request["uncommitted"])
    return {
        "request": request | {"goal": await repository.github_text(request["goal"]) or request["goal"]},
        "repo": str(repository.path),
        "base": base,
        "base_branch": request["base"] or await repository.current_branch(),
        "started": int(time.time()),
        "notes": await repository.warnings(base),
        "version": VERSION,
    }
