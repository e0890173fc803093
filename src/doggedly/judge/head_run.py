"""The one whole run of the new code, which measures coverage too."""

from doggedly.base.text import first_few
from doggedly.ecosystems.common.report import Report
from doggedly.judge import coverage
from doggedly.judge.change import Change
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner


async def first_run(runner: SuiteRunner, change: Change) -> Report:
    runner.say(f"Running {_subject(runner).lower()} on the change.")
    return await runner.run(change.head, cover=_cover(runner, change), confirmed_later=True)


async def run_head(runner: SuiteRunner, change: Change, before: Report | None) -> Report:
    """Run the suite. What fails only when it is measured, or beside other runs, is not held against it."""
    first = await first_run(runner, change)
    await runner.announce(_subject(runner), first)
    is_disturbed, cover = runner.was_disturbed, _cover(runner, change)
    after = first.copy()
    after.pop("coverage", None)
    # Measuring may be what kept the run from ending.
    is_cut_short = bool(cover) and "unfinished" in after
    if is_cut_short or ((cover or is_disturbed) and not await _holds(runner, change.head, after, before)):
        runner.say("Running them again, alone and unmeasured.")
        plain = case_ids.aligned(await runner.run(change.head, repeat=1), after)
        await runner.announce(f"{_subject(runner)}, again", plain)
        unsteady = [
            test for test in reports.with_status(after, "failed") if reports.status(plain, test) == "passed"
        ]
        if cover and unsteady:
            measured = case_ids.aligned(
                await runner.run(change.head, select=unsteady, cover=cover, repeat=1), after
            )
            unsteady = [test for test in unsteady if reports.status(measured, test) == "passed"]
        # These stay failed, so that their reruns can tell whether the change has made them flaky.
        kept = [test for test in unsteady if not is_disturbed or (before and test in before["results"])]
        if excused := [test for test in unsteady if test not in kept]:
            why = (
                f"These tests failed at first, and passed when the suite ran alone: {first_few(excused, 5)}."
            )
            await runner.session.log("notice", why, None)
        after = plain | {"results": plain["results"] | {test: after["results"][test] for test in kept}}
    await runner.remember(change.head, after)
    return after


def _subject(runner: SuiteRunner) -> str:
    return "The chosen tests" if "part" in runner.suite else "The whole suite"


def _cover(runner: SuiteRunner, change: Change) -> dict[str, list[int]] | None:
    is_wanted = runner.session.settings.coverage and runner.can_measure
    return (coverage.lines_to_cover(change.source.files) or None) if is_wanted else None


async def _holds(runner: SuiteRunner, head: str, after: Report, before: Report | None) -> bool:
    """Tell whether all that is worse than before is seen again in a plain run of those tests."""
    old = case_ids.aligned(before, after) if before else reports.no_tests()
    if after["problem"]:
        return True  # a run that ended has been repeated unmeasured already, and a crowded one alone
    worse = {
        test: result["status"]
        for test, result in after["results"].items()
        if result["status"] != "passed"
        and reports.status(old, test) != result["status"]
        and (result["status"] == "failed" or test in old["results"])
    }
    if not worse:
        return not after["exit_code"] or bool(reports.with_status(after, "failed"))
    runner.say("Running the tests that did not pass again, alone and unmeasured.")
    again = case_ids.aligned(await runner.rerun(head, sorted(worse), after, repeat=1), after)
    return all(reports.status(again, test) == status for test, status in worse.items())
