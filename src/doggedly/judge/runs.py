"""What the judge is asked to hold a change to, and what its test runs showed. The checks read the latter."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from doggedly.ecosystems.common.reach import CallMap
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.judge.flakiness import Reruns
from doggedly.judge.old_tests import Outcomes
from doggedly.judge.strength import Strength
from doggedly.judge.verdict import Finding, Survivor
from doggedly.sandbox.environment import Environment
from doggedly.testrun.reports import with_status


@dataclass(frozen=True, kw_only=True)
class Policy:
    """How a change is tested, and what it must achieve."""

    name: str
    """Names the folder in which commits are tested."""
    suite: Suite | None
    baseline: Report | None
    """The suite's report on the base."""
    old_suite: Suite | None = None
    """The base's command in the head's environment, if the change has altered the command."""
    base_suite: Suite | None = None
    """The base's command in the base's own environment, if that is not the head's."""
    calls: CallMap | None = None
    """Which tests ran the changed functions on the base, if that is known."""
    checks: Sequence[str] = ()
    """The user's `--check` commands."""
    environment: Environment | None = None
    """For those, where there is no suite."""
    must_pass: Sequence[str] = ()
    """They pass on the head, in their old version too."""
    expected: Sequence[str] = ()
    """New tests that must run and pass."""
    keep_cases: bool = False
    """A case of a test may not vanish because the code has less for it to go through."""
    survivors: Sequence[Survivor] = ()
    """Mutants that survived an earlier verdict on this code. They are tried again."""
    lint: bool = True
    """False leaves out the project's own checks, whatever the settings say."""
    thorough: bool = True
    """False asks only whether something regressed, and gives at most `checked`."""


@dataclass(kw_only=True)
class Runs:
    """What the test runs showed."""

    after: Report | None = None
    """The whole suite on the new code. None if there is no suite."""
    failures: dict[str, str] = field(default_factory=dict)
    """By test id or command, what fails through the change's fault, with the reason."""
    flaky: list[str] = field(default_factory=list)
    rates: dict[str, str] = field(default_factory=dict)
    """How often each test failed, of those that fail at times on the new code and never on the old."""
    old_failures: list[str] = field(default_factory=list)
    """Tests that fail on the new code, and were seen to fail on the old code again."""
    red_to_green: list[str] = field(default_factory=list)
    red_by_assertion: bool = False
    """One of them failed an assertion, hung or died on the old code, and did not merely raise an error."""
    red_by_loading: bool = False
    """None of them ran on the old code, since their files do not compile or import there."""
    red_is_unknown: bool = False
    """The new tests gave no result on the old code."""
    stale: dict[str, str] = field(default_factory=dict)
    """Untracked files that the tests use, each with the changed file that it may have been made from."""
    old_tests: Outcomes = field(default_factory=Outcomes)
    """What became of the tests that passed before."""
    problems: list[str] = field(default_factory=list)
    """A sentence for each run that did not give the result that was wanted."""
    lint: list[Finding] = field(default_factory=list)
    """What the project's own checks found."""
    thorough: bool = True
    """Whether more was asked than if something regressed."""
    strength: Strength | None = None
    """Coverage and mutants, if there was something to measure and nothing failed."""
    next_baseline: Report | None = None
    """`after`, with flaky tests as they were before, or a later change could break them unnoticed."""

    def add(self, reruns: Reruns) -> None:
        self.flaky += sorted(reruns.flaky)
        self.rates |= reruns.rates

    @property
    def seeks_proof(self) -> bool:
        """Whether it makes sense to say what is missing for `proven`."""
        failed = self.failures or any(each.effect == "fails" for each in self.lint)
        return self.thorough and not failed and bool(self.after and with_status(self.after, "passed"))
