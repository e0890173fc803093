"""Whether the tests hold a change in place: they run it, and they catch a wrong version of it."""

from collections.abc import Sequence

from doggedly.base.text import first_few
from doggedly.ecosystems.common.report import Report
from doggedly.judge import coverage
from doggedly.judge.change import SourceFile
from doggedly.judge.coverage import Measured
from doggedly.judge.mutation import Mutation, Trials
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.judge.verdict import Verdict

_NAMED = 5
_UNREACHED = "The tests that went from red to green run none of the changed functions."


async def check(
    runner: SuiteRunner,
    head: str,
    files: Sequence[SourceFile],
    after: Report,
    verdict: Verdict,
    *,
    new_tests: Sequence[str],
    only_tests: bool,
) -> bool:
    """Adds its findings to `verdict`. Returns whether one of `new_tests` caught a wrong version."""
    settings = runner.context.settings
    off = Measured(problem="Coverage was switched off.")
    select = new_tests if only_tests else ()
    measured = await coverage.measure(runner, head, files, after, select) if settings.coverage else off
    files = coverage.reached(files, measured) if only_tests else files
    verdict["not_checked"] += filter(None, [measured.problem])
    verdict["coverage"] = coverage.summarise(files, measured, only_tests=only_tests)
    if not only_tests:
        if gaps := _coverage_gaps(verdict):
            verdict["gaps"] += gaps
        elif _seem_unreached(files, measured, new_tests):
            # Behind a cache, code runs only for the earlier tests. Alone, the new ones would run it.
            alone = await coverage.measure(runner, head, files, after, new_tests)
            if any(each.functions for each in coverage.reached(files, alone)):
                measured = measured.without_tests()
            else:
                verdict["gaps"].append(_UNREACHED)
    if not settings.mutants:
        verdict["not_checked"].append("Wrong versions were switched off.")
        return False
    mutation = Mutation(
        runner=runner,
        head=head,
        after=after,
        measured=measured,
        new_tests=new_tests,
        others_count=not only_tests,
    )
    trials = await mutation.run(files)
    verdict["mutants"] = trials.result()
    if trials.out_of_time:
        verdict["not_checked"].append("The time for wrong versions ran out. `mutation_time` sets it.")
    elif len(trials.outcomes) == trials.count("discarded"):
        verdict["not_checked"].append("No wrong version of these lines could be made, or none that runs.")
    if new_tests and not only_tests:
        verdict["gaps"] += _mutation_gaps(trials)
    return bool(trials.count("caught by new"))


def _coverage_gaps(verdict: Verdict) -> list[str]:
    found = verdict["coverage"]
    if found and (functions := found["untested_functions"]):
        named = [f"`{each['name']}` ({each['file']}:{each['line']})" for each in functions]
        return [f"No test runs {first_few(named, _NAMED)}."]
    return ["No test runs any changed line."] if found and found["changed"] and not found["run"] else []


def _seem_unreached(files: Sequence[SourceFile], measured: Measured, new_tests: Sequence[str]) -> bool:
    """Known only where the tool says which test ran which line, and only for lines inside functions."""
    by_function = [
        measured.tests_that_run(file.path, each.body, new_tests) for file in files for each in file.functions
    ]
    outside = any(not file.function_at(line) for file in files for line in file.lines)
    by_others = all(tests and set(tests).isdisjoint(new_tests) for tests in by_function)
    return bool(new_tests) and not outside and by_others


def _mutation_gaps(trials: Trials) -> list[str]:
    shown = [(each, outcome) for each, outcome in trials.outcomes if outcome != "discarded"]
    wrong = [outcome for each, outcome in shown if each.mutant.kind != "undo"]
    if "survived" in wrong and "caught by new" not in wrong:
        return ["The tests that went from red to green also pass on every wrong version that was tried."]
    if 2 * (survived := wrong.count("survived")) > len(wrong):
        return [f"Most wrong versions pass the tests: {survived} of {len(wrong)}."]
    held = {(each.file.path, each.function) for each, outcome in shown if outcome != "survived"}
    loose = {
        f"`{each.function}` ({each.file.path}:{each.mutant.line})"
        for each, _ in shown
        if each.mutant.kind == "value"
        and each.is_in_new_function
        and (each.file.path, each.function) not in held
    }
    return [f"No test notices a wrong value in the new {first_few(sorted(loose), _NAMED)}."] if loose else []
