"""Running failed tests again, to tell a failure that the change caused from an old or a flaky one."""

from collections.abc import Collection
from typing import NamedTuple

from doggedly.ecosystems.common.report import Report, Result
from doggedly.judge.test_sources import TestVersions
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import Scope, SuiteRunner

_CONFIRMATIONS = 3
# Enough to see again, nearly always, a failure that comes one time in four.
_RERUNS = 20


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


async def flaky_tests(base: Side, head: Side, tests: Collection[str], known: Report) -> set[str]:
    """Find which of the tests that passed on `base` and failed on `head` are flaky.

    Such a test gives two results on one tree in one environment. Their ids are those of `known`.
    """
    head.runner.say("Running the failed tests again, to tell flaky ones from broken ones.")
    failed, passed = await _observe(head, tests, known, least=_CONFIRMATIONS, most=_RERUNS)
    steady, unsteady = failed - passed, failed & passed
    always, _ = await _observe(base, steady, known, least=1, most=1)
    at_times, _ = await _observe(base, unsteady, known, least=1, most=2 * _RERUNS)
    broken = failed - always - at_times
    # These behave alike on both sides when they run alone, so only the whole suite can tell.
    if alike := (set(tests) - failed) | always:
        on_head = await head.statuses(alike, known, 1, "suite")
        if again := {test for test in alike if on_head[test] != "passed"}:
            on_base = await base.statuses(again, known, 1, "suite")
            broken |= {test for test in again if on_base[test] != "failed"}
    return set(tests) - broken


async def _observe(
    side: Side, tests: Collection[str], known: Report, *, least: int, most: int
) -> tuple[set[str], set[str]]:
    """Rerun tests until all have failed. Return those that ever failed, and those that ever passed."""
    failed: set[str] = set()
    passed: set[str] = set()
    for repeat in range(1, most + 1):
        if not (asked := set(tests) - (failed & passed if repeat <= least else failed)):
            break
        for test, status in (await side.statuses(asked, known, repeat)).items():
            (passed if status == "passed" else failed).add(test)
    return failed, passed
