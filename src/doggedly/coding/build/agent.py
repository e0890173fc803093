"""The `build` agent: its input, what is checked before a run exists, and what a replay starts from."""

from __future__ import annotations

import time
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.base.settings import MAX_CANDIDATES, Strict
from doggedly.base.text import Json
from doggedly.base.validation import Words, parse
from doggedly.coding.build.receipt import present
from doggedly.judge.options import CONFIGURABLE, Several, TestOptions
from doggedly.runtime.agent import TOOL_RISKS, Agent, RecordedRun, ReplayStart, lazy_build, risks
from doggedly.runtime.run import Approval, branch_of

if TYPE_CHECKING:
    from doggedly.runtime.context import Context


class _Goal(Strict):
    """A base class that puts `goal` first in the input, since lists of runs show the input's first text."""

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
    """Check the input and pin the base commit, so that a queued run builds on what its user saw."""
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
    }


async def start_replay(recorded: RecordedRun) -> ReplayStart:
    base, branch = recorded.graph_input["base"], branch_of(recorded.run_id)
    repository = await recorded.repository_with(base, uncommitted=recorded.request["uncommitted"])
    if await repository.has_branch(branch):
        raise Conflict(f"The branch {branch} exists already. Choose another --id.")
    request = recorded.request | {"repo": str(repository.path)}
    goal = str(recorded.graph_input["request"]["goal"])  # an issue's text, where the input has its address
    started = max(0, min(int(recorded.graph_input["started"]), 2**32))
    return ReplayStart(
        request=request,
        graph_input={
            "request": request | {"goal": goal},
            "repo": request["repo"],
            "notes": [],
            "base": base,
            "base_branch": None,
            "started": started,
            "replay": True,
        },
        risks=[*recorded.sandbox_risks(), *risks(request, **TOOL_RISKS)],
        sandboxed=True,
    )


def _subgraphs() -> dict[str, Any]:
    from doggedly.coding.fix.graph import build

    return {"work": build()}


def _check_edit(_state: Json, approval: Approval, value: Any) -> None:
    from doggedly.coding.build.plan import Plan

    if approval.kind in ("plan", "edit"):
        parse(Plan, value, "The plan")


AGENT = Agent(
    name="build",
    description="Change a git repository, and prove it with tests.",
    build=lazy_build("doggedly.coding.build.graph"),
    input=BuildInput,
    prepare=prepare,
    reads_files=True,
    present=present,
    present_all=partial(present, whole=True),
    needs_model=True,
    version=3,
    reply=lambda text: {"follow_up": text},
    steerable=True,
    check_edit=_check_edit,
    configurable=(*CONFIGURABLE, "attempts", "candidates", "jobs", "ask_after"),
    uses_repository=True,
    delivers="branch",
    subgraphs=_subgraphs,
    open_inputs=(
        *("goal", "repo", "test", "check", "must_pass", "jobs", "attempts", "plan", "review"),
        *("uncommitted", "require_proof", "ask_after", "approve_result", "base", "lint", "candidates"),
    ),
    replay=start_replay,
)
