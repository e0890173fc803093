"""What became of each test that passed before a change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from doggedly.base.text import first_line, one_line
from doggedly.ecosystems.common.report import Report
from doggedly.judge.change import ChangedCode
from doggedly.judge.test_sources import TestVersions
from doggedly.judge.verdict import Finding
from doggedly.testrun import case_ids, reports


@dataclass
class Outcomes:
    """What became of the old tests that did not simply go on passing, by their old ids."""

    regressions: dict[str, str] = field(default_factory=dict)
    broken_promises: dict[str, Finding] = field(default_factory=dict)
    changed_behaviour: dict[str, Finding] = field(default_factory=dict)
    removed: dict[str, Finding] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The runs of the old and the new tests, with what is known of their files."""

    before: Report
    old_on_new: Report
    """With the ids of `before`."""
    after: Report
    red_to_green: Collection[str]
    versions: TestVersions
    test_files: Sequence[str]
    """The changed tests, fixtures and data."""
    code_files: Collection[str]
    changed: ChangedCode
    settings_changed: bool
    keep_cases: bool


def outcomes(runs: Comparison) -> Outcomes:
    """Sort the old tests. One whose new version fails is left out, since the new code's report shows that."""
    found, successors = Outcomes(), case_ids.pairs(runs.before, runs.after)
    passing = reports.with_status(runs.after, "passed")
    hidden = reports.is_unloaded(runs.after)
    functions = set(map(case_ids.function_of, passing))
    for test in reports.with_status(runs.before, "passed"):
        new = successors.get(test)
        status = runs.after["results"][new]["status"] if new else None
        holds = reports.status(runs.old_on_new, test) == "passed"
        if holds and status in (None, "skipped"):
            found.removed[test] = _note(
                "removed_test", runs, test, "is skipped now" if status else "was removed or renamed"
            )
        elif not holds and new and status == "passed":
            _still_passes(runs, test, new, found)
        elif not holds and status != "failed" and not hidden(test, runs.before["results"][test]):
            _gone(runs, test, status, case_ids.function_of(test) in functions, found)
    return found


def _still_passes(runs: Comparison, test: str, new: str, found: Outcomes) -> None:
    result = runs.before["results"][test]
    unloaded = test not in runs.old_on_new["results"]
    if new in runs.red_to_green:
        found.changed_behaviour[test] = _changed(runs, test, new)
    elif not unloaded or runs.versions.edited(new, result["file"]):
        fails = "no longer loads" if unloaded else f"fails on the new code{_because(runs, test)}"
        why = f"was rewritten: its old version {fails}, and its new one passes on the old code too"
        if runs.versions.same(new, result["file"]):
            why = f"has new fixtures or data: with the old ones, it {fails}"
        found.broken_promises[test] = _note("broken_promise", runs, test, why)


def _gone(runs: Comparison, test: str, status: str | None, has_cases: bool, found: Outcomes) -> None:
    file, versions = runs.before["results"][test]["file"], runs.versions
    if new := _renamed(runs, test):
        found.changed_behaviour[test] = _changed(runs, test, new)
        return
    failed = reports.status(runs.old_on_new, test) == "failed"
    untouched = not versions.touches(file) if file else not runs.test_files
    if file in runs.code_files and not failed:
        found.removed[test] = _note("removed_test", runs, test, "went with the code that held it")
    elif runs.settings_changed and (untouched or versions.same(test, file)) and failed:
        found.regressions[test] = (
            f"fails on the new code{_because(runs, test)}, and the new settings hide that"
        )
    elif untouched and (not has_cases or (runs.keep_cases and not failed)):
        found.regressions[test] = "was skipped" if status else reports.GONE
    else:
        fate = "is skipped now" if status else "was removed"
        old = f"fails on the new code{_because(runs, test)}" if failed else "no longer runs on the new code"
        found.broken_promises[test] = _note(
            "broken_promise", runs, test, f"{fate}, and its old version {old}"
        )


def _renamed(runs: Comparison, test: str) -> str | None:
    file, results = runs.before["results"][test]["file"], runs.after["results"]
    function = case_ids.function_of(test)
    new = [each for each in runs.red_to_green if each not in runs.before["results"]]
    if cases := [each for each in new if case_ids.function_of(each) == function]:
        return cases[0]
    old = runs.versions.old(test, file)
    if old is None or runs.versions.new(test, file):
        return None
    candidates = {case_ids.function_of(each): each for each in reversed(new)}.values()
    files = {each: results[each]["file"] for each in candidates}
    return runs.versions.successor(old, files, runs.changed)


def _changed(runs: Comparison, test: str, new: str) -> Finding:
    versions, file = runs.versions, runs.after["results"][new]["file"]
    old_version = versions.old(test, runs.before["results"][test]["file"])
    version = versions.new(new, file)
    was, now = versions.expectations(new.removeprefix(file), old_version, version, runs.test_files)
    line = version.line if version else 0
    why = "" if test in runs.old_on_new["results"] else "the old test code does not load on the new code"
    return Finding("changed_behaviour", "note", file, line, why, test=new, old=was, new=now)


def _note(kind: str, runs: Comparison, test: str, why: str) -> Finding:
    file = runs.before["results"][test]["file"]
    new = runs.versions.new(test, file)
    version = new or runs.versions.old(test, file)
    return Finding(kind, "note", file, version.line if version else 0, why, test=test, on_base=not new)


def _because(runs: Comparison, test: str) -> str:
    message = (
        runs.old_on_new["results"][test].get("message", "") if test in runs.old_on_new["results"] else ""
    )
    return f" ({one_line(first_line(message), 100)})" if message else ""
