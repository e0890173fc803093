"""A test suite, and the report of one run of it."""

from typing import Literal, NotRequired, TypedDict

from doggedly.sandbox.environment import Environment


class Part(TypedDict):
    """Some of a suite's tests."""

    files: list[str]
    """Not all of them need hold tests."""
    skip: list[str]
    """The tests to leave out of those files, as `file::Class::function`."""


class Suite(TypedDict):
    """How a repository is tested. It is fixed before any model has touched the code."""

    runner: str
    """For instance "pytest"; "exit-code" when the command gives no named results."""
    command: str
    environment: Environment
    fingerprint: str
    """Changes when the command or the installed environment does."""
    notes: NotRequired[list[str]]
    """What was decided for the user, who should be told."""
    part: NotRequired[Part]
    """No other test is ever run."""


class Result(TypedDict):
    status: Literal["passed", "failed", "skipped"]
    """An error is `failed`; an expected failure is `skipped`."""
    file: str
    """The test's file, or "" when the runner does not say."""
    message: NotRequired[str]
    """Why it failed: one line, then a short trace."""
    broken: NotRequired[bool]
    """It failed through a fault of its own (a syntax error, an undefined name, a missing fixture or
    third-party module), not because the code under test lacks something."""
    unloaded: NotRequired[bool]
    """The entry stands for a whole file or package that did not import or compile."""
    crashed: NotRequired[bool]
    """It failed through an exception or a panic that no assertion raised."""
    expected_failure: NotRequired[bool]
    """It is `skipped` because it ran and failed, as a mark such as `xfail` allows."""


class FileCoverage(TypedDict):
    """Of the lines that were asked about. One that holds nothing to run is in neither list."""

    run: list[int]
    missed: list[int]
    tests: NotRequired[dict[str, list[int]]]
    """The lines that each test ran, by its id, where the tool can tell."""
    outside: NotRequired[list[int]]
    """With `tests`: the lines that ran outside any test, as on import."""
    unbuilt: NotRequired[list[int]]
    """The lines with code that this build leaves out, as for another platform."""


class Coverage(TypedDict):
    files: dict[str, FileCoverage]
    """A file that no test loaded has only missed lines. One that cannot be measured is left out."""
    unmeasured: str | None
    """Why files were left out, as a sentence for the receipt."""


class Report(TypedDict):
    named: bool
    """False when only the exit code is known."""
    results: dict[str, Result]
    """By the id that the runner's own users know, such as `tests/test_a.py::test_b`."""
    exit_code: int
    output: str
    problem: str | None
    """Why this run cannot be believed: it timed out, wrote no report, or reported the canary wrongly."""
    coverage: NotRequired[Coverage]
    unfinished: NotRequired[list[str]]
    """If the run timed out or its process died, the tests that had started and not ended."""
    altered: NotRequired[list[str]]
    """The first value that a mutant altered at run time, and what it made of it."""
