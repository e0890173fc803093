"""Running the old and new tests on the old and new code, to find regressions and red-to-green tests."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from doggedly.base.text import one_line
from doggedly.ecosystems.common.report import Report
from doggedly.judge import old_tests, protection
from doggedly.judge.change import Change
from doggedly.judge.runs import Policy, Runs
from doggedly.judge.test_sources import TestVersions
from doggedly.testrun import case_ids, reports
from doggedly.testrun.reports import WHOLE_RUN
from doggedly.testrun.session import SuiteRunner

_CONFIRMATIONS = 3
# Enough to see again, nearly always, a failure that comes one time in four.
_RERUNS = 20
_SECONDS = 120


@dataclass(frozen=True, kw_only=True)
class _Run:
    """A run of the old tests on the new code."""

    commit: str
    report: Report
    problem: str | None = None
    """A sentence, if the run was not quite the one that was wanted."""


async def measure(old: SuiteRunner, new: SuiteRunner, change: Change, policy: Policy, runs: Runs) -> None:
    """Find what regressed and what went from red to green, and put that in `runs`.

    `old` runs the tests as the base does, and `new` as the head does.
    """
    before, after = policy.baseline, runs.after
    assert before and after
    await _failures(new, change, policy, case_ids.aligned(before, after), after, runs)
    if runs.failures:
        return
    old_on_new = _Run(commit=change.head, report=before)
    if policy.must_pass or not before["named"] or reports.with_status(before, "passed"):
        old_on_new = await _old_tests_on_new_code(old, new, change, before)
    runs.problems += filter(None, [old_on_new.problem])
    if not before["named"] or old_on_new.report["problem"]:
        if old_on_new.report["problem"] or (old_on_new.report["exit_code"] and not before["exit_code"]):
            why = one_line(old_on_new.report["problem"] or "", 200)
            runs.problems.append(f"The old tests do not pass on the new code. {why}".strip())
        old_on_new = _Run(commit=old_on_new.commit, report=before)
    versions = TestVersions(change.files)
    if after["named"] and (change.code or change.settings):
        unmet = reports.unmet(reports.with_status(before, "passed"), old_on_new.report)
        broken = {before["results"][test]["file"] for test in unmet} & {
            r["file"] for r in after["results"].values()
        }
        runs.red_to_green, flaky, problem = await _red_to_green(
            new, change, versions, case_ids.aligned(before, after), after, broken
        )
        runs.flaky += flaky
        runs.problems += filter(None, [problem])
    outcomes = old_tests.outcomes(
        old_tests.Comparison(
            before=before,
            old_on_new=old_on_new.report,
            after=after,
            red_to_green=set(runs.red_to_green),
            versions=versions,
            test_files=[file.path for file in change.tests],
            code_files={file.path for file in change.code},
            changed_names=change.source.names,
            settings_changed=bool(change.settings) or any(map(protection.changes_hooks, change.tests)),
            keep_cases=policy.keep_cases,
        )
    )
    await _confirm(old, change.base, old_on_new, policy, outcomes, runs)


async def _failures(
    runner: SuiteRunner, change: Change, policy: Policy, before: Report, after: Report, runs: Runs
) -> None:
    """Record what fails on the head as it is. `before` has the ids of `after`."""
    if after["problem"]:
        runs.failures[WHOLE_RUN] = after["problem"]
        return
    results, failed_before = after["results"], reports.was_red(before)
    failing = [
        test for test in reports.with_status(after, "failed") if not failed_before(test, results[test])
    ]
    suspects = {test for test in failing if reports.status(before, test) == "passed"}
    # Reruns cannot save a change whose own tests fail.
    if suspects and suspects == set(failing):
        runs.flaky += sorted(await flaky_tests(runner, change.base, change.head, suspects, after))
    must_pass = reports.loaded(policy.must_pass, before, after)
    ids = case_ids.pairs(reports.of_tests([*policy.expected, *must_pass], after), after)
    functions = set(map(case_ids.function_of, results))
    # An id that differs on every run stands for its function.
    expected = [
        test for test in policy.expected if test in ids or case_ids.function_of(test) not in functions
    ]
    due = [ids.get(test, test) for test in (*expected, *must_pass)]
    due += failing
    runs.failures |= reports.unmet([test for test in due if test not in runs.flaky], after)
    clean = not before["named"] or not (before["exit_code"] or reports.with_status(after, "failed"))
    if after["exit_code"] and clean and not runs.failures:
        runs.failures[WHOLE_RUN] = f"The test command exited with {after['exit_code']}."
    if runs.flaky:
        steady = results | {test: before["results"][test] for test in runs.flaky}
        runs.next_baseline = after | {"results": steady}


async def _confirm(
    runner: SuiteRunner, base: str, old_on_new: _Run, policy: Policy, outcomes: old_tests.Outcomes, runs: Runs
) -> None:
    """Rerun each failing old test, so that a flaky one is not reported as a regression."""
    before = policy.baseline
    assert before
    named = [test for test in policy.must_pass if test in before["results"]]
    frozen = reports.unmet(reports.loaded(named, before, old_on_new.report), old_on_new.report)
    outcomes.regressions |= {
        test: f"must pass as it was, and does not: {why}" for test, why in frozen.items()
    }
    accused = [*outcomes.regressions, *outcomes.broken_promises]
    failed = {test for test in accused if reports.status(old_on_new.report, test) == "failed"}
    failed &= set(reports.with_status(before, "passed")) - set(runs.flaky)
    flaky = await flaky_tests(runner, base, old_on_new.commit, failed, before) if failed else set()
    runs.flaky += sorted(flaky)
    excused = set(runs.flaky)
    if gone := {test for test, why in outcomes.regressions.items() if why == reports.GONE}:
        # Some tests come and go on the untouched code too.
        again = await runner.run(base, repeat=1)
        excused |= set() if again["problem"] or not again["named"] else gone - again["results"].keys()
    runs.failures |= {test: why for test, why in outcomes.regressions.items() if test not in excused}
    outcomes.broken_promises = {
        test: note for test, note in outcomes.broken_promises.items() if test not in excused
    }
    runs.old_tests = outcomes


async def _old_tests_on_new_code(old: SuiteRunner, new: SuiteRunner, change: Change, before: Report) -> _Run:
    """Run the whole old suite on the new code, since a new test can hide any old one's failure."""
    commit = await change.old_tests_on_new_code()
    if commit == change.head and old.suite == new.suite:
        return _Run(commit=commit, report=case_ids.aligned(await new.run(commit), before))
    old.say("Running the old tests on the new code.")
    report, problem = await old.run(commit), None
    ran = any(not result.get("unloaded") for result in report["results"].values())
    if change.settings and before["named"] and not ran:
        problem = "The old test settings cannot run the new code, so the old tests ran with the new settings."
        commit = await change.old_tests_on_new_code(old_settings=False)
        report = await new.run(commit)
    await old.announce("Old tests on the new code", report)
    return _Run(commit=commit, report=case_ids.aligned(report, before), problem=problem)


async def _red_to_green(
    runner: SuiteRunner,
    change: Change,
    versions: TestVersions,
    before: Report,
    after: Report,
    broken: set[str],
) -> tuple[list[str], list[str], str | None]:
    """Run the new tests on the old code. Return those that fail, the flaky ones, and any problem.

    `before` has the ids of `after`. `broken` are the files of old tests that fail on the new code.
    """
    results, passing = after["results"], reports.with_status(after, "passed")
    fresh = {test for test in passing if reports.status(before, test) != "passed"}
    files = {results[test]["file"] for test in fresh} | broken
    files |= {result["file"] for result in results.values() if versions.touches(result["file"])}
    commit = await change.new_tests_on_old_code()
    if commit == change.base:
        files = {results[test]["file"] for test in fresh}
    scopes = [] if not files else [[]] if "" in files else [sorted(files)]
    # Changed data or fixtures show only in the tests of other files.
    if [] not in scopes and any(file.path not in files for file in change.tests):
        scopes.append([])
    for only in scopes:
        runner.say("Running the new tests on the old code.")
        report = case_ids.aligned(await runner.run(commit, only, timeout=runner.short_timeout), after)
        await runner.announce("New tests on the old code", report)
        if report["problem"]:
            return [], [], f"The new tests gave no result on the old code. {one_line(report['problem'], 200)}"
        failed = [test for test in passing if reports.status(report, test) == "failed"]
        hidden = reports.is_unloaded(report)
        # Where a file does not load, its untouched tests say nothing about the change.
        unloaded = [
            test
            for test in passing
            if test not in report["results"]
            and hidden(test, results[test])
            and (test in fresh or versions.edited(test, results[test]["file"]))
        ]
        flaky = await _pass_at_times(runner, commit, failed, after)
        if red := {*failed, *unloaded} - {*flaky}:
            return [test for test in passing if test in red], flaky, None
        if flaky:
            return [], flaky, None
    return [], [], None


async def _pass_at_times(runner: SuiteRunner, commit: str, tests: list[str], known: Report) -> list[str]:
    if not tests:
        return []
    again = await runner.rerun(commit, tests, known, repeat=1, timeout=runner.short_timeout)
    passed = set(reports.with_status(case_ids.aligned(again, known), "passed"))
    return [test for test in tests if test in passed]


async def flaky_tests(
    runner: SuiteRunner, base: str, head: str, tests: Collection[str], known: Report
) -> set[str]:
    """Find which of the tests that passed on `base` and failed on `head` are flaky.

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
    """Rerun tests until all have failed. Return those that ever failed, and those that ever passed."""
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
    """Return the tests that did not pass, counting those that the report lacks."""
    asked = known | {"results": {test: known["results"][test] for test in tests}}
    results = case_ids.aligned(report, asked)["results"]
    return {test for test in tests if test not in results or results[test]["status"] != "passed"}
