"""What test reports show: which tests are properly red, and what keeps a change from being green."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypedDict

from doggedly.base.text import digest
from doggedly.ecosystems.common.report import Report, Result
from doggedly.testrun.case_ids import function_of

# Stands in for a test's id when the fault is the run's as a whole.
WHOLE_RUN = "(the test run)"
GONE = "did not run"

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


def no_tests() -> Report:
    return Report(named=True, results={}, exit_code=0, output="", problem=None)


def of_tests(tests: Iterable[str], like: Report) -> Report:
    """Make failed results for these ids, to align another report with. Their files are found in `like`."""
    files = {function_of(test): result["file"] for test, result in like["results"].items()}
    results = {test: Result(status="failed", file=files.get(function_of(test), "")) for test in tests}
    return like | {"results": results}


def status(report: Report, test: str) -> str | None:
    return report["results"][test]["status"] if test in report["results"] else None


def with_status(report: Report, status: str) -> list[str]:
    return [test for test, result in report["results"].items() if result["status"] == status]


def tally(report: Report) -> str:
    if not report["named"]:
        return f"exit code {report['exit_code']}"
    counts = Counter[str](result["status"] for result in report["results"].values())
    counts["did not load"] = len(unloaded_entries(report))
    counts["failed"] -= counts["did not load"]
    parts = [
        f"{counts[each]:,} {each}" for each in ("passed", "failed", "did not load", "skipped") if counts[each]
    ]
    return ", ".join(parts) or "no tests"


def matching(report: Report, name: str) -> list[str]:
    """Find the results that a person means: a test, its cases, a file's tests, or its unloaded file."""
    if name in report["results"]:
        return [name]
    return [
        test
        for test, result in report["results"].items()
        if test.startswith((f"{name}[", f"{name}::", f"{name}/"))
        or (name and result["file"] == name)
        or test.endswith((f"::{name}", f".{name}"))
        or (result.get("unloaded") and name.startswith((f"{test}::", f"{test}.")))
    ]


def _mentioned(tests: Collection[str], text: str) -> list[str]:
    """List the tests that the text names, in full or by their last part."""
    words = set(re.findall(r"\w+", text))
    return [test for test in tests if test in text or _short_name(test) in words]


def _short_name(test: str) -> str:
    name = re.split(r"::|\.", test.partition("[")[0])[-1]
    return name if len(name) > 4 else ""


def target(
    before: Report, now: Report, *, named: Collection[str], written: Collection[str], whole: bool
) -> Target:
    """`now` ran with the tester's `written` files and no other change. `named` tests were red already."""
    results, failed_before = now["results"], was_red(before)
    red = [
        test
        for test in with_status(now, "failed")
        if not results[test].get("broken") and (test in named or not failed_before(test, results[test]))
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
    if unloaded and (not was["file"] or _is_inside(test, was, unloaded)):
        return False
    return was["file"] in written or (whole and bool(written) and not unloaded)


def _is_inside(test: str, result: Result, unloaded: Mapping[str, str]) -> bool:
    """Whether a test lives in something that did not load."""
    return any(
        (file and file == result["file"])
        or test.startswith((f"{entry}:", f"{entry}.", f"{entry}/", f"{entry} "))
        for entry, file in unloaded.items()
    )


def was_red(before: Report) -> Callable[[str, Result], bool]:
    """Make a check of whether a test of a later run failed in `before`, by itself or with its file."""
    hidden = is_unloaded(before)
    return lambda test, result: (
        status(before, test) == "failed" if test in before["results"] else hidden(test, result)
    )


def is_unloaded(report: Report) -> Callable[[str, Result], bool]:
    """Make a check of whether a test of another run is missing because its file did not load."""
    unloaded = unloaded_entries(report)
    # An error in one Rust file keeps the tests of all the others from being built.
    nothing_ran = nothing_loaded(report)
    return lambda test, result: nothing_ran or _is_inside(test, result, unloaded)


def nothing_loaded(report: Report) -> bool:
    return 0 < len(unloaded_entries(report)) == len(report["results"])


def loaded(tests: Iterable[str], before: Report, after: Report) -> list[str]:
    """Replace each entry that did not load in `before` by the tests that it holds in `after`."""
    unloaded, found = unloaded_entries(before), []
    for test in tests:
        entry = {test: unloaded[test]} if test in unloaded else {}
        inside = [each for each, now in after["results"].items() if entry and _is_inside(each, now, entry)]
        found += [each for each in inside if status(after, each) != "skipped"] or [test]
    return found


def unmet(tests: Iterable[str], report: Report) -> dict[str, str]:
    """List the tests that did not pass, each with the reason."""
    found = {test: why for test in tests if (why := _not_passed(report["results"].get(test)))}
    return dict(sorted(found.items(), key=lambda item: item[1] == GONE))


def all_weak(tests: Collection[str], weak: Iterable[str]) -> bool:
    """Whether each test is named in one of the lines about tests that assert nothing."""
    return len(_mentioned(tests, "\n".join(weak))) == len(tests)


def unloaded_entries(report: Report) -> dict[str, str]:
    return {test: result["file"] for test, result in report["results"].items() if result.get("unloaded")}


def broken(before: Report, now: Report) -> dict[str, str]:
    """List the new tests that fail through a fault of their own."""
    failed_before = was_red(before)
    return {
        test: result.get("message", "")
        for test, result in now["results"].items()
        if result.get("broken") and not failed_before(test, result)
    }


def shows_something(red: Mapping[str, Result], weak: str) -> bool:
    """Whether one red test is worth turning green, though those that `weak` lists assert nothing.

    One that makes existing code crash is. One that only names what is missing would pass on a stub.
    """
    listed = _mentioned(red, weak)
    return any(
        not result.get("unloaded") and (test not in listed or not _NO_CRASH.match(result.get("message", "")))
        for test, result in red.items()
    )


def missed_target(before: Report, goal: Target, after: Report) -> dict[str, str]:
    """List each test of the target that `after` does not show as passing, with the reason."""
    if after["problem"]:
        return {WHOLE_RUN: after["problem"]}
    if not after["named"]:
        return {}
    revealed = _newly_loaded(before, goal, after)
    found = unmet(
        [*goal["red"], *revealed, *(entry for entry in goal["unloaded"] if entry in after["results"])], after
    )
    return found or ({} if revealed else dict.fromkeys(goal["unloaded"], "has no test that ran"))


def _not_passed(result: Result | None) -> str | None:
    if result is None:
        return GONE
    if result["status"] == "skipped":
        return "was skipped"
    return (result.get("message") or "failed") if result["status"] == "failed" else None


def _newly_loaded(before: Report, goal: Target, after: Report) -> list[str]:
    """List the tests that appeared once the unloaded entries loaded."""
    if not goal["unloaded"]:
        return []
    ran = {
        test: result
        for test, result in after["results"].items()
        if not (goal["may_skip"] and result["status"] == "skipped") and test not in goal["green"]
    }
    inside = [test for test, result in ran.items() if _is_inside(test, result, goal["unloaded"])]
    new = [test for test in inside or ran if test not in before["results"]]
    return new or [test for test in inside if before["results"][test]["status"] == "passed"]


def fingerprint(failures: Mapping[str, str]) -> str:
    """Hash the failures without their addresses, times and line numbers."""
    reasons = [(test, _NOISE.sub("#", why.partition("\n")[0])) for test, why in failures.items()]
    return digest(sorted(reasons))[:12]
