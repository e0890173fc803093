"""Telling a test that the change broke from one that was unreliable before it."""

import time
from collections.abc import Collection

from doggedly.core.ports.tests import Report
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.proof import case_ids

_CONFIRMATIONS = 3
# Enough to see again, nearly always, a failure that comes one time in four.
_RERUNS = 20
_SECONDS = 120


async def flaky_tests(
    runner: SuiteRunner, base: str, head: str, tests: Collection[str], known: Report
) -> set[str]:
    """Of tests that passed on `base` and failed on `head`, those whose failure is not the change's doing.

    That is so if it never comes again, or if it comes on `base` too. Their ids are those of `known`.
    """
    runner.say("Running the failed tests again, to tell flaky ones from broken ones.")
    failed, passed = await _observe(runner, head, tests, known, least=_CONFIRMATIONS, most=_RERUNS)
    steady, unsteady = failed - passed, failed & passed
    on_base, _ = await _observe(runner, base, steady, known, least=1, most=1)
    on_base |= (await _observe(runner, base, unsteady, known, least=1, most=2 * _RERUNS))[0]
    broken = failed - on_base
    if quiet := set(tests) - failed:
        # It may fail only in the company of the others.
        again = _failing(await runner.run(head, repeat=1), quiet, known)
        broken |= again - _failing(await runner.run(base, repeat=1), again, known) if again else set()
    return set(tests) - broken


async def _observe(
    runner: SuiteRunner, commit: str, tests: Collection[str], known: Report, *, least: int, most: int
) -> tuple[set[str], set[str]]:
    """Those that failed at least once, and those that passed at least once. It stops when all have failed."""
    failed: set[str] = set()
    passed: set[str] = set()
    deadline = time.monotonic() + _SECONDS
    for repeat in range(1, most + 1):
        asked = sorted(set(tests) - (failed & passed if repeat <= least else failed))
        if not asked or (repeat > least and time.monotonic() > deadline):
            break
        report = await runner.rerun(commit, asked, known, repeat=repeat)
        now = _failing(report, asked, known)
        failed |= now
        passed |= set(asked) - now
    return failed, passed


def _failing(report: Report, tests: Collection[str], known: Report) -> set[str]:
    """A test that is not in the report has not passed."""
    asked = known | {"results": {test: known["results"][test] for test in tests}}
    results = case_ids.aligned(report, asked)["results"]
    return {test for test in tests if test not in results or results[test]["status"] != "passed"}
