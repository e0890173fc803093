"""The state of a `build` run."""

import operator
from typing import Annotated, Literal, NotRequired, TypedDict

from doggedly.base.text import Json
from doggedly.coding.fix.state import Evidence, Excerpt, FixOutput, FixTask
from doggedly.ecosystems.common.report import Suite
from doggedly.judge.verdict import Level, VerdictKeys


class PlannedTask(TypedDict):
    id: str
    description: str
    kind: Literal["behaviour", "other", "tests"]
    files: list[str]
    depends_on: list[str]
    findings: NotRequired[str]


class Progress(TypedDict, total=False):
    """A task that has been worked on."""

    stage: Literal["to_merge", "to_rework", "to_retry", "done", "failed", "unneeded"]
    base: str
    """The commit that `result` was built on."""
    result: FixOutput
    commit: str
    """Its commit on the branch."""
    evidence: Evidence | None
    """What the suite showed on that commit."""
    hints: list[str]
    """What a person said when they had it tried again."""
    turn: int | None
    """The follow-up in which it landed."""


class Assignment(TypedDict):
    """What one parallel branch is sent."""

    job: FixTask
    earlier: Progress
    after: list[str]
    """Tasks that were sent with it, and that it comes after."""
    needs: list[str]
    """Those that it cannot do without."""
    jobs: int


class BuildStart(TypedDict, total=False):
    request: Json
    repo: str
    base: str
    base_branch: str | None
    started: int
    notes: list[str]
    replay: bool
    follow_up: str
    """A person's reply. With `onto`, it is all that a later turn starts from."""
    onto: str | None


class BuildOutput(VerdictKeys, total=False):
    failure: str | None
    branch: str | None
    """None when no task was accepted."""
    base: str
    base_branch: str | None
    commit: str | None
    files: list[str]
    run: str
    failed: bool
    proof: Level
    tasks: list[Json]
    repo: str
    suite: Json | None
    sandbox: str
    access: list[str]
    """What the user let into the sandbox."""
    notes: list[str]


class BuildState(BuildStart, BuildOutput, total=False):
    base_tested_by: Suite | None
    tested_by: Suite | None
    baseline: str | None
    must_pass: list[str]
    plan: list[PlannedTask]
    objection: str | None
    """A person's note on the last plan."""
    approved: bool
    jobs: int
    small: bool
    """The coder is a weak model."""
    tests_given: bool
    """`must_pass` takes the tester's place."""
    head: str
    """`base` and the accepted tasks."""
    report: str | None
    """The record of the suite's report on `head`."""
    verdict: str | None
    """The record of the judge's verdict on `head`."""
    released: list[str]
    """Those of `must_pass` that the person agreed were wrong."""
    read: list[Excerpt]
    """What the planner looked at."""
    later_goals: list[str]
    past: list[PlannedTask]
    """The tasks of earlier turns."""
    turn: int
    moved_from: Json | None
    """The `base` and `head` before this turn's --onto."""
    linters: list[str]
    not_linted: list[str]
    """Linters and hooks of the project that cannot run here."""
    progress: Annotated[dict[str, Progress], operator.or_]
