"""Filling in the square, and reading from it what regressed and what went from red to green."""

from __future__ import annotations

from typing import TYPE_CHECKING

from doggedly.core.ports.tests import Report
from doggedly.core.text import one_line
from doggedly.judge import square
from doggedly.judge.flaky import flaky_tests
from doggedly.judge.parts import Parts
from doggedly.judge.square import Cell
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.proof import case_ids, old_tests, protection, reports
from doggedly.proof.case_sources import TestVersions
from doggedly.proof.changed_code import ChangedCode
from doggedly.proof.reports import WHOLE_RUN
from doggedly.proof.verdict import Verdict

if TYPE_CHECKING:
    from doggedly.judge.judge import Policy


async def check(
    old: SuiteRunner,
    new: SuiteRunner,
    parts: Parts,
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
        cell = await square.old_tests_on_new_code(old, new, parts, before)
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
        found = await square.red_to_green(
            new, parts, versions, case_ids.aligned(before, after), after, broken
        )
        verdict["red_to_green"] = found[0]
        verdict["flaky"] += found[1]
        verdict["gaps"] += filter(None, [found[2]])
    fates = old_tests.fates(
        old_tests.Square(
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
    runner: SuiteRunner, parts: Parts, policy: Policy, before: Report, after: Report, verdict: Verdict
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
    runner: SuiteRunner, base: str, cell: Cell, policy: Policy, fates: old_tests.Fates, verdict: Verdict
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
