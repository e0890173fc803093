"""Measuring which changed lines the tests run, or, if only tests changed, which lines those are about."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from doggedly.base.encoding import decode
from doggedly.base.text import one_line
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.language import Function
from doggedly.ecosystems.common.report import FileCoverage, Report
from doggedly.judge.change import Change, SourceFile
from doggedly.judge.paths import is_auxiliary, is_test
from doggedly.judge.test_sources import TestVersions
from doggedly.judge.verdict import CoverageResult, Place
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_MAX_FILES = 40


@dataclass(frozen=True, kw_only=True)
class Measured:
    """The lines that a run covered, by file."""

    files: dict[str, FileCoverage] = field(default_factory=dict)
    problem: str | None = None

    def ran(self, path: str, lines: Collection[int]) -> bool:
        """Tell whether any of these lines was seen to run."""
        return path in self.files and not set(lines).isdisjoint(self.files[path]["run"])

    def ran_outside_tests(self, path: str, lines: Collection[int]) -> bool | None:
        """Tell whether any of these lines ran on import or between tests. None if that is not known."""
        outside = self.files[path].get("outside") if path in self.files else None
        return None if outside is None else not set(lines).isdisjoint(outside)

    def without_tests(self) -> "Measured":
        """Forget which test ran which line, for when that has turned out to be wrong."""
        files = {path: each | {"tests": {}} for path, each in self.files.items()}
        return replace(self, files=files)

    def tests_that_run(self, path: str, lines: Collection[int], new: Collection[str]) -> list[str] | None:
        """List the tests that run any of these lines, or return None if that is not known.

        Code that runs once, on import or behind a cache, is credited to one test and serves them all. So one
        test alone is believed only if it is among the `new` ones.
        """
        by_test = self.files[path].get("tests", {}) if path in self.files else {}
        found = [test for test, run in by_test.items() if not set(run).isdisjoint(lines)]
        return found if len(found) > 1 or (found and found[0] in new) else None


def lines_to_cover(files: Sequence[SourceFile]) -> dict[str, list[int]]:
    return {file.path: sorted(file.lines.union(*(each.body for each in file.functions))) for file in files}


async def measure(
    runner: SuiteRunner, head: str, files: Sequence[SourceFile], after: Report, select: Sequence[str]
) -> Measured:
    """Measure coverage. For the whole suite and the changed lines, the head's run has done that already."""
    if not runner.session.settings.coverage:
        return Measured(problem="Coverage was switched off.")
    runner.say("Measuring which changed lines the tests run.")
    if not runner.can_measure:
        return Measured(problem=f"Coverage was not measured. `{runner.suite['command']}` gives none.")
    report = await runner.run(head, select=select, cover=lines_to_cover(files), confirmed_later=True)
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
    """Keep only the functions that ran: a test may use a word that also names another function."""
    found = []
    for file in files:
        ran = measured.files[file.path]["run"] if file.path in measured.files else file.lines
        run = [each for each in file.functions if not each.body.isdisjoint(ran)]
        found.append(
            replace(file, functions=run, lines=frozenset(line for each in run for line in each.body))
        )
    return found


def without_abstract(files: Sequence[SourceFile], measured: Measured) -> list[SourceFile]:
    """Leave out each method that is there only to be overridden, if an override ran."""

    def plain(function: Function) -> str:
        return function.name.rpartition(".")[2]

    run = {plain(each) for file in files for each in file.functions if measured.ran(file.path, each.body)}
    found = []
    for file in files:
        unrun = [each for each in file.functions if not measured.ran(file.path, each.body)]
        abstract = [each for each in unrun if plain(each) in run and file.is_abstract(each)]
        lines = file.lines.difference(*({each.line, *each.body} for each in abstract))
        found.append(replace(file, lines=lines, functions=[f for f in file.functions if f not in abstract]))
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


def written_tests(change: Change, before: Report | None, after: Report) -> dict[str, str]:
    """List the passing tests that are new or edited, each with its source."""
    versions, found = TestVersions(change.files), {}
    for test in reports.with_status(after, "passed"):
        file = after["results"][test]["file"]
        is_new = before is not None and test not in before["results"] and versions.touches(file)
        if is_new or versions.edited(test, file):
            found[test] = version.text if (version := versions.new(test, file)) else ""
    return found


async def subjects(change: Change, tests: Iterable[str]) -> list[SourceFile]:
    """Find the functions that these tests name, in the files that they name or lie beside."""
    added = set(re.findall(r"\w+", "\n".join(tests)))
    mentioned: set[str] = set()
    for file in (*change.tests, *change.code):
        mentioned.update(re.findall(r"\w+", f"{file.path}\n{decode(file.new or b'')}"))
    folders = {posixpath.dirname(file.path) for file in (*change.tests, *change.code)}

    def likelihood(path: str) -> int:
        *above, name = path.split("/")
        named = name.partition(".")[0] in mentioned
        return 2 * named + (posixpath.dirname(path) in folders or not mentioned.isdisjoint(above))

    paths = [path for path in await change.repository.files(change.head) if language_of(path)]
    paths = sorted((path for path in paths if not is_test(path) and not is_auxiliary(path)), key=likelihood)
    found = []
    for path, data in sorted((await change.repository.read(change.head, paths[::-1][:_MAX_FILES])).items()):
        language, source = language_of(path), decode(data)
        assert language
        functions = [
            each for each in language.functions(source) if not added.isdisjoint(each.name.split("."))
        ]
        if lines := frozenset(line for function in functions for line in function.body):
            found.append(
                SourceFile(
                    path=path, language=language, data=data, source=source, lines=lines, functions=functions
                )
            )
    # Tests call helpers from everywhere. A file that a test file is named after is what they are about.
    stems = {word for file in change.files for word in _words_of_name(file.path)}
    return [file for file in found if stems.issuperset(_words_of_name(file.path))] or found


def _words_of_name(path: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", posixpath.basename(path).rpartition(".")[0].lower())
