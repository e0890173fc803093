"""What `build` takes, and what is checked before a run exists."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from doggedly.core.errors import Conflict
from doggedly.core.run import Json, branch_of
from doggedly.core.settings import Strict
from doggedly.core.validation import AbsolutePath, OneOrMore, Words

if TYPE_CHECKING:
    from doggedly.core.context import Context

Several = Annotated[list[str], OneOrMore, Field(default_factory=list, max_length=200)]


class BuildInput(Strict):
    goal: Words
    repo: AbsolutePath = Field(".", validate_default=True)
    test: str | None = None
    check: Several
    must_pass: Several
    jobs: int | None = Field(None, ge=1, le=8)
    attempts: int | None = Field(None, ge=1, le=50)
    ask_after: int | None = Field(None, ge=1)
    plan: bool = True
    review: bool = True
    uncommitted: bool = False
    require_proof: bool = False
    approve_result: bool = False
    setup: str | None = None
    readable: Annotated[list[AbsolutePath], OneOrMore, Field(default_factory=list, max_length=200)]
    variables: Several
    mcp: Several


async def prepare(request: Json, context: Context) -> Json:
    """Pins the commit now, so that a run that waits in a queue builds on what its user saw."""
    repository = await context.services.repository(request["repo"])
    if await repository.has_branch(branch := branch_of(context.run_id)):
        raise Conflict(f"The branch {branch} exists already. Choose another --id, or delete the branch.")
    base = await repository.base(uncommitted=request["uncommitted"])
    return {
        "request": request,
        "repo": str(repository.path),
        "base": base,
        "started": int(time.time()),
        "notes": await repository.warnings(base),
    }
