"""Which lines the failing tests run and the passing ones do not: spectrum-based fault localisation."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

from doggedly.coding.fix import task
from doggedly.coding.fix.state import FixState
from doggedly.ecosystems.common.report import Report
from doggedly.runtime.context import Context
from doggedly.testrun import reports

Spectrum = dict[str, dict[int, float]]
"""By measured file, a score up to 1 for each line that the task's failing tests run."""

_QUICK_SUITE_SECONDS = 20


async def measure(context: Context, state: FixState, sources: Mapping[str, str]) -> Spectrum:
    """One more test run, with coverage. Of a slow suite, only the files of the failing tests run."""
    runner, _ = await task.open_suite(context, state["job"])
    cover = {path: list(range(1, text.count("\n") + 2)) for path, text in sources.items()}
    quick = runner.seconds <= _QUICK_SUITE_SECONDS
    for only in [[], state["target"]["files"]] if quick else [state["target"]["files"]]:
        runner.say("Measuring which lines the failing tests run.")
        report = await runner.run(state["tests"], only, cover=cover, timeout=state["patience"])
        if not report["problem"]:
            return scores(report, state["target"]["red"])
    return {}


def scores(report: Report, red: Collection[str]) -> Spectrum:
    """Ochiai's measure, times the share of `red` that runs the line, as other tests may show other bugs."""
    failed, passed = (set(reports.with_status(report, status)) for status in ("failed", "passed"))
    own = failed.intersection(red) or failed
    found: Spectrum = {}
    for path, file in report["coverage"]["files"].items() if "coverage" in report else ():
        by_own, by_failed, by_passed = (
            Counter(line for test, lines in file.get("tests", {}).items() if test in tests for line in lines)
            for tests in (own, failed, passed)
        )
        found[path] = {
            line: count
            / len(own)
            * by_failed[line]
            / math.sqrt(len(failed) * (by_failed[line] + by_passed[line]))
            for line, count in by_own.items()
        }
    return found
