"""What the judge found. It is plain JSON, because it goes into state and into a run's output."""

from typing import Any, Literal, TypedDict

Level = Literal["proven", "checked", "none"]


class TestNote(TypedDict):
    test: str
    file: str
    line: int
    """0 when it is not known."""
    why: str


class ChangedBehaviour(TypedDict):
    """A test whose old version fails on the new code, and whose new version fails on the old code."""

    test: str
    file: str
    line: int
    old: str
    new: str


class Place(TypedDict):
    file: str
    line: int
    name: str


class CoverageResult(TypedDict):
    changed: int
    run: int
    untested: dict[str, list[int]]
    """By file, the changed lines that no test runs."""
    untested_functions: list[Place]
    of_tested_code: bool
    """The change is only tests, so the lines are those of the functions that they test."""


class Survivor(TypedDict):
    file: str
    line: int
    function: str
    kind: str
    description: str


class MutationResult(TypedDict):
    tried: int
    """Without those that merely crashed, hung or did not compile."""
    caught: int
    survived: list[Survivor]
    discarded: int
    """How many did crash, hang or not compile."""


class Findings(TypedDict, total=False):
    """The part of a verdict that `verify`, `build` and `solve` all have in their output."""

    regressions: dict[str, str]
    """What makes the change fail, by test id or by command, with the reason."""
    gaps: list[str]
    """What is missing for `proven`."""
    red_to_green: list[str]
    broken_promises: list[TestNote]
    """Old tests that fail on the new code, and were removed or loosened."""
    changed_behaviour: list[ChangedBehaviour]
    removed_tests: list[TestNote]
    """Removed, renamed or skipped, though their old versions still pass."""
    flaky: list[str]
    flags: list[str]
    """Worth a look, as `path:line: what`."""
    coverage: CoverageResult | None
    mutants: MutationResult | None
    not_checked: list[str]
    """Checks that could not be made, and why."""


class Verdict(Findings):
    level: Level
    """`none` also when there are `regressions`."""
    before: str
    after: str
    """The counts of the suite's results."""
    report: str | None
    """The record of the report on the new code, to be the next change's baseline."""


def findings(verdict: Verdict) -> dict[str, Any]:
    return {"proof": verdict["level"]} | {key: dict(verdict)[key] for key in Findings.__annotations__}


def empty_verdict() -> Verdict:
    return Verdict(
        level="none",
        regressions={},
        gaps=[],
        before="",
        after="",
        report=None,
        red_to_green=[],
        broken_promises=[],
        changed_behaviour=[],
        removed_tests=[],
        flaky=[],
        flags=[],
        coverage=None,
        mutants=None,
        not_checked=[],
    )
