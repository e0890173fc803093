"""Running the old tests on the new code. Where it can, this takes their results from the head's own run."""

import posixpath
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from doggedly.base.encoding import decode
from doggedly.base.errors import ToolError
from doggedly.ecosystems.common.report import FileCoverage, Report
from doggedly.git.changes import FileChange
from doggedly.judge.change import Change
from doggedly.judge.test_sources import TestVersions
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_OWN_PROCESS = ("go", "cargo", "vitest", "jest", "node", "ava", "node-tap")
"""These runners keep each file, or each package, apart from the others."""
_IMPORT = re.compile(r"(?m)^\s*(?:from\s+\S+\s+)?import\s+(\([^)]*\)|.*)")
_DEFINES = re.compile(r"\s*(?:(?:async\s+)?def |class |@|[\w*]+\s*(?::.*)?,?$|\).*:$)")


@dataclass(frozen=True, kw_only=True)
class OldRun:
    commit: str
    report: Report
    problem: str | None = None
    """A sentence, if the run was not quite the one that was wanted."""


class _Part(NamedTuple):
    files: list[str]
    tests: list[str]
    """None of them stands for all in those files."""


async def old_tests_on_new_code(
    old: SuiteRunner,
    new: SuiteRunner,
    change: Change,
    before: Report,
    after: Report,
    covered: dict[str, FileCoverage],
) -> OldRun:
    """The report has the ids of `before`."""
    commit, same = await change.old_tests_on_new_code(), case_ids.aligned(after, before)
    if commit == change.head and old.suite == new.suite:
        return OldRun(commit=commit, report=same)
    old.say("Running the old tests on the new code.")
    part = await _part(old, change, commit, before, same, covered) if old.suite == new.suite else None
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
    old: SuiteRunner, base: str, commit: str, part: _Part, before: Report, same: Report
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


async def _part(
    old: SuiteRunner,
    change: Change,
    commit: str,
    before: Report,
    same: Report,
    covered: dict[str, FileCoverage],
) -> _Part | None:
    """Find the old tests whose result may differ from that in the head's run. None stands for all."""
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
        return _Part(sorted(f for f in files if f in paths or posixpath.dirname(f) in places), [])
    # In one process, a new test can hide the failure of any old one that runs after it.
    reaching = _reaching(change, covered)
    if reaching is None or any(not file.path.endswith(".py") or _may_leave_state(file) for file in undone):
        return None
    order = list(same["results"])
    first = next((at for at, test in enumerate(order) if same["results"][test]["file"] in paths), len(order))
    later = reaching.intersection(order[first:])
    versions = TestVersions(undone)
    whole = {path for path in paths if not versions.only_tests_differ(path)}
    edited = {
        t for t, each in results.items() if each["file"] in paths and not versions.same(t, each["file"])
    }
    tests = [
        test for test, each in results.items() if each["file"] in whole or test in edited or test in later
    ]
    tests += sorted(results.keys() - same["results"].keys() - set(tests))
    return _Part(sorted({results[test]["file"] for test in tests}), tests)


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


def _reaching(change: Change, covered: dict[str, FileCoverage]) -> set[str] | None:
    """List the tests that run a changed function, or return None if the change acts in other ways too."""
    source, found = change.source, set[str]()
    if source.unread or source.data:
        return None
    for file in source.files:
        seen, rows = covered.get(file.path), file.source.split("\n")
        if seen is None or "outside" not in seen:
            return None
        on_load = [line for line in seen["outside"] if line in file.lines or file.function_at(line)]
        if any(file.function_at(line) or not _DEFINES.match(rows[line - 1]) for line in on_load):
            return None
        found.update(seen["tests"])
    return found if source.files else None


def _may_leave_state(file: FileChange) -> bool:
    """Tell whether a new line sets or calls something of an imported module, and does not use the result."""
    old, new = (decode(side or b"") for side in (file.old, file.new))
    names = {word for found in _IMPORT.findall(new) for word in re.findall(r"\w+", found)} - {"pytest"}
    acts = re.compile(
        rf"\s*(?:(?:del|global) |(?:{'|'.join([*names, 'setattr', 'delattr'])})\b[.\[(].*[^,]$)"
    )
    rows, known = new.split("\n"), set(old.split("\n"))
    return any(
        row not in known and acts.match(row) and not re.search(r"(?i)raises|warns|[(\[,]$", rows[at - 1])
        for at, row in enumerate(rows)
    )
