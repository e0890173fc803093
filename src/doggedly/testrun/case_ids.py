"""Matching the results of two runs. Some ids hold a time or a random value, and differ on every run."""

import re
from collections import defaultdict
from collections.abc import Callable

from doggedly.ecosystems.common.report import Report

_VARYING = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{8,}\b|(?<![A-Za-z_\d])\d+")


def function_of(test: str) -> str:
    """Strip the parameters from an id: pytest's `[case]`, or the `/case` of a Go subtest."""
    subtest = re.match(r"\S*?\.(?:Test|Fuzz)\w*(?=/)", test)
    return subtest[0] if subtest else re.sub(r"(?<=\w)\[.*\](?: #\d+)?$", "", test)


def pairs(one: Report, other: Report) -> dict[str, str]:
    """Map each id of `one` to the id of the same test in `other`, if it is there."""
    found = {test: test for test in one["results"] if test in other["results"]}
    for key in (_without_numbers, function_of):
        left = _groups(one, set(found), key)
        right = _groups(other, set(found.values()), key)
        for name, tests in left.items():
            if len(tests) == len(right.get(name, ())):
                found |= dict(zip(tests, right[name], strict=True))
    return found


def aligned(report: Report, to: Report) -> Report:
    """Give the tests of `report` the ids that they have in `to`."""
    renamed = pairs(report, to)
    return report | {"results": {renamed.get(test, test): each for test, each in report["results"].items()}}


def _without_numbers(test: str) -> str:
    return _VARYING.sub("#", test)


def _groups(report: Report, taken: set[str], key: Callable[[str], str]) -> dict[tuple[str, str], list[str]]:
    """Each group is sorted by status, so that pairing does not make a failure out of an unchanged result."""
    groups = defaultdict(list)
    results = report["results"]
    for test in sorted(results.keys() - taken, key=lambda test: (results[test]["status"], test)):
        if not results[test].get("unloaded"):
            groups[results[test]["file"], key(test)].append(test)
    return groups
