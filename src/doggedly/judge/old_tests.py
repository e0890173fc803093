"""What became of each test that passed before a change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from doggedly.base.text import first_line, one_line
from doggedly.ecosystems.common.report import Report
from doggedly.judge.test_sources import TestVersions
from doggedly.judge.verdict import ChangedBehaviour, TestNote
from doggedly.testrun import case_ids, reports


@dataclass
class Outcomes:
    """Each is by the test's old id."""

    regressions: dict[str, str] = field(default_factory=dict)
    broken_promises: dict[str, TestNote] = field(default_factory=dict)
    changed_behaviour: dict[str, ChangedBehaviour] = field(default_factory=dict)
    removed: dict[str, TestNote] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    before: Report
    old_on_new: Report
    """With the ids of `before`."""
    after: Report
    red_to_green: Collection[str]
    versions: TestVersions
    test_files: Sequence[str]
    """The changed tests, fixtures and data."""
    code_files: Collection[str]
    changed_names: Collection[str]
    """The functions that changed."""
    settings_changed: bool
    keep_cases: bool


def outcomes(square: Comparison) -> Outcomes:
    """A test whose new version fails is left out: that shows without the square."""
    found, successors = Outcomes(), case_ids.pairs(square.before, square.after)
    passing = reports.with_status(square.after, "passed")
    hidden = reports.is_unloaded(square.after)
    functions = set(map(case_ids.function_of, passing))
    for test in reports.with_status(square.before, "passed"):
        new = successors.get(test)
        status = square.after["results"][new]["status"] if new else None
        holds = reports.status(square.old_on_new, test) == "passed"
        if holds and status in (None, "skipped"):
            found.removed[test] = _note(
                square, test, "is skipped now" if status else "was removed or renamed"
            )
        elif not holds and new and status == "passed":
            _still_passes(square, test, new, found)
        elif not holds and status != "failed" and not hidden(test, square.before["results"][test]):
            _gone(square, test, status, case_ids.function_of(test) in functions, found)
    return found


def _still_passes(square: Comparison, test: str, new: str, found: Outcomes) -> None:
    result = square.before["results"][test]
    unloaded = test not in square.old_on_new["results"]
    if new in square.red_to_green:
        found.changed_behaviour[test] = _changed(square, test, new)
    elif not unloaded or square.versions.edited(new, result["file"]):
        fails = "no longer loads" if unloaded else f"fails on the new code{_because(square, test)}"
        why = f"was loosened: its old version {fails}, and its new one passes on the old code too"
        found.broken_promises[test] = _note(square, test, why)


def _gone(square: Comparison, test: str, status: str | None, has_cases: bool, found: Outcomes) -> None:
    file, versions = square.before["results"][test]["file"], square.versions
    if new := _renamed(square, test):
        found.changed_behaviour[test] = _changed(square, test, new)
        return
    failed = reports.status(square.old_on_new, test) == "failed"
    untouched = not versions.touches(file) if file else not square.test_files
    if file in square.code_files and not failed:
        found.removed[test] = _note(square, test, "went with the code that held it")
    elif square.settings_changed and (untouched or versions.same(test, file)) and failed:
        found.regressions[test] = (
            f"fails on the new code{_because(square, test)}, and the new settings hide that"
        )
    elif untouched and (not has_cases or (square.keep_cases and not failed)):
        found.regressions[test] = "was skipped" if status else reports.GONE
    else:
        fate = "is skipped now" if status else "was removed"
        old = f"fails on the new code{_because(square, test)}" if failed else "no longer runs on the new code"
        found.broken_promises[test] = _note(square, test, f"{fate}, and its old version {old}")


def _renamed(square: Comparison, test: str) -> str | None:
    file, results = square.before["results"][test]["file"], square.after["results"]
    function = case_ids.function_of(test)
    new = [each for each in square.red_to_green if each not in square.before["results"]]
    if cases := [each for each in new if case_ids.function_of(each) == function]:
        return cases[0]
    old = square.versions.old(test, file)
    if old is None or square.versions.new(test, file):
        return None
    candidates = {case_ids.function_of(each): each for each in reversed(new)}.values()
    files = {each: results[each]["file"] for each in candidates}
    return square.versions.successor(old, files, square.changed_names)


def _changed(square: Comparison, test: str, new: str) -> ChangedBehaviour:
    versions, file = square.versions, square.after["results"][new]["file"]
    old_version = versions.old(test, square.before["results"][test]["file"])
    version = versions.new(new, file)
    was, now = versions.expectations(old_version, version, file, square.test_files)
    return ChangedBehaviour(test=new, file=file, line=version.line if version else 0, old=was, new=now)


def _note(square: Comparison, test: str, why: str) -> TestNote:
    file = square.before["results"][test]["file"]
    version = square.versions.new(test, file) or square.versions.old(test, file)
    return TestNote(test=test, file=file, line=version.line if version else 0, why=why)


def _because(square: Comparison, test: str) -> str:
    message = (
        square.old_on_new["results"][test].get("message", "") if test in square.old_on_new["results"] else ""
    )
    return f" ({one_line(first_line(message), 100)})" if message else ""
