"""The state of a `solve` run."""

from typing import Literal, TypedDict

from doggedly.core.ports.tests import Suite
from doggedly.core.run import Json
from doggedly.loops.fix.state import FixOutput
from doggedly.proof.verdict import Findings, Level


class SolveStart(TypedDict, total=False):
    request: Json
    given_tests: str | None
    first_run: str
    """Differs from the run's id in a fork, which must not write over the original's files."""
    version: int
    """Absent in the runs of 0.1.0."""
    follow_up: str
    """A person's reply, which is all that a later turn starts from."""


class SolveOutput(Findings, total=False):
    failure: str | None
    proof: Level
    files: list[str]
    """Relative to `out`."""
    attempts: int
    out: str
    outcome: Literal["done", "failed"]
    tests: list[str]
    tests_by: Literal["user", "examples", "model"]
    notes: list[str]
    sandbox: str
    base: str
    commit: str
    candidates: list[Json]
    differences: list[Json]
    tasks: list[Json]
    """A follow-up that failed. The files and `commit` are then still the accepted ones."""


class SolveState(SolveStart, SolveOutput, total=False):
    suite: Suite
    modules: list[str]
    """The files that the code is expected in."""
    frozen: str
    """The commit with the user's tests or the task's examples; `base` if the tester writes them."""
    sample: bool
    """A weak coder writes one file."""
    examples: str
    """The tests that were made of the task's examples."""
    later_tasks: list[str]
    plan: str
    result: FixOutput
