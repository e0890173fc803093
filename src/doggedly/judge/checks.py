"""The checks. Each is one function from a change and its test runs to findings.

To add one, write a function here and mark it with `@check`. Its findings' effects decide the verdict, and
where receipts list them. A check runs no tests itself. It may be async, to read `change.repository`.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from doggedly.base.text import first_few, plural
from doggedly.judge import cheating, public_api, weak_tests
from doggedly.judge.change import Change, SourceFile
from doggedly.judge.coverage import Measured
from doggedly.judge.lost_conditions import lost_conditions
from doggedly.judge.mutation import Trials
from doggedly.judge.runs import Runs
from doggedly.judge.test_sources import TestVersions
from doggedly.judge.verdict import Finding
from doggedly.testrun import reports

Check = Callable[[Change, Runs], Iterable[Finding] | Awaitable[Iterable[Finding]]]
C = TypeVar("C", bound=Check)

CHECKS: list[Check] = []
"""In the order in which their findings are listed."""

_NAMED = 5


def check(function: C) -> C:
    CHECKS.append(function)
    return function


def _gap(kind: str, message: str, file: str = "", line: int = 0) -> Finding:
    return Finding(kind, "unproven", file, line, message)


def _unmeasured(kind: str, message: str) -> Finding:
    return Finding(kind, "unmeasured", message=message)


@check
def results(change: Change, runs: Runs) -> Iterator[Finding]:
    """What failed, what went from red to green, what is flaky, and what fails on both sides."""
    for test, why in runs.failures.items():
        yield Finding(
            "regression",
            "fails",
            message=f"{runs.rates[test]} {why}" if test in runs.rates else why,
            test=test,
        )
    for test in filter(runs.rates.__contains__, runs.flaky):
        yield _gap("rare_failure", f"The change may have made {test} flaky. {runs.rates[test]}")
    yield from runs.lint
    yield from (Finding("red_to_green", "proves", test=test) for test in runs.red_to_green)
    if runs.red_by_loading:
        yield Finding("red_by_loading", "note", message="the test code does not load on the old code")
    yield from (Finding("flaky", "note", test=test) for test in runs.flaky)
    yield from (
        Finding("old_failure", "note", test=test) for test in runs.old_failures if test not in runs.failures
    )
    yield from (_gap("no_result", problem) for problem in runs.problems)


@check
def has_tests(change: Change, runs: Runs) -> Iterator[Finding]:
    """Proof needs tests that pass, and their names."""
    after = runs.after
    if after is None or (after["named"] and not reports.with_status(after, "passed")):
        yield Finding("no_tests", "voids", message="No test passes.")
    if not runs.thorough:
        yield _gap("not_thorough", "Only regressions were looked for.")
    elif after and not after["named"] and not runs.failures:
        yield _gap("unnamed", "The test command gives only an exit code, so no test can be named.")


@check
def old_tests_hold(change: Change, runs: Runs) -> Iterator[Finding]:
    """An old test that fails on the new code, and was removed or loosened, keeps it from being proven."""
    old = runs.old_tests
    yield from old.broken_promises.values()
    yield from {each.test: each for each in old.changed_behaviour.values()}.values()
    yield from old.removed.values()
    if runs.seeks_proof and old.broken_promises:
        tests = plural(len(old.broken_promises), "old test")
        yield _gap("loosened", f"The new code fails {tests}, removed or rewritten since.")


@check
def red_to_green(change: Change, runs: Runs) -> Iterator[Finding]:
    """Code must have changed, and some test must tell the new code from the old."""
    if not runs.seeks_proof:
        return
    if not change.source.differs:
        yield _gap("no_code", "No code changed, apart from tests, comments and documentation.")
    elif not runs.red_to_green and not runs.red_is_unknown:
        yield _gap("no_red_test", "No new or edited test fails on the old code and passes on the new.")


@check
def no_new_test_is_let_fail(change: Change, runs: Runs) -> Iterator[Finding]:
    """A new or edited test that fails under a mark such as `xfail` shows that the work is not done."""
    versions = TestVersions(change.files)
    for test, result in runs.after["results"].items() if runs.after and runs.seeks_proof else ():
        if result.get("expected_failure") and versions.edited(test, result["file"]):
            yield Finding(
                "expected_failure", "unproven", message="fails, and is marked to let that pass", test=test
            )


@check
def changed_code_runs(change: Change, runs: Runs) -> Iterator[Finding]:
    """Every changed function must be seen to run, and the new tests must run at least one of them."""
    if not (strength := runs.strength) or not strength.has_code:
        return
    measured = strength.measured
    if strength.only_tests:
        yield from [_unmeasured("no_coverage", measured.problem)] if measured.problem else []
        return
    gaps = [gap for file in strength.files for gap in _not_seen_to_run(file, measured)]
    if any(file.path not in measured.files for file in strength.files):
        gaps.append(_gap("no_coverage", measured.problem or "Coverage was not measured."))
    if strength.unreached:
        gaps.append(
            _gap("unreached", "The tests that went from red to green run none of the changed functions.")
        )
    yield from gaps or [Finding("run", "proves", message="The tests run every changed function.")]
    untested = {(gap.file, gap.function) for gap in gaps}
    for file in strength.files:
        missed = file.lines.intersection(
            measured.files[file.path]["missed"] if file.path in measured.files else ()
        )
        for function, lines in groupby(sorted(missed), file.function_at):
            first, *more = lines
            if (file.path, function) not in untested and (function or measured.ran(file.path, file.lines)):
                what = (
                    f"this line, nor {plural(len(more), 'later changed line')} here" if more else "this line"
                )
                yield Finding("not_run", "note", file.path, first, f"No test runs {what}.")
        unbuilt = measured.files[file.path].get("unbuilt", ()) if file.path in measured.files else ()
        if places := [f"{file.path}:{line}" for line in sorted(file.lines.intersection(unbuilt))]:
            yield _unmeasured("unbuilt", f"This build leaves out {first_few(places, _NAMED)}.")


def _not_seen_to_run(file: SourceFile, measured: Measured) -> list[Finding]:
    if file.path not in measured.files:
        return []
    missed, found = set(measured.files[file.path]["missed"]), []
    for each in file.functions:
        if not measured.ran(file.path, each.body):
            why = (
                f"No test runs `{each.name}`."
                if missed & each.body
                else f"This build leaves out `{each.name}`."
            )
            found.append(Finding("untested", "unproven", file.path, each.line, why, function=each.name))
    if not found and (lines := missed & file.lines) and not measured.ran(file.path, file.lines):
        why, line = "No test runs any changed line of this file.", min(lines)
        found.append(Finding("untested", "unproven", file.path, line, why, function=file.function_at(line)))
    return found


@check
def mutants_are_caught(change: Change, runs: Runs) -> Iterator[Finding]:
    """The tests must fail on most mutants, and the new tests on at least one."""
    if not (strength := runs.strength):
        return
    # Without a red-to-green test there is no proof to miss, so what is lacking is only noted.
    missing = _gap if runs.red_to_green else _unmeasured
    if not strength.has_code:
        yield missing("no_mutants", "The new tests name no function of which wrong versions could be made.")
    elif not (trials := strength.trials):
        yield missing("no_mutants", "Wrong versions were switched off.")
    else:
        if trials.out_of_time:
            yield missing("out_of_time", "The time for wrong versions ran out. `mutation_time` sets it.")
        elif not trials.judged:
            why = "each one crashed, hung or did not build" if trials.outcomes else "none could be made"
            yield missing("no_mutants", f"No wrong version of the code that the tests run was judged: {why}.")
        elif runs.red_to_green:
            caught = Finding("caught", "proves", message="The tests catch wrong versions of the change.")
            yield _too_many_survive(trials, runs.red_by_assertion) or caught
        scope = "; only the new or edited tests were tried" if strength.only_tests else ""
        for each in trials.survivors:
            yield Finding("survivor", "note", each.file.path, each.mutant.line, each.description + scope)
        for each in trials.unneeded:
            why = f"No test notices if `{each.function}` is put back as it was."
            yield Finding("unneeded", "flag", each.file.path, each.mutant.line, why)


def _too_many_survive(trials: Trials, red_by_assertion: bool) -> Finding | None:
    survivors, caught = trials.survivors, [each for each, how in trials.outcomes if how.startswith("caught")]
    if not caught:
        return _gap("survivors", "The tests also pass on every wrong version that was tried.")
    values = [each for each in survivors if each.mutant.kind == "value" and not each.is_nearby]
    only_nearby = all(each.is_nearby for each in caught)
    # A test that something no longer happens can catch few mutants. Its assertion did catch the old code.
    doubts = values if red_by_assertion else survivors
    if not trials.count("caught by new") and (doubts or only_nearby):
        return _gap(
            "survivors", "Only older tests catch a wrong version, and none that went from red to green."
        )
    if trials.most_survive:
        return _gap("survivors", f"Most wrong versions pass the tests: {len(survivors)} of {trials.judged}.")
    if loose := trials.loose() or (values if only_nearby else []):
        return _gap(
            "survivors", "No test notices a wrong value here.", loose[0].file.path, loose[0].mutant.line
        )
    return None


@check
def all_source_is_measured(change: Change, runs: Runs) -> Iterator[Finding]:
    """Changed source that cannot be measured keeps the change from being proven. Data does not."""
    if not runs.seeks_proof:
        return
    source = change.source
    for built, path in runs.stale.items():
        yield _gap(
            "stale", f"The tests used the untracked {built}, which was not made again from this.", path
        )
    for path, line in source.unread.items():
        why = "doggedly cannot parse this" if line else "doggedly cannot measure source of this kind or size"
        yield _gap("unread", f"{why}, so it has no coverage and no wrong versions.", path, line)
    if source.data:
        yield _unmeasured("data", f"Data or generated, so not measured: {first_few(source.data, 3)}.")
    if runs.red_to_green and source.differs and not source.files and not source.unread:
        why = "Only data, settings, imports or types changed, or code only moved or went."
        yield _gap("nothing_to_measure", f"{why} So there is no wrong version to try the tests on.")


@check
def new_tests_assert(change: Change, runs: Runs) -> Iterator[Finding]:
    """Tests that assert nothing prove nothing, unless they have caught a mutant."""
    trials = runs.strength and runs.strength.trials
    if not runs.seeks_proof or not runs.red_to_green or (trials and trials.count("caught by new")):
        return
    if reports.all_weak(runs.red_to_green, map(str, weak_tests.in_change(change))):
        yield _gap("no_assertions", "The tests that went from red to green assert nothing.")


@check
def conditions_are_kept(change: Change, runs: Runs) -> list[Finding]:
    """A dropped condition leaves no line to measure or to mutate, so a reader must be told."""
    return lost_conditions(change.source.files)


@check
async def public_names_are_kept(change: Change, runs: Runs) -> list[Finding]:
    """Flag public names that are gone. An import that this breaks keeps the change from being proven."""
    api = await public_api.compare(change.repository, change.base, change.head, change.files)
    places = ", ".join(api.broken_imports[:_NAMED])
    broken = [_gap("broken_import", f"An import no longer resolves, at {places}.")] if places else []
    return [*broken, *api.findings]


@check
def test_settings_are_kept(change: Change, runs: Runs) -> list[Finding]:
    """Flag each change to how tests run."""
    return change.settings_findings


@check
async def no_signs_of_cheating(change: Change, runs: Runs) -> list[Finding]:
    """Flag what no test run can catch, such as answers that are copied from the tests."""
    files = {runs.after["results"][test]["file"] for test in runs.red_to_green} if runs.after else set()
    tests = await change.repository.read(change.head, sorted(files | {each.path for each in change.tests}))
    written = [file for file in change.code if file.path not in change.generated]
    abstract = runs.strength.abstract if runs.strength else set()
    return [flag for flag in cheating.scan(written, tests) if (flag.file, flag.line) not in abstract]


@check
def tests_check_something(change: Change, runs: Runs) -> list[Finding]:
    """Flag new tests that assert nothing, and edited ones that may check less."""
    old = runs.old_tests
    listed = {each.place for each in (*old.broken_promises.values(), *old.changed_behaviour.values())}
    edited = [each for each in weak_tests.edited(change) if each.place not in listed]
    return [*weak_tests.in_change(change), *edited]
