"""Whether the tests run the changed code."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from doggedly.core.ports.tests import FileCoverage, Report
from doggedly.core.text import one_line
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.proof import case_ids
from doggedly.proof.changed_code import SourceFile
from doggedly.proof.verdict import CoverageResult, Place


@dataclass(frozen=True, kw_only=True)
class Measured:
    files: dict[str, FileCoverage] = field(default_factory=dict)
    problem: str | None = None

    def missed(self, path: str, line: int) -> bool:
        return path in self.files and line in self.files[path]["missed"]

    def without_tests(self) -> "Measured":
        """For when it has proved wrong about which test runs which line."""
        files = {
            path: FileCoverage(run=each["run"], missed=each["missed"]) for path, each in self.files.items()
        }
        return replace(self, files=files)

    def tests_that_run(self, path: str, lines: Collection[int], new: Collection[str]) -> list[str] | None:
        """None when it is not known.

        Code that runs once, on import or behind a cache, is credited to one test and serves them all. So one
        test alone is believed only if it is among the `new` ones.
        """
        by_test = self.files[path].get("tests", {}) if path in self.files else {}
        found = [test for test, run in by_test.items() if not set(run).isdisjoint(lines)]
        return found if len(found) > 1 or (found and found[0] in new) else None


async def measure(
    runner: SuiteRunner, head: str, files: Sequence[SourceFile], after: Report, select: Sequence[str]
) -> Measured:
    """A run of its own, because measuring can change how tests behave."""
    runner.say("Measuring which changed lines the tests run.")
    cover = {file.path: sorted(file.lines.union(*(each.body for each in file.functions))) for file in files}
    report = await runner.run(head, select=select, cover=cover)
    if report["problem"] or "coverage" not in report:
        why = one_line(report["problem"] or f"It is not available for {runner.suite['runner']}.", 200)
        return Measured(problem=f"Coverage was not measured. {why}")
    ids, measured = case_ids.pairs(report, after), dict(report["coverage"]["files"])
    for path, each in measured.items():
        if "tests" in each:
            measured[path] = each | {
                "tests": {ids.get(test, test): run for test, run in each["tests"].items()}
            }
    return Measured(files=measured, problem=report["coverage"]["unmeasured"])


def reached(files: Sequence[SourceFile], measured: Measured) -> list[SourceFile]:
    """Only the functions that ran: a test may use a word that is also the name of another function."""
    found = []
    for file in files:
        ran = measured.files[file.path]["run"] if file.path in measured.files else file.lines
        run = [each for each in file.functions if not each.body.isdisjoint(ran)]
        found.append(
            replace(file, functions=run, lines=frozenset(line for each in run for line in each.body))
        )
    return found


def summarise(files: Sequence[SourceFile], measured: Measured, *, only_tests: bool) -> CoverageResult | None:
    result = CoverageResult(changed=0, run=0, untested={}, untested_functions=[], of_tested_code=only_tests)
    for file in files:
        if (found := measured.files.get(file.path)) is None:
            continue
        run, missed = file.lines.intersection(found["run"]), file.lines.intersection(found["missed"])
        result["changed"] += len(run) + len(missed)
        result["run"] += len(run)
        if missed:
            result["untested"][file.path] = sorted(missed)
        result["untested_functions"] += [
            Place(file=file.path, line=function.line, name=function.name)
            for function in file.functions
            if function.body.isdisjoint(found["run"]) and not function.body.isdisjoint(found["missed"])
        ]
    return result if measured.files else None
