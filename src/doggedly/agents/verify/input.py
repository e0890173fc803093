"""What `verify` takes, and which two commits that comes to."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from pydantic import Field

from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.core.settings import Strict
from doggedly.judge.options import TestOptions

if TYPE_CHECKING:
    from doggedly.core.context import Context
    from doggedly.core.ports.workspace import Repository


class EmptyChange(DoggedlyError):
    """The two commits hold the same files."""


class _Revision(Strict):
    rev: str = Field("HEAD", min_length=1, max_length=1000)


class VerifyInput(TestOptions, _Revision):
    pass


async def prepare(request: Json, context: Context) -> Json:
    repository = await context.services.repository(request["repo"])
    if request["uncommitted"] and request["rev"] != "HEAD":
        raise DoggedlyError("--uncommitted judges your working tree. Leave out either it or the revision.")
    revision = await repository.resolve(request["rev"])
    head = await repository.base(uncommitted=True) if request["uncommitted"] else revision
    against, base = await _base(repository, request, revision)
    notes = await repository.warnings(head)
    if await repository.tree_id(base) == await repository.tree_id(head):
        raise EmptyChange(await _nothing_to_judge(repository, request, against))
    return {"request": request, "repo": str(repository.path), "base": base, "commit": head, "notes": notes}


async def _base(repository: Repository, request: Json, revision: str) -> tuple[str, str]:
    """Where the two parted, so that what the other branch has gained since is no part of the change."""
    against = request["base"] or await repository.default_branch()
    if against is None and request["uncommitted"]:
        return "HEAD", revision
    if against is None:
        raise DoggedlyError(
            "This repository has no default branch to compare with. Name one with --base REV."
        )
    other = await repository.resolve(against)
    base = await repository.merge_base(other, revision)
    if base is None:
        raise DoggedlyError(
            f"`{request['rev']}` and `{against}` have no common ancestor here. In a shallow clone, run "
            "`git fetch --unshallow`. Otherwise name an ancestor with --base REV."
        )
    return against, base


async def _nothing_to_judge(repository: Repository, request: Json, against: str) -> str:
    subject = "your working tree" if request["uncommitted"] else f"`{request['rev']}`"
    empty = f"There is no change to judge: {subject} adds nothing to `{against}`."
    if request["uncommitted"]:
        return empty
    if request["rev"] == "HEAD" and await repository.base(uncommitted=True) != await repository.base():
        return f"{empty} For your uncommitted work, add --uncommitted."
    return f"{empty} For that commit alone, add --base {shlex.quote(request['rev'] + '~1')}."
