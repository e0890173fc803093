"""Measuring whether the tests hold a change in place: they run it, and they catch its mutants."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from doggedly.ecosystems.common.report import Report
from doggedly.judge import coverage
from doggedly.judge.change import Change, SourceFile
from doggedly.judge.coverage import Measured
from doggedly.judge.mutation import Mutation, Trials
from doggedly.judge.verdict import CoverageResult, Survivor
from doggedly.testrun.session import SuiteRunner


@dataclass(kw_only=True)
class Strength:
    """What coverage and mutants showed."""

    only_tests: bool = False
    """The change is nothing but tests, so the code that was measured is the code that they test."""
    has_code: bool = True
    """False if those tests name no function to measure."""
    files: Sequence[SourceFile] = ()
    measured: Measured = field(default_factory=Measured)
    abstract: set[tuple[str, int]] = field(default_factory=set)
    """The changed lines of methods that are there only to be overridden, which `files` leaves out."""
    unreached: bool = False
    """The tests that went from red to green run none of the changed functions."""
    trials: Trials | None = None
    """None if mutants are switched off."""

    @property
    def coverage(self) -> CoverageResult | None:
        return coverage.summarise(self.files, self.measured, only_tests=self.only_tests)


async def measure(
    runner: SuiteRunner,
    change: Change,
    before: Report | None,
    after: Report,
    red_to_green: Sequence[str],
    survivors: Sequence[Survivor],
) -> Strength | None:
    """Measure coverage and try mutants. Returns None if there is neither changed code nor a new test."""
    if change.source.differs:
        if not change.source.files:
            return None
        found, tests = await _of_code(runner, change, after, red_to_green), red_to_green
    elif written := coverage.written_tests(change, before, after):
        if not (files := await coverage.subjects(change, written.values())):
            return Strength(only_tests=True, has_code=False)
        tests = list(written)
        measured = await coverage.measure(runner, change.head, files, after, tests)
        found = Strength(only_tests=True, files=coverage.reached(files, measured), measured=measured)
    else:
        return None
    found.trials = await Mutation(
        runner=runner,
        head=change.head,
        files=found.files,
        after=after,
        measured=found.measured,
        new_tests=tests,
        others_count=not found.only_tests,
        survivors=survivors,
    ).run()
    return found


async def _of_code(runner: SuiteRunner, change: Change, after: Report, new_tests: Sequence[str]) -> Strength:
    measured = await coverage.measure(runner, change.head, change.source.files, after, ())
    files = coverage.without_abstract(change.source.files, measured)
    pairs = zip(change.source.files, files, strict=True)
    abstract = {(whole.path, line) for whole, kept in pairs for line in whole.lines - kept.lines}
    found = Strength(files=files, measured=measured, abstract=abstract)
    summary = found.coverage
    all_run = not summary or not (
        summary["untested_functions"] or (summary["changed"] and not summary["run"])
    )
    if all_run and _seem_unreached(files, measured, new_tests):
        # Behind a cache, code runs only for the earlier tests. Alone, the new ones would run it.
        alone = await coverage.measure(runner, change.head, files, after, new_tests)
        found.unreached = not any(each.functions for each in coverage.reached(files, alone))
        found.measured = measured if found.unreached else measured.without_tests()
    return found


def _seem_unreached(files: Sequence[SourceFile], measured: Measured, new_tests: Sequence[str]) -> bool:
    """Tell whether only old tests run the changed functions, where the coverage tool can say."""
    by_function = [
        measured.tests_that_run(file.path, each.body, new_tests) for file in files for each in file.functions
    ]
    outside = any(not file.function_at(line) for file in files for line in file.lines)
    by_others = all(tests and set(tests).isdisjoint(new_tests) for tests in by_function)
    return bool(new_tests) and not outside and by_others
