"""Old and new tests, on old and new code: the runs behind a verdict, each no larger than it must be."""

from dataclasses import dataclass

from doggedly.core.ports.tests import Report
from doggedly.core.text import one_line
from doggedly.judge import parts as mixing
from doggedly.judge.parts import Parts
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.proof import case_ids, reports
from doggedly.proof.case_sources import TestVersions


@dataclass(frozen=True, kw_only=True)
class Cell:
    commit: str
    report: Report
    problem: str | None = None
    """A sentence, if the run was not quite the one that was wanted."""


async def old_tests_on_new_code(old: SuiteRunner, new: SuiteRunner, parts: Parts, before: Report) -> Cell:
    """The whole suite, since a new test or fixture can hide the failure of any old one."""
    commit = await mixing.old_tests_on_new_code(old.repository, parts)
    if commit == parts.head and old.suite == new.suite:
        return Cell(commit=commit, report=case_ids.aligned(await new.run(commit), before))
    old.say("Running the old tests on the new code.")
    report, problem = await old.run(commit), None
    ran = any(not result.get("unloaded") for result in report["results"].values())
    if parts.settings and before["named"] and not ran:
        problem = "The old test settings cannot run the new code, so the old tests ran with the new settings."
        commit = await mixing.old_tests_on_new_code(old.repository, parts, settings=False)
        report = await new.run(commit)
    await old.announce("Old tests on the new code", report)
    return Cell(commit=commit, report=case_ids.aligned(report, before), problem=problem)


async def red_to_green(
    runner: SuiteRunner, parts: Parts, versions: TestVersions, before: Report, after: Report, broken: set[str]
) -> tuple[list[str], list[str], str | None]:
    """Tests that pass in `after` and fail on the old code; those that do so only at times; and any problem.

    `before` has the ids of `after`. `broken` are the files of old tests that fail on the new code.
    """
    results, passing = after["results"], reports.with_status(after, "passed")
    fresh = {test for test in passing if reports.status(before, test) != "passed"}
    files = {results[test]["file"] for test in fresh} | broken
    files |= {result["file"] for result in results.values() if versions.touches(result["file"])}
    commit = await mixing.new_tests_on_old_code(runner.repository, parts)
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
