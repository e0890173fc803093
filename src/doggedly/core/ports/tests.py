"""Test suites and what they report."""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, Protocol, TypedDict

from doggedly.core.ports.sandbox import Environment
from doggedly.core.ports.workspace import Repository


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


class FileCoverage(TypedDict):
    """Of the lines that were asked about. One that holds nothing to run is in neither list."""

    run: list[int]
    missed: list[int]
    tests: NotRequired[dict[str, list[int]]]
    """The lines that each test ran, by its id, where the tool can tell."""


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


class Tests(Protocol):
    async def detect(
        self,
        repository: Repository,
        commit: str,
        *,
        command: str | None = None,
        setup: str | None = None,
        readable: Sequence[str] = (),
        variables: Sequence[str] = (),
        services: Sequence[str] = (),
        checks: Sequence[str] = (),
        folder: str = "",
    ) -> Suite | None:
        """Find the suite and its environment, running `setup` once, with the network. None if there is none.

        A variable is `NAME=value`, or `NAME` to pass on the host's. Raises Broken with the fix.
        `services` start before each command. The programs that `checks` call are provided too. `folder` is
        where in the repository the user pointed.
        """

    async def run(
        self,
        suite: Suite,
        repository: Repository,
        commit: str,
        *,
        name: str,
        only: Sequence[str] = (),
        select: Sequence[str] = (),
        cover: Mapping[str, Sequence[int]] | None = None,
        timeout: float | None = None,
    ) -> Report:
        """Run on a clean export called `name`, with a canary: a test that must be reported as failing.

        `only` names test files, and `select` tests in them. A runner that cannot narrow to them runs more.
        `cover` names lines of source files, and adds their `coverage` to the report.
        """
