"""Running the old and new tests on the old and new code, to find regressions and red-to-green tests."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from doggedly.base.text import one_line
from doggedly.ecosystems.common.report import Report
from doggedly.judge import change, old_tests, protection
from doggedly.judge.change import Change, ChangedCode
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.judge.test_sources import TestVersions
from doggedly.judge.verdict import Verdict
from doggedly.testrun import case_ids, reports
from doggedly.testrun.reports import WHOLE_RUN

if TYPE_CHECKING:
    from doggedly.judge.judge import Policy

_CONFIRMATIONS = 3
# Enough to see again, nearly always, a failure that comes one time in four.
_RERUNS = 20
_SECONDS = 120


# Old and new tests, on old and new code: the runs behind a verdict, each no larger than it must be.


@dataclass(frozen=True, kw_only=True)
class Cell:
    commit: str
    report: Report
    problem: str | None = None
    """A sentence, if the run was not quite the one that was wanted."""


async def old_tests_on_new_code(old: SuiteRunner, new: SuiteRunner, parts: Change, before: Report) -> Cell:
    """The whole suite, since a new test or fixture can hide the failure of any old one."""
    commit = await change.old_tests_on_new_code(old.repository, parts)
    if commit == parts.head and old.suite == new.suite:
        return Cell(commit=commit, report=case_ids.aligned(await new.run(commit), before))
    old.say("Running the old tests on the new code.")
    report, problem = await old.run(commit), None
    ran = any(not result.get("unloaded") for result in report["results"].values())
    if parts.settings and before["named"] and not ran:
        problem = "The old test settings cannot run the new code, so the old tests ran with the new settings."
        commit = await change.old_tests_on_new_code(old.repository, parts, settings=False)
        report = await new.run(commit)
    await old.announce("Old tests on the new code", report)
    return Cell(commit=commit, report=case_ids.aligned(report, before), problem=problem)


async def red_to_green(
    runner: SuiteRunner,
    parts: Change,
    versions: TestVersions,
    before: Report,
    after: Report,
    broken: set[str],
) -> tuple[list[str], list[str], str | None]:
    """Tests that pass in `after` and fail on the old code; those that do so only at times; and any problem.

    `before` has the ids of `after`. `broken` are the files of old tests that fail on the new code.
    """
    results, passing = after["results"], reports.with_status(after, "passed")
    fresh = {test for test in passing if reports.status(before, test) != "passed"}
    files = {results[test]["file"] for test in fresh} | broken
    files |= {result["file"] for result in results.values() if versions.touches(result["file"])}
    commit = await change.new_tests_on_old_code(runner.repository, parts)
    if commit == parts.base:
        files = {results[test]["file"] for test in fresh}
    scopes = [] if not files else [[]] if "" in files else [sorted(files)]
    # Changed data or fixtures show only in the tests of other files.
    if [] not in scopes and any(change.path not in files for change in parts.tests):
        scopes.append([])
    for only in scopes:
        runner.say("Running the new tests on the old code.")
        report = case_ids.aligned(await runner.run(commit, only, timeout=await runner.patience()), after)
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
    again = await runner.rerun(commit, tests, known, repeat=1, timeout=await runner.patience())
    passed = set(reports.with_status(case_ids.aligned(again, known), "passed"))
    return [test for test in tests if test in passed]


# Telling a test that the change broke from one that was unreliable before it.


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


# Filling in the square, and reading from it what regressed and what went from red to green.


async def check(
    old: SuiteRunner,
    new: SuiteRunner,
    parts: Change,
    code: ChangedCode,
    policy: Policy,
    after: Report,
    verdict: Verdict,
) -> None:
    """Adds its findings to `verdict`. `old` runs the tests as the base does, and `new` as the head does."""
    before = policy.baseline
    assert before
    verdict["before"] = reports.tally(before)
    await _failures(new, parts, policy, case_ids.aligned(before, after), after, verdict)
    if verdict["regressions"]:
        return
    cell = Cell(commit=parts.head, report=before)
    if policy.must_pass or not before["named"] or reports.with_status(before, "passed"):
        cell = await old_tests_on_new_code(old, new, parts, before)
    verdict["gaps"] += filter(None, [cell.problem])
    if not before["named"] or cell.report["problem"]:
        if cell.report["problem"] or (cell.report["exit_code"] and not before["exit_code"]):
            why = one_line(cell.report["problem"] or "", 200)
            verdict["gaps"].append(f"The old tests do not pass on the new code. {why}".strip())
        cell = Cell(commit=cell.commit, report=before)
    versions = TestVersions(parts.all)
    if after["named"] and (parts.code or parts.settings):
        unmet = reports.unmet(reports.with_status(before, "passed"), cell.report)
        broken = {before["results"][test]["file"] for test in unmet} & {
            r["file"] for r in after["results"].values()
        }
        found = await red_to_green(new, parts, versions, case_ids.aligned(before, after), after, broken)
        verdict["red_to_green"] = found[0]
        verdict["flaky"] += found[1]
        verdict["gaps"] += filter(None, [found[2]])
    fates = old_tests.outcomes(
        old_tests.Comparison(
            before=before,
            old_on_new=cell.report,
            after=after,
            red_to_green=set(verdict["red_to_green"]),
            versions=versions,
            test_files=[change.path for change in parts.tests],
            code_files={change.path for change in parts.code},
            changed_names=code.names,
            settings_changed=bool(parts.settings) or any(map(protection.changes_hooks, parts.tests)),
            keep_cases=policy.keep_cases,
        )
    )
    await _settle(old, parts.base, cell, policy, fates, verdict)


async def _failures(
    runner: SuiteRunner, parts: Change, policy: Policy, before: Report, after: Report, verdict: Verdict
) -> None:
    """What fails on the head as it is. `before` has the ids of `after`."""
    if after["problem"]:
        verdict["regressions"][WHOLE_RUN] = after["problem"]
        return
    results, failed_before = after["results"], reports.was_red(before)
    failing = [
        test for test in reports.with_status(after, "failed") if not failed_before(test, results[test])
    ]
    suspects = {test for test in failing if reports.status(before, test) == "passed"}
    # Reruns cannot save a change whose own tests fail.
    if suspects and suspects == set(failing):
        verdict["flaky"] += sorted(await flaky_tests(runner, parts.base, parts.head, suspects, after))
    must_pass = reports.loaded(policy.must_pass, before, after)
    ids = case_ids.pairs(reports.of_tests([*policy.expected, *must_pass], after), after)
    functions = set(map(case_ids.function_of, results))
    # An id that differs on every run stands for its function.
    expected = [
        test for test in policy.expected if test in ids or case_ids.function_of(test) not in functions
    ]
    due = [ids.get(test, test) for test in (*expected, *must_pass)]
    due += failing
    verdict["regressions"] |= reports.unmet([test for test in due if test not in verdict["flaky"]], after)
    clean = not before["named"] or not (before["exit_code"] or reports.with_status(after, "failed"))
    if after["exit_code"] and clean and not verdict["regressions"]:
        verdict["regressions"][WHOLE_RUN] = f"The test command exited with {after['exit_code']}."
    if verdict["flaky"]:
        # Or a later change could break them for good, and pass for "failed before".
        steady = results | {test: before["results"][test] for test in verdict["flaky"]}
        verdict["report"] = await runner.context.services.records.put(after | {"results": steady})


async def _settle(
    runner: SuiteRunner, base: str, cell: Cell, policy: Policy, fates: old_tests.Outcomes, verdict: Verdict
) -> None:
    """Chance is ruled out before an old test is held against the change."""
    before = policy.baseline
    assert before
    named = [test for test in policy.must_pass if test in before["results"]]
    frozen = reports.unmet(reports.loaded(named, before, cell.report), cell.report)
    fates.regressions |= {test: f"must pass as it was, and does not: {why}" for test, why in frozen.items()}
    accused = [*fates.regressions, *fates.broken_promises]
    failed = {test for test in accused if reports.status(cell.report, test) == "failed"}
    failed &= set(reports.with_status(before, "passed")) - set(verdict["flaky"])
    flaky = await flaky_tests(runner, base, cell.commit, failed, before) if failed else set()
    verdict["flaky"] += sorted(flaky)
    excused = set(verdict["flaky"])
    if gone := {test for test, why in fates.regressions.items() if why == reports.GONE}:
        # Some tests come and go on the untouched code too.
        again = await runner.run(base, repeat=1)
        excused |= set() if again["problem"] or not again["named"] else gone - again["results"].keys()
    verdict["regressions"] |= {test: why for test, why in fates.regressions.items() if test not in excused}
    verdict["broken_promises"] = [note for test, note in fates.broken_promises.items() if test not in excused]
    verdict["changed_behaviour"] = list(
        {each["test"]: each for each in fates.changed_behaviour.values()}.values()
    )
    verdict["removed_tests"] = list(fates.removed.values())
