"""Python's coverage, from the logs of `inside/measure.py`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import Job, Results, read_folder

_UNPROBED = "it ran as a script, or through another tool's import hook or compiler"
_UNSEEN = "tests start Python in a way that hides what it runs"
_COPY = "tests import a copy of it that is installed elsewhere"
_UNPARSED = "the project's Python cannot parse it"


def asked(job: Job) -> dict[str, list[int]]:
    return {file: sorted(set(lines)) for file, lines in job.cover.items() if file.endswith(".py")}


def measure(job: Job) -> dict[str, FileCoverage | str]:
    plans: dict[int, dict[str, Any]] = {}
    doubts: dict[int | None, str] = {}
    fired: defaultdict[str, set[str]] = defaultdict(set)
    names = Results(job.root())
    for log in read_folder(job.exchange, "coverage"):
        test = ""
        for entry in _entries(log):
            match entry:
                case ["ran", str(probe)]:
                    fired[probe].add(test)
                case str():
                    test = entry and names.name(entry)
                case ["plan", int(number), dict(plan)]:
                    plans[number] = plan
                case ["unprobed" | "copy" | "unparsed" as kind, int(number)]:
                    doubts[number] = {"unprobed": _UNPROBED, "copy": _COPY, "unparsed": _UNPARSED}[kind]
                case ["unseen"]:
                    doubts[None] = _UNSEEN
    found: dict[str, FileCoverage | str] = {}
    for number, (file, lines) in enumerate(asked(job).items()):
        plan = plans.get(number, {})
        coverage = _coverage({n: fired[f"{number} {plan[str(n)]}"] for n in lines if str(n) in plan})
        doubt = doubts.get(number) or doubts.get(None)
        if number not in plans:
            found[file] = doubt or "the test runner did not start"
        else:
            found[file] = doubt if doubt and coverage["missed"] else coverage
    return found


def _entries(log: str) -> Iterator[object]:
    for line in log.split("\n"):
        try:
            yield json.loads(line)
        except (ValueError, RecursionError):
            continue


def _coverage(runners: dict[int, set[str]]) -> FileCoverage:
    """From the tests that ran each line, among which "" stands for imports and the like."""
    tests: dict[str, list[int]] = {}
    for line, ids in runners.items():
        for test in sorted(ids - {""}):
            tests.setdefault(test, []).append(line)
    return FileCoverage(
        run=[line for line, ids in runners.items() if ids],
        missed=[line for line, ids in runners.items() if not ids],
        tests=tests,
    )
