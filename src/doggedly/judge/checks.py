"""The checks. Each is one function from a change and its test runs to findings.

To add one, write a function here and mark it with `@check`. Its findings' effects decide the verdict, and
where receipts list them. A check runs no tests itself. It may be async, to read `change.repository`.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import TypeVar

from doggedly.base.text import first_few, plural
from doggedly.judge import cheating, public_api, weak_tests
from doggedly.judge.change import Change
from doggedly.judge.lost_conditions import lost_conditions
from doggedly.judge.mutation import Trials
from doggedly.judge.runs import Runs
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


def _gap(kind: str, message: str) -> Finding:
    return Finding(kind, "unproven", message=message)


def _unmeasured(kind: str, message: str) -> Finding:
    return Finding(kind, "unmeasured", message=message)


@check
def results(change: Change, runs: Runs) -> Iterator[Finding]:
    """What failed, what went from red to green, and what is flaky."""
    yield from (Finding("regression", "fails", message=why, test=test) for test, why in runs.failures.items())
    yield from (Finding("red_to_green", "proves", test=test) for test in runs.red_to_green)
    yield from (Finding("flaky", "note", test=test) for test in runs.flaky)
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
        yield _gap("loosened", f"The new code fails {tests}, removed or loosened since.")


@check
def red_to_green(change: Change, runs: Runs) -> Iterator[Finding]:
    """Code must have changed, and some test must tell the new code from the old."""
    if not runs.seeks_proof:
        return
    if not change.source.differs:
        yield _gap("no_code", "No code changed, apart from tests, comments and documentation.")
    elif not runs.red_to_green:
        yield _gap("no_red_test", "No new or edited test fails on the old code and passes on the new.")


@check
def changed_code_runs(change: Change, runs: Runs) -> Iterator[Finding]:
    """The tests must run every changed function, and the new ones at least one of them."""
    if not (strength := runs.strength):
        return
    if strength.coverage_problem:
        yield _unmeasured("no_coverage", strength.coverage_problem)
    if strength.only_tests or not (coverage := strength.coverage):
        return
    if functions := coverage["untested_functions"]:
        named = [f"`{each['name']}` ({each['file']}:{each['line']})" for each in functions]
        yield _gap("untested", f"No test runs {first_few(named, _NAMED)}.")
    elif coverage["changed"] and not coverage["run"]:
        yield _gap("untested", "No test runs any changed line.")
    elif strength.unreached:
        yield _gap("unreached", "The tests that went from red to green run none of the changed functions.")


@check
def mutants_are_caught(change: Change, runs: Runs) -> Iterator[Finding]:
    """The tests must fail on most mutants, and the new tests on at least one."""
    if not (strength := runs.strength):
        return
    if not strength.has_code:
        yield _unmeasured(
            "no_mutants", "The new tests name no function of which wrong versions could be made."
        )
    elif not (trials := strength.trials):
        yield _unmeasured("no_mutants", "Wrong versions were switched off.")
    else:
        if trials.out_of_time:
            yield _unmeasured("out_of_time", "The time for wrong versions ran out. `mutation_time` sets it.")
        elif len(trials.outcomes) == trials.count("discarded"):
            yield _unmeasured(
                "no_mutants", "No wrong version of these lines could be made, or none that runs."
            )
        if runs.red_to_green and not strength.only_tests and (why := _too_many_survive(trials)):
            yield _gap("survivors", why)


def _too_many_survive(trials: Trials) -> str | None:
    judged = [(each, outcome) for each, outcome in trials.outcomes if outcome != "discarded"]
    wrong = [outcome for each, outcome in judged if each.mutant.kind != "undo"]
    if "survived" in wrong and "caught by new" not in wrong:
        return "The tests that went from red to green also pass on every wrong version that was tried."
    if 2 * (survived := wrong.count("survived")) > len(wrong):
        return f"Most wrong versions pass the tests: {survived} of {len(wrong)}."
    held = {(each.file.path, each.function) for each, outcome in judged if outcome != "survived"}
    loose = {
        f"`{each.function}` ({each.file.path}:{each.mutant.line})"
        for each, _ in judged
        if each.mutant.kind == "value"
        and each.is_in_new_function
        and (each.file.path, each.function) not in held
    }
    return f"No test notices a wrong value in the new {first_few(sorted(loose), _NAMED)}." if loose else None


@check
def unmeasured_code(change: Change, runs: Runs) -> Iterator[Finding]:
    """Name the changed code for which there is neither coverage nor a mutant."""
    if not runs.seeks_proof:
        return
    if others := change.source.others:
        yield _unmeasured("unread", f"No coverage or wrong versions for {first_few(others, 3)}.")
    elif change.source.differs and not change.source.files:
        yield _unmeasured(
            "only_moved",
            "Code was only imported, moved or deleted, so there is no coverage and no wrong version.",
        )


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
    return cheating.scan(change.code, tests)


@check
def tests_check_something(change: Change, runs: Runs) -> list[Finding]:
    """Flag new tests that assert nothing, and edited ones that may check less."""
    old = runs.old_tests
    listed = {each.place for each in (*old.broken_promises.values(), *old.changed_behaviour.values())}
    edited = [each for each in weak_tests.edited(change) if each.place not in listed]
    return [*weak_tests.in_change(change), *edited]
