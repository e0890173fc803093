"""The state of a `solve` run."""

from typing import Literal, TypedDict

from doggedly.core.ports.tests import Suite
from doggedly.core.run import Json
from doggedly.loops.fix.state import FixOutput


class SolveStart(TypedDict):
    request: Json
    given_tests: str | None
    first_run: str
    """Differs from the run's id in a fork, which must not write over the original's files."""


class SolveOutput(TypedDict, total=False):
    failure: str | None
    proof: Literal["proven", "checked", "none"]
    files: list[str]
    """Relative to `out`."""
    attempts: int
    out: str
    outcome: Literal["done", "failed"]
    tests: list[str]
    tests_by: Literal["user", "examples", "model"]
    red_to_green: list[str]
    flags: list[str]
    notes: list[str]
    sandbox: str
    base: str
    commit: str


class SolveState(SolveOutput, total=False):
    request: Json
    given_tests: str | None
    first_run: str
    suite: Suite
    modules: list[str]
    """The files that the code is expected in."""
    frozen: str
    """The commit with the user's tests or the task's examples; `base` if the tester writes them."""
    sample: bool
    """A small coder writes one file: see `Job`."""
    plan: str
    result: FixOutput
