"""The loop's state. Code is in commits and reports are in the records; only their names are here."""

import operator
from typing import Annotated, Literal, NotRequired, TypedDict

from doggedly.base.settings import candidate_role
from doggedly.base.text import Json
from doggedly.ecosystems.common.report import Suite
from doggedly.judge.verdict import Level
from doggedly.sandbox.environment import Environment
from doggedly.testrun.reports import Target

Remedy = Literal["fresh", "replan", "dispute", "give_up"]
Errand = Literal["update", "strengthen", "compare"]
Excerpt = tuple[str, int, int]
"""A path, with its first line and its last, or 0."""


class FixTask(TypedDict):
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
    """The tester goes first."""
    show_tests: bool
    """Whether a coder without tools is shown them. A weak model copies what it sees into its reply."""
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
    """Chooses the strategy for a weak coder."""
    agree: int
    """By how many versions one behaviour must lead the others. 1 accepts the first that passes."""
    candidates: int
    """How many coders try it at once."""
    more_tests: bool
    """The tester may be asked for more, once there is code."""

    only_tests: NotRequired[bool]
    """The task is to add tests for code that exists."""
    planned: NotRequired[bool]
    """A planner said what kind of task it is."""
    frozen: NotRequired[list[str]]
    """The tests that the user named. No role may change them."""
    extends: NotRequired[bool]
    """It adds to new code that an earlier task wrote."""
    examples: NotRequired[str]
    """Tests made of the examples in a task for new code. They stay, whatever the tester writes."""
    briefing: NotRequired[str]
    """What the planner found out."""
    read: NotRequired[list[Excerpt]]
    """What earlier roles looked at."""
    options: NotRequired[Json]
    """The TestOptions from which `suite` was found."""
    approved: NotRequired[dict[str, str]]
    """Protected files that a person has let it change, each with a commit that has what they saw."""
    linters: NotRequired[list[str]]
    installed: NotRequired[list[str]]
    """The packages that were added for it."""
    offline: NotRequired[bool]
    """It is a replay, whose recorded approvals may not open the network."""
    old_suite: NotRequired[Suite | None]
    """How `base` is tested, if a person has approved another way."""
    seat: NotRequired[int]
    """The number of the candidate whose coder is at work."""
    competing: NotRequired[bool]
    """Others are at work too, and none is chosen yet."""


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
    verdict: str
    """The record of the judge's whole verdict."""


class Request(TypedDict, total=False):
    """Something that a role needs a person to allow."""

    kind: Literal["settings", "dependency"]
    role: str
    why: str
    names: list[str]
    """Paths, or packages."""
    dev: bool


class Candidate(TypedDict):
    number: int
    model: str
    outcome: Literal["passed", "failed", "chosen", "rejected", "continued"]
    reason: str | None
    proof: Level
    lines: int
    agreeing: list[int]
    """How many others behave as it does, by each measure, the weightiest first."""
    work: "FixState"
    """What its coder left."""


class Difference(TypedDict):
    """A call or a test on which candidates that all passed behave differently."""

    input: str
    inputs: int
    """How many inputs split them in the same way."""
    others: list[str]
    """Some of those."""
    results: list[Json]


class FixInput(TypedDict, total=False):
    job: FixTask
    tests: str
    """A commit on `base` with tests that exist already."""
    carried: str
    """A commit on `tests` with earlier work. Without hints, it is tried before the coder is called."""
    plan: str
    feedback: str
    hints: list[str]


class FixOutput(TypedDict, total=False):
    failure: str | None
    unneeded: str | None
    """The evidence that the code does what the task asks already. Nothing is delivered then."""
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
    suite: Suite | None
    """Set if a person approved a change to the suite or to its environment."""
    released: list[str]
    """Tests that the user named, and then agreed were wrong."""
    heard: int
    """How many of `steering` a coder or a tester has seen."""
    candidates: list[Json]
    differences: list[Difference]


class FixState(FixInput, FixOutput, total=False):
    draft: str
    """The tester's commit, not yet accepted."""
    drafts: int
    named: list[str]
    """The tests that the tester says show the task, though they failed already."""
    said: str
    """The tester's closing words."""
    says_done: bool
    """The tester says that the task is done already, or stands by tests that pass."""
    claims_done: bool
    """It said so outright."""
    passing_draft: str
    """The last draft that was refused because none of its tests fails."""
    objection: str | None
    """Why the tester is needed."""
    errand: Errand | None
    """What the tester is asked for when there is code already."""
    errands: list[str]
    tester_conversation: str | None
    coder_conversation: str | None
    kits: dict[str, Json]
    """By role, what its tools remember."""
    idle: dict[str, int]
    """By role, the turns in which it talked and used no tool."""
    pending: bool
    """`commit` is an attempt that has not been judged yet."""
    green: bool
    """It has passed the judge, and waits for the reviewer."""
    by_model: bool
    outdated: list[str]
    """Old tests that the coder says the task makes wrong."""
    request: Request | None
    requests: int
    linted: list[str]
    """The roles that have been sent the linters' findings. Each gets them once."""
    lint_notes: list[str]
    settings_reason: str
    """Why the coder says that the test settings must change."""
    settings_refused: bool
    symptom: str
    """How the first test fails, in a bug whose tests were given."""
    patience: float | None
    """Seconds for the task's own tests, where the code may well loop for ever."""
    mend: bool
    """What stands against `commit` is a check or a person, so it is corrected and not dropped."""
    dispute: str | None
    disputed: list[str]
    disputes: int
    remedies: list[Remedy]
    diagnosed: int
    """How many attempts there were at the last diagnosis."""
    allowed: int
    """How many attempts there were when a person last allowed another."""
    tree: str
    steering: list[str]
    """What a person has said with `reply` while the run worked."""
    entries: Annotated[dict[str, Candidate], operator.or_]
    """The candidates, by number."""
    comparison: list[str]
    """What came of comparing them, for the receipt."""


def entries_with(state: FixState, outcome: str) -> list[Candidate]:
    found = [each for each in state.get("entries", {}).values() if each["outcome"] == outcome]
    return sorted(found, key=lambda each: each["number"])


def model_role(job: FixTask, role: str) -> str:
    """The name under which the role's model is looked up."""
    return candidate_role(job.get("seat", 1)) if role == "coder" else role


def draw(state: FixState) -> int:
    """The next attempt's place among all the task's attempts, so that no two candidates ask alike."""
    job = state["job"]
    return model_attempts(state["attempts"]) * job["candidates"] + job.get("seat", 1) - 1


def model_attempts(attempts: list[Attempt]) -> int:
    """Those that count against the cap: a person's edits and a clean merge do not."""
    return sum(attempt["by_model"] for attempt in attempts)
