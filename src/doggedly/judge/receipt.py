"""A verdict, for a person."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from doggedly.base.text import first_line, one_line, plural
from doggedly.testrun.case_ids import function_of

Found = Mapping[str, Any]
"""A run's output, which holds the keys of a Verdict."""

WEAKNESSES = ("Not run", "Survived")

_LISTED = 12
_WIDTH = 400
_SUMMARIES = {
    "proven": "Named tests failed before the change and pass on it. No test that passed has stopped passing.",
    "checked": "Nothing regressed, but the tests do not prove the change.",
    "none": "No test shows anything about this.",
}


def headline(found: Found) -> str:
    if regressions := found["regressions"]:
        return f"FAILED. The change has {plural(len(regressions), 'failure')} that the base did not have."
    return f"Proof: {found['proof']}. {_SUMMARIES[found['proof']]}"


def tests(found: Found) -> list[tuple[str, str]]:
    if not (suite := found["suite"]):
        return []
    after = f"; after: {suite['after']}" if found["commit"] else ""
    return [("Tests", f"{suite['command']} (before: {suite['before']}{after})")]


def conditions(found: Found) -> list[tuple[str, str]]:
    unconfined = " (commands ran unconfined, with a scrubbed environment)" * (found["sandbox"] == "none")
    return [
        ("Sandbox", found["sandbox"] + unconfined),
        *(("Allowed", item) for item in found["access"]),
        *(("Note", note) for note in found["notes"]),
    ]


def findings(found: Found, *, red_to_green: bool = True) -> list[tuple[str, str]]:
    """A label and a line for each, the gravest first."""
    promises, changed = found["broken_promises"], found["changed_behaviour"]
    groups = {
        "Fails": [f"{test}: {first_line(why)}" for test, why in found["regressions"].items()],
        "No longer holds": by_function((each["test"], _at(each), f" {each['why']}") for each in promises),
        "Not proven": found["gaps"],
        "Behaviour changed": by_function((each["test"], _at(each), _expectations(each)) for each in changed),
        "Red to green": by_function((test, "", "") for test in found["red_to_green"] if red_to_green),
        "Evidence": list(filter(None, [strength(found)])),
        "Not run": [f"{path}:{_ranges(lines)}" for path, lines in _untested(found).items()],
        "Survived": [f"{_at(each)[:-2]}, {each['description']}" for each in _survivors(found)],
        "Look at": found["flags"],
        "Still passes": by_function(
            (each["test"], _at(each), f" {each['why']}") for each in found["removed_tests"]
        ),
        "Flaky": found["flaky"],
        "Not checked": found["not_checked"],
    }
    return [
        (label, one_line(line, _WIDTH))
        for label, lines in groups.items()
        for line in shortened(list(dict.fromkeys(lines)))
    ]


def lines(found: Found, *, red_to_green: bool = True) -> list[str]:
    return [f"{label}: {line}" for label, line in findings(found, red_to_green=red_to_green)]


def strength(found: Found) -> str:
    coverage, mutants = found["coverage"], found["mutants"]
    parts = []
    if coverage and coverage["changed"]:
        noun = "line" if coverage["of_tested_code"] else "changed line"
        parts.append(f"{coverage['run']:,} of {plural(coverage['changed'], noun)} run")
    if mutants and mutants["tried"]:
        parts.append(f"{mutants['caught']:,} of {plural(mutants['tried'], 'wrong version')} caught")
    return "; ".join(parts)


def shortened(items: list[str]) -> list[str]:
    more = [f"and {len(items) - _LISTED:,} more, which --json lists"] if len(items) > _LISTED else []
    return [*items[:_LISTED], *more]


def _untested(found: Found) -> Mapping[str, list[int]]:
    return found["coverage"]["untested"] if found["coverage"] else {}


def _survivors(found: Found) -> list[Found]:
    return found["mutants"]["survived"] if found["mutants"] else []


def _at(each: Found) -> str:
    return f"{each['file']}:{each['line']}: " if each["line"] else ""


def _expectations(each: Found) -> str:
    if not each["old"] and not each["new"]:
        return ""
    return f": was `{each['old'] or '(nothing)'}`, now `{each['new'] or '(nothing)'}`"


def by_function(rows: Iterable[tuple[str, str, str]]) -> list[str]:
    """One line for all the cases of a test. A row is the id and what stands before and after it."""
    grouped: dict[str, list[tuple[str, str, str]]] = {}
    for row in rows:
        grouped.setdefault(function_of(row[0]), []).append(row)
    found = []
    for function, cases in grouped.items():
        test, place, rest = cases[0]
        name = test if len(cases) == 1 else f"{function} ({len(cases):,} cases)"
        file = place.rpartition(":")[0].rpartition(":")[0]
        found.append(f"{place}{name.removeprefix(f'{file}::').removeprefix(f'{file} > ')}{rest}")
    return found


def _ranges(numbers: list[int]) -> str:
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
