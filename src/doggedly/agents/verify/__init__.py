"""The judge by itself, for anybody's change. It needs no model."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, Any

from pydantic import Field

from doggedly.agents.verify.receipt import present
from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Strict
from doggedly.base.text import Json
from doggedly.judge.options import CONFIGURABLE, TestOptions
from doggedly.runtime.agent import Agent, RecordedRun, ReplayStart

if TYPE_CHECKING:
    from doggedly.git.repository import Repository
    from doggedly.runtime.context import Context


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


async def start(recorded: RecordedRun) -> ReplayStart:
    base, head = recorded.graph_input["base"], recorded.graph_input["commit"]
    repository = await recorded.repository_with(head, uncommitted=recorded.request["uncommitted"])
    await repository.resolve(base)
    request = recorded.request | {"repo": str(repository.path)}
    graph_input = {"request": request, "repo": request["repo"], "base": base, "commit": head, "notes": []}
    return ReplayStart(
        request=request, graph_input=graph_input, risks=recorded.sandbox_risks(), sandboxed=True
    )


def _build() -> Any:
    from doggedly.agents.verify.graph import build

    return build()


AGENT = Agent(
    name="verify",
    description="Judge anybody's change by its tests, with no model.",
    build=_build,
    input=VerifyInput,
    prepare=prepare,
    reads_files=True,
    present=present,
    configurable=CONFIGURABLE,
    calls_models=False,
    uses_repository=True,
    delivers="diff",
    open_inputs=("rev", "repo", "base", "test", "check", "must_pass", "uncommitted", "require_proof"),
    replay=start,
)
