"""What test reports show: which tests are properly red, and what keeps a change from being green."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import TypedDict

from doggedly.core.ports.tests import Report, Result
from doggedly.core.text import digest

# Stands in for a test's id when the fault is the run's as a whole.
WHOLE_RUN = "(the test run)"
GONE = "did not run"

_REPAIR = re.compile(r"\b(?:fix|mend|fail|pass(?:es)?\b|green\b|broke)", re.IGNORECASE)
_ALL_FAILING = re.compile(r"\b(?:fix|mend) (?:all )?(?:the )?(?:failing|broken|red) tests?\b", re.IGNORECASE)
_NOISE = re.compile(r"0x[0-9a-f]+|/tmp/\S+|\b\d+(?:\.\d+)? ?m?s\b|(?<=line )\d+|(?<=\w:)\d+\b|[0-9a-f]{16,}")
_NO_CRASH = re.compile(
    r"(?:Import|ModuleNotFound|Attribute|Name|Reference|Assertion)Error|assert|.* not a function"
)


class Target(TypedDict):
    """What a change must achieve, besides breaking nothing."""

    red: list[str]
    """Tests that fail before it."""
    unloaded: dict[str, str]
    """Entries, with their files, that do not load before it. Their tests' names are not known yet."""
    green: list[str]
    """New tests that pass already."""
    retired: list[str]
    """Tests that passed, which the tester removed, renamed or skipped."""
    files: list[str]
    """Where the red ones are, so that they can be run first."""
    may_skip: bool
    """The new tests have skip marks of their own."""


def no_target() -> Target:
    return Target(red=[], unloaded={}, green=[], retired=[], files=[], may_skip=False)


def with_status(report: Report, status: str) -> list[str]:
    return [test for test, result in report["results"].items() if result["status"] == status]


def tally(report: Report) -> str:
    if not report["named"]:
        return f"exit code {report['exit_code']}"
    counts = Counter(result["status"] for result in report["results"].values())
    parts = [f"{counts[status]:,} {status}" for status in ("passed", "failed", "skipped") if counts[status]]
    return ", ".join(parts) or "no tests"


def matching(report: Report, name: str) -> list[str]:
    """The results that a person means by an id: itself, its cases, or the file that would hold it."""
    if name in report["results"]:
        return [name]
    return [
        test
        for test, result in report["results"].items()
        if test.startswith((f"{name}[", f"{name}::", f"{name}/"))
        or test.endswith((f"::{name}", f".{name}"))
        or (result.get("unloaded") and name.startswith((f"{test}::", f"{test}.")))
    ]


def mentioned(tests: Collection[str], text: str) -> list[str]:
    """Those that the text names, in full or by their last part."""
    words = set(re.findall(r"\w+", text))
    return [test for test in tests if test in text or _short_name(test) in words]


def meant(report: Report, goal: str) -> list[str]:
    """The failing tests that a goal asks to have mended: the files of those that it names, or all of them."""
    if not _REPAIR.search(goal):
        return []
    failing = {test: report["results"][test]["file"] for test in with_status(report, "failed")}
    # Outside Python and Go, a test's last word may be any word of the goal.
    named = [
        test for test in mentioned(failing, goal) if test in goal or _short_name(test)[:4].lower() == "test"
    ]
    files = {file for test, file in failing.items() if file and (test in named or file in goal)}
    found = [test for test, file in failing.items() if test in named or file in files]
    return found or (list(failing) if _ALL_FAILING.search(goal) else [])


def _short_name(test: str) -> str:
    name = re.split(r"::|\.", test.partition("[")[0])[-1]
    return name if len(name) > 4 else ""


def target(
    before: Report, now: Report, *, named: Collection[str], written: Collection[str], whole: bool
) -> Target:
    """`now` ran with the tester's `written` files and no other change. `named` tests were red already."""
    results = now["results"]
    red = [
        test
        for test in with_status(now, "failed")
        if not results[test].get("broken") and (test in named or not _was_red(before, test, results[test]))
    ]
    unloaded = {test: results[test]["file"] for test in red if results[test].get("unloaded")}
    return Target(
        red=[test for test in red if test not in unloaded],
        unloaded=unloaded,
        green=[test for test in with_status(now, "passed") if test not in before["results"]],
        retired=[
            test
            for test in with_status(before, "passed")
            if _retired(test, before["results"][test], now, unloaded, written, whole=whole)
        ],
        files=sorted({results[test]["file"] for test in red} - {""}),
        may_skip=False,
    )


def _retired(
    test: str, was: Result, now: Report, unloaded: Mapping[str, str], written: Collection[str], *, whole: bool
) -> bool:
    if test in now["results"]:
        return now["results"][test]["status"] == "skipped" and bool(written)
    if unloaded and (not was["file"] or _hidden(test, was, unloaded)):
        return False
    return was["file"] in written or (whole and bool(written) and not unloaded)


def _hidden(test: str, result: Result, unloaded: Mapping[str, str]) -> bool:
    """Whether a test lives in something that did not load."""
    return any(
        (file and file == result["file"])
        or test.startswith((f"{entry}:", f"{entry}.", f"{entry}/", f"{entry} "))
        for entry, file in unloaded.items()
    )


def _was_red(before: Report, test: str, result: Result) -> bool:
    if test in before["results"]:
        return before["results"][test]["status"] == "failed"
    return _hidden(test, result, _unloaded(before))


def _unloaded(report: Report) -> dict[str, str]:
    return {test: result["file"] for test, result in report["results"].items() if result.get("unloaded")}


def broken(before: Report, now: Report) -> dict[str, str]:
    """New tests that fail through a fault of their own."""
    return {
        test: result.get("message", "")
        for test, result in now["results"].items()
        if result.get("broken") and not _was_red(before, test, result)
    }


def shows_something(red: Mapping[str, Result], weak: str) -> bool:
    """Whether one red test is worth turning green, though those that `weak` lists assert nothing.

    One that makes existing code crash is. One that only names what is missing would pass on a stub.
    """
    listed = mentioned(red, weak)
    return any(
        not result.get("unloaded") and (test not in listed or not _NO_CRASH.match(result.get("message", "")))
        for test, result in red.items()
    )


def blockers(before: Report, goal: Target, after: Report, *, whole: bool) -> dict[str, str]:
    """Each test that keeps `after` from being green, with the reason. `whole`: the entire suite ran."""
    if after["problem"]:
        return {WHOLE_RUN: after["problem"]}
    exit_code = (
        {WHOLE_RUN: f"The test command exited with {after['exit_code']}."} if after["exit_code"] else {}
    )
    if not before["named"]:
        return exit_code
    results = after["results"]
    due = [*goal["red"], *_revealed(before, goal, after)]
    if whole:
        excused = {*goal["retired"], *lost(before, goal, after)}
        due += [test for test in [*goal["green"], *with_status(before, "passed")] if test not in excused]
    due += [test for test in with_status(after, "failed") if not _was_red(before, test, results[test])]
    due += [entry for entry in goal["unloaded"] if entry in results]
    found = {test: why for test in due if (why := _not_passed(results.get(test)))}
    if not found and goal["unloaded"] and not _revealed(before, goal, after):
        found = dict.fromkeys(goal["unloaded"], "has no test that ran")
    if not found and whole and before["exit_code"] == 0 and not with_status(after, "failed"):
        return exit_code
    return dict(sorted(found.items(), key=lambda item: item[1] == GONE))


def _not_passed(result: Result | None) -> str | None:
    if result is None:
        return GONE
    if result["status"] == "skipped":
        return "was skipped"
    return (result.get("message") or "failed") if result["status"] == "failed" else None


def _revealed(before: Report, goal: Target, after: Report) -> list[str]:
    """The tests that appeared once the unloaded entries loaded."""
    if not goal["unloaded"]:
        return []
    ran = {
        test: result
        for test, result in after["results"].items()
        if not (goal["may_skip"] and result["status"] == "skipped") and test not in goal["green"]
    }
    inside = [test for test, result in ran.items() if _hidden(test, result, goal["unloaded"])]
    new = [test for test in inside or ran if test not in before["results"]]
    return new or [test for test in inside if before["results"][test]["status"] == "passed"]


def lost(before: Report, goal: Target, after: Report) -> list[str]:
    """Tests that the tester removed from a file that did not load, which shows only now that it does."""
    if any(entry in after["results"] for entry in goal["unloaded"]):
        return []
    return [
        test
        for test in with_status(before, "passed")
        if test not in after["results"] and _hidden(test, before["results"][test], goal["unloaded"])
    ]


def red_to_green(before: Report, goal: Target, after: Report) -> list[str]:
    passed = set(with_status(after, "passed"))
    return [test for test in dict.fromkeys([*goal["red"], *_revealed(before, goal, after)]) if test in passed]


def fingerprint(failures: Mapping[str, str]) -> str:
    """The same for the same failure, whatever the addresses, times and line numbers."""
    return digest(sorted((test, _NOISE.sub("#", why.partition("\n")[0])) for test, why in failures.items()))[
        :12
    ]
