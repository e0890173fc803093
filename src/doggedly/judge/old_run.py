"""Running the old tests on the new code. Where it can, this takes their results from the head's own run."""

import posixpath
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from doggedly.base.encoding import decode
from doggedly.base.errors import ToolError
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.language import LoadStep
from doggedly.ecosystems.common.reach import CallMap, CannotTell
from doggedly.ecosystems.common.report import Report
from doggedly.git.changes import FileChange
from doggedly.judge import coverage
from doggedly.judge.change import Change
from doggedly.judge.paths import is_test
from doggedly.judge.quick import part_of
from doggedly.judge.test_sources import TestVersions
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_MAX_SELECTED = 500
_MAX_IMPORTS = 20_000
_WORTH_NARROWING = 3
"""With fewer seconds of tests than this, finding out which of them reach the change saves nothing."""


@dataclass(frozen=True, kw_only=True)
class OldRun:
    commit: str
    report: Report
    problem: str | None = None
    """A sentence, if the run was not quite the one that was wanted."""


class Doubtful(NamedTuple):
    """The old tests whose result on the new code may differ from that in the head's run."""

    files: list[str]
    tests: list[str]
    """None of them stands for all in those files."""


async def prepare(
    old: SuiteRunner, new: SuiteRunner, change: Change, before: Report, after: Report, calls: CallMap | None
) -> Callable[[], Awaitable[OldRun]]:
    """Find what has to run, and return the function that runs it. Its report has the ids of `before`."""
    commit, same = await change.old_tests_on_new_code(), case_ids.aligned(after, before)
    part = await _doubtful(new, change, commit, before, same, calls) if old.suite == new.suite else None
    return partial(_run, old, new, change, commit, part, before, same)


async def _run(
    old: SuiteRunner,
    new: SuiteRunner,
    change: Change,
    commit: str,
    part: Doubtful | None,
    before: Report,
    same: Report,
) -> OldRun:
    if commit == change.head and old.suite == new.suite:
        return OldRun(commit=commit, report=same)
    old.say("Running the old tests on the new code.")
    if part and (report := await _with_part(old, change.base, commit, part, before, same)):
        return OldRun(commit=commit, report=report)
    report, problem = await old.run(commit, confirmed_later=True), None
    ran = any(not result.get("unloaded") for result in report["results"].values())
    if change.settings and before["named"] and not ran:
        problem = "The old test settings cannot run the new code, so the old tests ran with the new settings."
        commit = await change.old_tests_on_new_code(old_settings=False)
        report = await replace(old, suite=new.suite).run(commit)
    await old.announce("Old tests on the new code", report)
    return OldRun(commit=commit, report=case_ids.aligned(report, before), problem=problem)


async def _with_part(
    old: SuiteRunner, base: str, commit: str, part: Doubtful, before: Report, same: Report
) -> Report | None:
    """Return None if the part cannot stand for the whole, as when its tests need what others set up."""
    asked = part.tests or [test for test, each in before["results"].items() if each["file"] in part.files]
    results = {test: result for test, result in same["results"].items() if test in before["results"]}
    if not asked:
        return same | {"results": results}
    report = await old.run(commit, part.files, select=part.tests, confirmed_later=True)
    await old.announce("Old tests on the new code, as far as they may differ", report)
    aligned = case_ids.aligned(
        report, before | {"results": {test: before["results"][test] for test in asked}}
    )
    if report["problem"]:
        return None
    if unmet := list(reports.unmet(set(asked).intersection(reports.with_status(before, "passed")), aligned)):
        # The control: the same part of the suite passes on the old code.
        control = await old.run(base, part.files, select=part.tests)
        if reports.unmet(unmet, case_ids.aligned(control, before)):
            return None
    kept = {test: results[test] for test in results.keys() - set(asked)}
    return aligned | {"results": kept | aligned["results"]}


async def _doubtful(
    runner: SuiteRunner, change: Change, commit: str, before: Report, same: Report, calls: CallMap | None
) -> Doubtful | None:
    """None stands for all. `same` is the head's report, with the ids of `before`."""
    if not (undone := await change.repository.changes(commit, change.head)):
        return None
    paths, results = {file.path for file in undone}, before["results"]
    with_tests = {each["file"] for report in (before, same) for each in report["results"].values()}
    if change.settings or not before["named"] or "" in with_tests or not paths <= with_tests:
        return None
    if await _are_imported(change, paths):
        return None
    versions = TestVersions(undone)
    if runner.keeps_apart:
        places = set(map(posixpath.dirname, paths)) if runner.keeps_apart == "folders" else set()
        files = {each["file"] for each in results.values()}
        files = {file for file in files if file in paths or posixpath.dirname(file) in places}
        tests = [test for test, each in results.items() if each["file"] in files]
        others = [test for test in tests if not versions.is_same_example(test, results[test]["file"])]
        return Doubtful(sorted(files), others if len(others) < min(len(tests), _MAX_SELECTED) else [])
    reworked = {path for path in paths if not versions.only_tests_differ(path)}
    edited = {
        test
        for test, each in (results | same["results"]).items()
        if each["file"] in reworked or not versions.same(test, each["file"])
    }
    edited |= results.keys() - same["results"].keys()
    # In one process, new test code can hide the failure of any old test that runs after it.
    later = set(dropwhile(lambda test: test not in edited, same["results"]))
    if not await _load_alike(change, commit, undone):
        later = set(results)
    if runner.seconds * len(later) > _WORTH_NARROWING * len(results):
        later &= await _reaching(runner, change, commit, before, calls)
    # With all of a function's cases, or one that is gone could be taken for another under a new id.
    functions = set(map(case_ids.function_of, edited | later))
    tests = [test for test in results if case_ids.function_of(test) in functions]
    if len(tests) == len(results):
        return None
    return Doubtful(sorted({results[test]["file"] for test in tests}), tests)


async def _load_alike(change: Change, commit: str, undone: list[FileChange]) -> bool:
    """Tell whether loading the new test files does no more, and no less, than loading the old ones."""
    steps = set[LoadStep]()
    for file in undone:
        if (language := language_of(file.path)) is None:
            return False
        old, new = (set(language.load_steps(decode(side or b""))) for side in (file.old, file.new))
        steps |= old ^ new
    if not all(step.is_import for step in steps):
        return False
    # One of the project's modules may act as it loads, unless tests on both sides load it anyway.
    files = await change.repository.files(change.head)
    modules = {part for path in files if language_of(path) for part in posixpath.splitext(path)[0].split("/")}
    loaded = modules.intersection(re.findall(r"[\w-]+", " ".join(step.text for step in steps)))
    pattern = rf"^(?:import|from|.*\brequire)\b.*\b(?:{'|'.join(sorted(loaded))})\b"
    for side in (commit, change.head) if loaded else ():
        try:
            hits = await change.repository.search(side, pattern, limit=_MAX_IMPORTS)
        except ToolError:
            return False
        lines = "\n".join(line for path, _, line in hits if is_test(path))
        if not all(re.search(rf"\b{module}\b", lines) for module in loaded):
            return False
    return True


async def _are_imported(change: Change, paths: set[str]) -> bool:
    """Tell whether another file may take helpers from one of these."""
    stems = "|".join(re.escape(posixpath.splitext(posixpath.basename(path))[0]) for path in sorted(paths))
    pattern = rf"\b(?:import|from|require|mod|include|path)\b.*\b(?:{stems})\b"
    try:
        hits = await change.repository.search(change.head, pattern)
    except ToolError:
        return True
    suffixes = {posixpath.splitext(path)[1] for path in paths} - {".go"}
    return any(path not in paths and path.endswith(tuple(suffixes)) for path, _, _ in hits)


async def _reaching(
    runner: SuiteRunner, change: Change, commit: str, before: Report, calls: CallMap | None
) -> set[str]:
    """List the old tests that ran a changed function, and those that a new test may have kept from it."""
    results, found = before["results"], set[str]()
    sources = change.source.files
    covered = (await coverage.measure(runner, change.head, sources, before, ())).files if sources else {}
    for file in sources:
        seen = covered.get(file.path)
        if seen is None or "outside" not in seen or any(map(file.function_at, seen["outside"])):
            return set(results)
        found.update(seen["tests"])
    try:
        part = await part_of(runner.suite, change, commit, calls)
    except CannotTell:
        return set(results)
    files, skip = set(part["files"]), set(part["skip"])
    by_text = {
        t for t, each in results.items() if each["file"] in files and case_ids.function_of(t) not in skip
    }
    return found | by_text
