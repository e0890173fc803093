"""Running the old tests on the new code. Where it can, this takes their results from the head's own run."""

import posixpath
import re
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import NamedTuple

from doggedly.base.encoding import decode
from doggedly.base.errors import ToolError
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.language import LoadStep
from doggedly.ecosystems.common.modules import Snapshot
from doggedly.ecosystems.common.reach import CannotTell
from doggedly.ecosystems.common.report import FileCoverage, Report
from doggedly.git.changes import FileChange
from doggedly.judge.change import Change
from doggedly.judge.paths import is_test
from doggedly.judge.quick import part_of
from doggedly.judge.test_sources import TestVersions
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_OWN_PROCESS = ("go", "cargo", "vitest", "jest", "node", "ava", "node-tap")
"""These runners keep each file, or each package, apart from the others."""
_WORTH_NARROWING = 3
"""With fewer seconds of tests than this, finding out which of them reach the change saves nothing."""


@dataclass(frozen=True, kw_only=True)
class OldRun:
    commit: str
    report: Report
    problem: str | None = None
    """A sentence, if the run was not quite the one that was wanted."""


class Part(NamedTuple):
    files: list[str]
    tests: list[str]
    """None of them stands for all in those files."""


async def old_tests_on_new_code(
    old: SuiteRunner, new: SuiteRunner, change: Change, before: Report, after: Report, part: Part | None
) -> OldRun:
    """The report has the ids of `before`."""
    commit, same = await change.old_tests_on_new_code(), case_ids.aligned(after, before)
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
    old: SuiteRunner, base: str, commit: str, part: Part, before: Report, same: Report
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


async def doubtful_part(
    old: SuiteRunner, change: Change, before: Report, after: Report, covered: dict[str, FileCoverage]
) -> Part | None:
    """Find the old tests whose result may differ from that in the head's run. None stands for all."""
    commit, same = await change.old_tests_on_new_code(), case_ids.aligned(after, before)
    if commit == change.head:
        return Part([], [])
    undone = await change.repository.changes(commit, change.head)
    paths, results = {file.path for file in undone}, before["results"]
    with_tests = {each["file"] for report in (before, same) for each in report["results"].values()}
    if change.settings or not before["named"] or "" in with_tests or not paths <= with_tests:
        return None
    if await _are_imported(change, paths):
        return None
    if old.suite["runner"] in _OWN_PROCESS:
        is_go = old.suite["runner"] == "go"
        places = set(map(posixpath.dirname, paths)) if is_go else set()
        files = {each["file"] for each in results.values()}
        return Part(sorted(f for f in files if f in paths or posixpath.dirname(f) in places), [])
    # In one process, new test code can hide the failure of any old test that runs after it.
    if not await _load_alike(change, commit, undone):
        return None
    versions = TestVersions(undone)
    reworked = {path for path in paths if not versions.only_tests_differ(path)}
    edited = {
        test
        for test, each in (results | same["results"]).items()
        if each["file"] in reworked or not versions.same(test, each["file"])
    }
    edited |= results.keys() - same["results"].keys()
    later = set(dropwhile(lambda test: test not in edited, same["results"]))
    if old.seconds * len(later) > _WORTH_NARROWING * len(results):
        later &= await _reaching(old, change, commit, before, covered)
    # With all of a function's cases, or one that is gone could be taken for another under a new id.
    functions = set(map(case_ids.function_of, edited | later))
    tests = [test for test in results if case_ids.function_of(test) in functions]
    return Part(sorted({results[test]["file"] for test in tests}), tests)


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
    for module in modules.intersection(re.findall(r"[\w-]+", " ".join(step.text for step in steps))):
        pattern = rf"^(?:import|from|.*\brequire)\b.*\b{module}\b"
        for side in (commit, change.head):
            if not any(
                is_test(path) for path in await Snapshot(change.repository, side, ()).matching(pattern)
            ):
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
    old: SuiteRunner, change: Change, commit: str, before: Report, covered: dict[str, FileCoverage]
) -> set[str]:
    """List the old tests that ran a changed function, and those that a new test may have kept from it."""
    results, found = before["results"], set[str]()
    for file in change.source.files:
        seen = covered.get(file.path)
        if seen is None or "outside" not in seen or any(map(file.function_at, seen["outside"])):
            return set(results)
        found.update(seen["tests"])
    try:
        part = await part_of(old.suite, change, commit)
    except CannotTell:
        return set(results)
    files, skip = set(part["files"]), set(part["skip"])
    by_text = {
        t for t, each in results.items() if each["file"] in files and case_ids.function_of(t) not in skip
    }
    return found | by_text
