"""Running failed tests again, to tell a failure that the change caused from an old or a flaky one."""

from collections.abc import Callable, Collection
from itertools import count
from typing import NamedTuple

from doggedly.ecosystems.common.report import Report, Result
from doggedly.judge.test_sources import TestVersions
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import Scope, SuiteRunner

_CONFIRMATIONS = 3
# Enough to see again, nearly always, a failure that comes one time in four.
_RERUNS = 20
# A test that is as flaky on both sides fails this often on the head, and never on the base, 1 time in 100.
_NO_CHANCE, _BASE_RERUNS = 4, 80


class Side(NamedTuple):
    """A commit, with the runner that tests it in its own environment."""

    runner: SuiteRunner
    commit: str

    async def statuses(
        self, tests: Collection[str], known: Report, repeat: int, scope: Scope = "tests"
    ) -> dict[str, str | None]:
        """Run some tests of `known`. One that gives no result has None."""
        report = await self.runner.rerun(self.commit, sorted(tests), known, repeat=repeat, scope=scope)
        asked = known | {"results": {test: known["results"][test] for test in tests}}
        aligned = case_ids.aligned(report, asked)
        return {test: reports.status(aligned, test) for test in tests}


async def current_baseline(base: Side, before: Report, after: Report) -> Report:
    """Run the base again if its stored report is out of date, as when a test's certificate has expired."""
    now = case_ids.aligned(after, before)
    suspects = [
        test for test in reports.with_status(before, "passed") if reports.status(now, test) == "failed"
    ]
    if not suspects or "failed" not in (await base.statuses(suspects, before, 1)).values():
        return before
    again = await base.runner.run(base.commit, repeat=1)
    if again["problem"]:
        return before
    await base.runner.remember(base.commit, again)
    return again


async def confirmed_baseline(base: Side, before: Report, after: Report, versions: TestVersions) -> Report:
    """Return the baseline without the failures that are not seen again, since those excuse nothing."""
    if not before["named"]:
        return await base.runner.run(base.commit, repeat=1) if before["exit_code"] else before
    now, results = case_ids.aligned(after, before), before["results"]
    excusing = [
        test
        for test in reports.with_status(before, "failed")
        if not results[test].get("unloaded")
        and (reports.status(now, test) != "passed" or versions.touches(results[test]["file"]))
    ]
    if not excusing:
        return before
    base.runner.say("Running the tests that failed before the change again.")
    alone = case_ids.aligned(await base.runner.rerun(base.commit, excusing, before, repeat=1), before)
    known = {test: results[test].get("message", "") for test in excusing}
    if reports.fingerprint(reports.unmet(excusing, alone)) == reports.fingerprint(known):
        return before
    # Alone, a test may fail or pass for want of the others.
    again = await base.statuses(excusing, before, 1, "suite")
    passed = {
        test: Result(status="passed", file=results[test]["file"]) for test in again if again[test] == "passed"
    }
    return before | {"results": results | passed}


class Reruns(NamedTuple):
    flaky: set[str]
    rates: dict[str, str]
    """How often each test failed, of those that fail at times on the head and never on the base."""


async def flaky_tests(base: Side, head: Side, tests: Collection[str], known: Report) -> Reruns:
    """Find which of the tests that passed on `base` and failed on `head` are flaky.

    Such a test gives two results on one tree in one environment. Their ids are those of `known`.
    """
    head.runner.say("Running the failed tests again, to tell flaky ones from broken ones.")
    seen = await _observe(head, tests, known, _is_settled)
    failed = {test for test in tests if any(seen[test])}
    steady = {test for test in failed if all(seen[test])}
    old = await _observe(base, steady, known, bool)
    old |= await _observe(base, failed - steady, known, lambda runs: any(runs) or len(runs) >= _BASE_RERUNS)
    broken = {test for test in failed if not any(old[test])}
    rates = {
        test: f"It failed in {sum(seen[test])} of {len(seen[test])} reruns on the new code, and in none of "
        f"{len(old[test])} on the old."
        for test in broken - steady
    }
    broken -= {test for test in rates if sum(seen[test]) < _NO_CHANCE}
    # These behave alike on both sides when they run alone, so only the whole suite can tell.
    if alike := (set(tests) - failed) | (steady - broken):
        on_head = await head.statuses(alike, known, 1, "suite")
        if again := {test for test in alike if on_head[test] != "passed"}:
            on_base = await base.statuses(again, known, 1, "suite")
            broken |= {test for test in again if on_base[test] != "failed"}
    return Reruns(set(tests) - broken, rates)


def _is_settled(runs: list[bool]) -> bool:
    if all(runs):
        return len(runs) >= _CONFIRMATIONS
    return sum(runs) >= _NO_CHANCE or len(runs) >= _RERUNS * (1 + any(runs))


async def _observe(
    side: Side, tests: Collection[str], known: Report, is_enough: Callable[[list[bool]], bool]
) -> dict[str, list[bool]]:
    """Rerun each test until there is enough of it. Return whether it failed, for each of its runs."""
    seen: dict[str, list[bool]] = {test: [] for test in tests}
    repeats = count(1)
    while asked := [test for test in seen if not is_enough(seen[test])]:
        for test, status in (await side.statuses(asked, known, next(repeats))).items():
            seen[test].append(status != "passed")
    return seen
