"""Finding the tests that fail on the old code and pass on the new, for no other reason than the change."""

from collections.abc import Collection
from typing import NamedTuple

from doggedly.base.text import one_line, plural
from doggedly.ecosystems.common.report import Report
from doggedly.judge.change import Change
from doggedly.judge.test_sources import TestVersions
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_MAX_SUSPECTS = 3
_MAX_SELECTED = 500


class RedToGreen(NamedTuple):
    tests: list[str]
    flaky: list[str]
    problem: str | None = None
    by_assertion: bool = False
    by_loading: bool = False


class _Plan(NamedTuple):
    commit: str
    """The old code with the new tests."""
    fresh: set[str]
    """The passing tests that did not pass before."""
    written: list[str]
    """Those, and the edited ones."""
    parts: list[tuple[list[str], list[str]]]
    """The files to run and the tests in them, from the narrowest to the whole suite."""
    needs_all: bool


async def first_try(old: SuiteRunner, change: Change, before: Report, after: Report) -> None:
    """Make the run with which `find_red_to_green` is likely to start, so that it can go beside others."""
    plan = await _plan(change, before, after, ())
    if (part := plan.parts[0])[0]:
        old.say("Running the new tests on the old code.")
        await _run(old, plan.commit, part, after, old.short_timeout)


async def _plan(change: Change, before: Report, after: Report, broken: Collection[str]) -> _Plan:
    versions, results = TestVersions(change.files), after["results"]
    passing = reports.with_status(after, "passed")
    fresh = {test for test in passing if reports.status(before, test) != "passed"}
    written = [test for test in passing if test in fresh or versions.edited(test, results[test]["file"])]
    files = {results[test]["file"] for test in fresh}
    if (commit := await change.new_tests_on_old_code()) != change.base:
        files |= {*broken, *(each["file"] for each in results.values() if versions.touches(each["file"]))}
    # Changed data or fixtures show only in the tests of other files.
    needs_all = "" in files or any(file.path not in files for file in change.tests)
    parts: list[tuple[list[str], list[str]]] = [(sorted(files), [])] if files and "" not in files else []
    # A test whose source is not found may have been edited.
    unknown = any(versions.touches(r["file"]) and not versions.new(t, r["file"]) for t, r in results.items())
    is_plain = all(versions.only_tests_differ(file) and versions.touches(file) for file in files)
    if (
        parts
        and 0 < len(written) <= _MAX_SELECTED
        and is_plain
        and not (needs_all or unknown or change.settings)
    ):
        parts.insert(0, (sorted({results[test]["file"] for test in written}), written))
    return _Plan(commit, fresh, written, [*parts, ([], [])], needs_all)


async def _run(
    runner: SuiteRunner, commit: str, part: tuple[list[str], list[str]], after: Report, timeout: float
) -> Report:
    if part[1]:
        report = await runner.rerun(commit, part[1], after, timeout=timeout, expects_failures=True)
    else:
        report = await runner.run(commit, part[0], timeout=timeout, expects_failures=True)
    return case_ids.aligned(report, after)


async def find_red_to_green(
    old: SuiteRunner, new: SuiteRunner, change: Change, before: Report, after: Report, broken: Collection[str]
) -> RedToGreen:
    """Run the new tests on the old code with `old`, and as a control on the new code with `new`.

    `before` has the ids of `after`. `broken` are the files of old tests that fail on the new code.
    """
    results, passing, timeout = after["results"], reports.with_status(after, "passed"), new.short_timeout
    commit, fresh, written, parts, needs_all = await _plan(change, before, after, broken)
    for only, select in parts:
        if not only and not needs_all:
            break
        old.say("Running the new tests on the old code.")
        report = await _run(old, commit, (only, select), after, timeout)
        scope = f" ({plural(len(select), 'test') if select else plural(len(only), 'file')})" if only else ""
        await old.announce(f"New tests on the old code{scope}", report)
        hung = await _never_end(old, commit, report, written, after) if report["problem"] else []
        # A test that fails may leave a server or a thread behind, so that its process never ends.
        lingers = "unfinished" in report and any(reports.status(report, each) == "failed" for each in written)
        if report["problem"] and not (hung or lingers):
            why = one_line(report["problem"].partition(" If they need")[0], 200)
            return RedToGreen([], [], f"The new tests gave no result on the old code. {why}")
        failed = [test for test in passing if reports.status(report, test) == "failed" and test not in hung]
        hidden = reports.is_unloaded(report)
        # Where a file does not load, its untouched tests say nothing about the change.
        unloaded = [test for test in written if test not in report["results"] and hidden(test, results[test])]
        flaky = await _pass_at_times(old, commit, failed, after, timeout)
        # These cannot run beside the new tests, so only the base can show that they did not fail by chance.
        mended = [test for test in unloaded if reports.status(before, test) == "failed"]
        flaky += await _pass_at_times(old, change.base, mended, after, timeout)
        red = {*failed, *unloaded, *hung} - {*flaky}
        if red and (select or (only and set(only) != {each["file"] for each in results.values()})):
            new.say("Running the same tests on the new code, as a control.")
            control = await _run(new, change.head, (only, select), after, timeout)
            if select and reports.unmet(red, control):
                continue  # they need the rest of their files
            red = {test for test in red if reports.status(control, test) == "passed"}
            needs_all = True  # they may need the state that another file leaves
        if red or flaky:
            asserted = any(not report["results"][test].get("crashed") for test in red.intersection(failed))
            asserted |= not red.isdisjoint(hung)  # a missing name raises an error, but ends no process
            # An edited test that merely does not load may be red only for a new one beside it.
            doubtful = {*unloaded} - fresh
            tests = sorted((test for test in passing if test in red), key=doubtful.__contains__)
            return RedToGreen(tests, flaky, None, asserted, bool(red) and red.issubset(unloaded))
    return RedToGreen([], [])


async def _never_end(
    runner: SuiteRunner, commit: str, report: Report, written: list[str], known: Report
) -> list[str]:
    """List the new or edited tests that hang or kill their process. If the runner does not say, try each."""
    if "unfinished" not in report:
        return []
    if named := [test for test in written if test in report["unfinished"]]:
        return named
    suspects = [test for test in written if test not in report["results"]]
    # It may be an old test that does not end, so a suspect has to do the same alone.
    for test in suspects[:_MAX_SUSPECTS]:
        if "unfinished" in await runner.rerun(commit, [test], known, timeout=runner.short_timeout):
            return [test]
    return []


async def _pass_at_times(
    runner: SuiteRunner, commit: str, tests: list[str], known: Report, timeout: float
) -> list[str]:
    if not tests:
        return []
    again = await runner.rerun(commit, tests, known, repeat=1, timeout=timeout, expects_failures=True)
    passed = set(reports.with_status(case_ids.aligned(again, known), "passed"))
    return [test for test in tests if test in passed]
