"""The loop's state. Code is in commits and reports are in the records; only their names are here."""

from typing import Literal, NotRequired, TypedDict

from doggedly.core.ports.sandbox import Environment
from doggedly.core.ports.tests import Suite
from doggedly.proof.reports import Target

Remedy = Literal["fresh", "replan", "dispute", "give_up"]


class Job(TypedDict):
    """One task, fixed for as long as the loop runs."""

    name: str
    """Names the work tree."""
    repo: str | None
    """None for new code."""
    goal: str
    """What the task is a part of, or "" if it is the whole."""
    description: str
    files: list[str]
    behaviour: bool
    """It needs a test that fails first."""
    tester: bool
    show_tests: bool
    """Whether a coder without tools is shown them. A small model copies what it sees into its reply."""
    base: str
    baseline: str | None
    """The record of the suite's report on `base`."""
    suite: Suite | None
    environment: Environment
    must_pass: list[str]
    keep: list[str]
    """Tests that prove earlier tasks, which the tester may not remove."""
    checks: list[str]
    mcp: list[str]
    attempts: int
    ask_after: int | None
    review: bool
    sample: bool
    """The coder is small, so an attempt is a new try and not a repair of the last."""
    agree: int
    """By how many versions one behaviour must lead the others. 1 accepts the first that passes."""


class Attempt(TypedDict):
    commit: str
    failure: str | None
    """One line; None when it was accepted."""
    fingerprint: str
    failing: list[str]
    score: float
    """How close it came: the share of tests that passed, or -1 if none ran."""
    by_model: bool
    behaviour: NotRequired[str]
    """Of a version that passed the tests and was not confirmed: a digest of its results on other inputs."""


class Evidence(TypedDict):
    report: str | None
    tally: str
    red_to_green: list[str]
    retired: list[str]
    flaky: list[str]


class FixInput(TypedDict, total=False):
    job: Job
    tests: str
    """A commit on `base` with tests that exist already."""
    carried: str
    """A commit on `tests` with earlier work, tried before the coder is called."""
    plan: str
    feedback: str


class FixOutput(TypedDict, total=False):
    failure: str | None
    commit: str
    """The accepted attempt, or else the best one."""
    tests: str
    target: Target
    attempts: list[Attempt]
    evidence: Evidence | None
    authored: bool
    """The tester wrote or changed tests."""
    summary: str
    flags: list[str]
    review: str | None
    notes: list[str]


class FixState(FixInput, FixOutput, total=False):
    draft: str
    """The tester's commit, not yet accepted."""
    drafts: int
    said: str
    """The tester's closing words."""
    objection: str | None
    """Why the tester must try again."""
    tester_conversation: str | None
    coder_conversation: str | None
    pending: bool
    """`commit` is an attempt that has not been judged yet."""
    by_model: bool
    symptom: str
    """How the first test fails, in a bug whose tests were given."""
    patience: float | None
    """Seconds for those tests when sampling, since a sample may loop for ever."""
    mend: bool
    """When sampling: what stands against `commit` is a check or a person, so it is corrected, not dropped."""
    dispute: str | None
    disputes: int
    remedies: list[Remedy]
    diagnosed: int
    """How many attempts there were at the last diagnosis."""
    allowed: int
    """How many attempts there were when a person last allowed another."""
    tree: str
    hints: list[str]
