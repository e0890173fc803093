"""The state of a `build` run."""

import operator
from typing import Annotated, Literal, TypedDict

from doggedly.core.ports.tests import Suite
from doggedly.core.run import Json
from doggedly.loops.fix.state import Evidence, FixOutput, Job

Proof = Literal["proven", "checked", "none"]


class PlannedTask(TypedDict):
    id: str
    description: str
    kind: Literal["behaviour", "other"]
    files: list[str]
    depends_on: list[str]


class Progress(TypedDict, total=False):
    """A task that has been worked on."""

    stage: Literal["to_merge", "to_rework", "done", "failed"]
    base: str
    """The commit that `result` was built on."""
    result: FixOutput
    commit: str
    """Its commit on the branch."""
    evidence: Evidence | None
    """What the suite showed on that commit."""


class Assignment(TypedDict):
    """What one parallel branch is sent."""

    job: Job
    earlier: Progress


class BuildStart(TypedDict):
    request: Json
    repo: str
    base: str
    started: int
    notes: list[str]


class BuildOutput(TypedDict, total=False):
    failure: str | None
    branch: str | None
    """None when no task was accepted."""
    base: str
    commit: str | None
    proof: Proof
    tasks: list[Json]
    repo: str
    suite: Json | None
    sandbox: str
    access: list[str]
    """What the user let into the sandbox."""
    notes: list[str]


class BuildState(BuildOutput, total=False):
    request: Json
    started: int
    tested_by: Suite | None
    baseline: str | None
    must_pass: list[str]
    plan: list[PlannedTask]
    objection: str | None
    """A person's note on the last plan."""
    approved: bool
    jobs: int
    small: bool
    """The coder is a small model."""
    tests_given: bool
    """`must_pass` takes the tester's place."""
    head: str
    """`base` and the accepted tasks."""
    report: str | None
    """The record of the suite's report on `head`."""
    progress: Annotated[dict[str, Progress], operator.or_]
