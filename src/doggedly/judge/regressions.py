"""Running the old and new tests on the old and new code, to find what regressed and what did not."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from doggedly.base.text import one_line
from doggedly.ecosystems.common.report import Report
from doggedly.judge import old_run, old_tests, protection
from doggedly.judge.change import Change
from doggedly.judge.flakiness import Side, confirmed_baseline, flaky_tests
from doggedly.judge.old_run import OldRun
from doggedly.judge.red_to_green import find_red_to_green, first_try
from doggedly.judge.runs import Policy, Runs
from doggedly.judge.test_sources import TestVersions
from doggedly.testrun import case_ids, reports
from doggedly.testrun.reports import WHOLE_RUN
from doggedly.testrun.session import SuiteRunner
from doggedly.testrun.setup_command import built_the_code


async def measure(old: SuiteRunner, new: SuiteRunner, change: Change, policy: Policy, runs: Runs) -> None:
    """Find what regressed and what went from red to green, and put that in `runs`.

    `old` runs the tests as the base does, and `new` as the head does.
    """
    before, after = policy.baseline, runs.after
    assert before and after
    base = Side(replace(old, suite=policy.base_suite or old.suite), change.base)
    versions = TestVersions(change.files)
    before = await confirmed_baseline(base, before, after, versions)
    policy = replace(policy, baseline=before)
    await _failures(base, Side(new, change.head), policy, case_ids.aligned(before, after), after, runs)
    if runs.failures:
        return
    # What a set-up command built from the new code cannot stand in for the old.
    own = base.runner.suite["environment"] if built_the_code(new.suite["environment"]) else None
    on_old = replace(new, suite=new.suite | {"environment": own}) if own else new
    seeks_red = after["named"] and bool(change.code or change.settings)
    old_on_new = OldRun(commit=change.head, report=before)
    if policy.must_pass or not before["named"] or reports.with_status(before, "passed"):
        run_old = await old_run.prepare(old, new, change, before, after, policy.calls)
        if seeks_red:
            aligned = case_ids.aligned(before, after)
            await new.session.together(run_old, partial(first_try, on_old.beside(), change, aligned, after))
        old_on_new = await run_old()
    runs.problems += filter(None, [old_on_new.problem])
    if not before["named"] or old_on_new.report["problem"]:
        if old_on_new.report["problem"] or (old_on_new.report["exit_code"] and not before["exit_code"]):
            why = one_line(old_on_new.report["problem"] or "", 200)
            runs.problems.append(f"The old tests do not pass on the new code. {why}".strip())
        old_on_new = OldRun(commit=old_on_new.commit, report=before)
    if seeks_red:
        unmet = reports.unmet(reports.with_status(before, "passed"), old_on_new.report)
        broken = {before["results"][test]["file"] for test in unmet} & {
            r["file"] for r in after["results"].values()
        }
        (
            runs.red_to_green,
            flaky,
            problem,
            runs.red_by_assertion,
            runs.red_by_loading,
        ) = await find_red_to_green(on_old, new, change, case_ids.aligned(before, after), after, broken)
        runs.flaky += flaky
        runs.red_is_unknown = bool(problem)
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
            changed=change.source,
            settings_changed=bool(change.settings) or any(map(protection.changes_hooks, change.tests)),
            keep_cases=policy.keep_cases,
        )
    )
    await _confirm(base, Side(old, old_on_new.commit), old_on_new.report, policy, outcomes, runs)


async def _failures(
    base: Side, head: Side, policy: Policy, before: Report, after: Report, runs: Runs
) -> None:
    """Record what fails on the head as it is. `before` has the ids of `after`."""
    if after["problem"]:
        runs.failures[WHOLE_RUN] = after["problem"]
        return
    results, failed_before = after["results"], reports.was_red(before)
    failing = [
        test for test in reports.with_status(after, "failed") if not failed_before(test, results[test])
    ]
    runs.old_failures = [
        test for test in reports.with_status(after, "failed") if failed_before(test, results[test])
    ]
    suspects = {test for test in failing if reports.status(before, test) == "passed"}
    # Reruns cannot save a change whose own tests fail.
    if suspects and suspects == set(failing):
        runs.add(await flaky_tests(base, head, suspects, after))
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
    base: Side, head: Side, old_on_new: Report, policy: Policy, outcomes: old_tests.Outcomes, runs: Runs
) -> None:
    """Rerun each failing old test, so that a flaky one is not reported as a regression."""
    before = policy.baseline
    assert before
    named = [test for test in policy.must_pass if test in before["results"]]
    frozen = reports.unmet(reports.loaded(named, before, old_on_new), old_on_new)
    outcomes.regressions |= {
        test: f"must pass as it was, and does not: {why}" for test, why in frozen.items()
    }
    accused = [*outcomes.regressions, *outcomes.broken_promises]
    failed = {test for test in accused if reports.status(old_on_new, test) == "failed"}
    failed &= set(reports.with_status(before, "passed")) - set(runs.flaky)
    if failed:
        runs.add(await flaky_tests(base, head, failed, before))
    excused = set(runs.flaky)
    if gone := {test for test, why in outcomes.regressions.items() if why == reports.GONE}:
        # Some tests come and go on the untouched code too.
        again = await base.runner.run(base.commit, repeat=1)
        excused |= set() if again["problem"] or not again["named"] else gone - again["results"].keys()
    runs.failures |= {test: why for test, why in outcomes.regressions.items() if test not in excused}
    outcomes.broken_promises = {
        test: note for test, note in outcomes.broken_promises.items() if test not in excused
    }
    for test in await _failed_by_chance(base, head, outcomes.changed_behaviour, old_on_new, before):
        del outcomes.changed_behaviour[test]
    runs.old_tests = outcomes


async def _failed_by_chance(
    base: Side, head: Side, tests: Collection[str], old_on_new: Report, before: Report
) -> set[str]:
    """A replaced test decides nothing, so a second failure is enough to say that behaviour changed."""
    failed = [test for test in tests if reports.status(old_on_new, test) == "failed"]
    again = await head.statuses(failed, before, 1) if failed else {}
    doubtful = {test for test in again if again[test] == "passed"}
    return (await flaky_tests(base, head, doubtful, before)).flaky if doubtful else set()
