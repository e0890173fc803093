"""Finding out whether some tests catch one mutant, each time with a control that has no mutant."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, NamedTuple, get_args

from doggedly.ecosystems.common.mutant_server import MANY_FILES, Edit, Trial
from doggedly.ecosystems.common.report import Report
from doggedly.judge.change import SourceFile, encoded_like
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import Scope, SuiteRunner
from doggedly.testrun.trials import OUT_OF_TIME, TrialRunner

_MANY_TESTS = 200
_FIRST_SECONDS = 1
_SLOWER = 4
"""A mutant may take this many times the processor time that is enough for its control."""


class Fate(NamedTuple):
    outcome: Literal["caught", "survived", "discarded"]
    altered: Sequence[str] = ()
    """The first value that it altered at run time, and what it made of it."""


@dataclass(frozen=True, kw_only=True)
class SeparateRuns:
    """Each mutant is a commit, and the test command runs on it. Any runner can do this."""

    runner: SuiteRunner
    head: str
    files: Sequence[SourceFile]
    after: Report

    async def fate(self, edit: Edit, tests: Sequence[str], selection: Sequence[str], scope: Scope) -> Fate:
        """Run a selection on a mutant. One of `tests` catches it only if it passes without the mutant."""
        commit = await self.runner.repository.write(self.head, {edit.file: edit.data})
        report = await self._run(commit, selection, scope)
        results, altered = report["results"], report.get("altered", [])
        tests = sorted(set(selection).intersection(tests))
        failed = {test for test in tests if reports.status(report, test) == "failed"}
        if failed:
            control = await self._run(await self._control(), selection, scope)
            sound = failed.intersection(reports.with_status(control, "passed"))
            if any(not results[test].get("crashed") for test in sound):
                return Fate("caught", altered)
            if failed - sound and scope != "suite":
                scopes = get_args(Scope)
                return await self.fate(edit, tests, selection, scopes[scopes.index(scope) + 1])
            failed = failed if control["problem"] or failed == set(tests) else sound
        # A runner may call tests skipped when their set-up has failed.
        was_stopped = reports.unmet(tests, report).keys() - reports.with_status(report, "failed") and any(
            test not in self.after["results"] for test in reports.with_status(report, "failed")
        )
        is_void = failed or was_stopped or report["problem"] or not results.keys() >= set(tests)
        return Fate("discarded" if is_void else "survived", altered)

    async def _run(self, commit: str, tests: Sequence[str], scope: Scope) -> Report:
        timeout = self.runner.short_timeout
        report = await self.runner.rerun(
            commit, tests, self.after, scope=scope, timeout=timeout, is_mutant=True
        )
        return case_ids.aligned(report, self.after)

    async def _control(self) -> str:
        """Make a commit with a harmless edit in each file, since some tests fail on any edit."""
        edits = {file.path: encoded_like(file.data, f"{file.source}\n") for file in self.files}
        return await self.runner.repository.write(self.head, edits)


class _Control(NamedTuple):
    tests: tuple[str, ...]
    on_load: bool


@dataclass(frozen=True, kw_only=True)
class ServedRuns:
    """The mutants share one start of the test runner. Anything but a clear result is left to SeparateRuns."""

    server: TrialRunner
    after: Report
    _catches: Counter[str] = field(default_factory=Counter)
    _controls: dict[_Control, int | None] = field(default_factory=dict)
    """The processor seconds in which each control passes, or None if it does not."""

    async def fate(self, edit: Edit, tests: Sequence[str]) -> Fate | None:
        """The first tests' file is tried alone if it is a small part, so that the rest may never load."""
        results = self.after["results"]
        first = list(takewhile(lambda test: results[test]["file"] == results[tests[0]]["file"], tests))
        if len({results[test]["file"] for test in tests}) >= MANY_FILES and 4 * len(first) < len(tests):
            fate = await self._fate(edit, first)
            if fate and fate.outcome == "caught":
                return fate
        return await self._fate(edit, tests)

    async def _fate(self, edit: Edit, tests: Sequence[str]) -> Fate | None:
        whole = _Control(tuple(tests), edit.runs_on_load)
        tests = sorted(tests, key=lambda test: -self._catches[test])
        ordered = whole._replace(tests=tuple(tests))
        known = self._controls.get(whole)
        report = await self._run(edit, ordered, _SLOWER * known if known else _FIRST_SECONDS)
        if report and report["problem"] == OUT_OF_TIME and not known:
            if not (enough := await self._seconds_to_pass(whole)):
                return None
            report = await self._run(edit, ordered, _SLOWER * enough)
        if report is None:
            return None
        results, altered = report["results"], report.get("altered", [])
        failed = [test for test in tests if reports.status(report, test) == "failed"]
        if catchers := [test for test in failed if not results[test].get("crashed")]:
            ran = whole._replace(tests=tuple(test for test in tests if test in results))
            # A short experiment with its own control is cheaper than a control of all that ran.
            is_long = len(ran.tests) > _MANY_TESTS and ran not in self._controls
            if is_long and (alone := await self._fate(edit, catchers[:1])) and alone.outcome == "caught":
                return alone
            if not await self._seconds_to_pass(ran, self._controls.get(whole) or _FIRST_SECONDS):
                return None
            self._catches.update(catchers)
            return Fate("caught", altered)
        if failed or report["problem"]:
            return Fate("discarded", altered) if await self._seconds_to_pass(whole) else None
        return Fate("survived", altered) if results.keys() >= set(tests) else None

    async def still_sound(self) -> bool:
        """Rerun the tests that caught mutants, since one may have left something that failed the rest."""
        passed = {control: seconds for control, seconds in self._controls.items() if seconds}
        if not self._catches:
            return True
        together = _Control(tuple(self._catches), all(control.on_load for control in passed))
        if await self._passes(together, _SLOWER * sum(passed.values()), repeat=1):
            return True
        # They may need the tests that ran before them.
        return all(
            [await self._passes(each, _SLOWER * seconds, repeat=1) for each, seconds in passed.items()]
        )

    async def _seconds_to_pass(self, control: _Control, seconds: int = _FIRST_SECONDS) -> int | None:
        while control not in self._controls:
            passes = await self._passes(control, seconds)
            if passes is None and seconds < self.server.runner.short_timeout:
                seconds *= _SLOWER
            else:
                self._controls[control] = seconds if passes else None
        return self._controls[control]

    async def _passes(self, control: _Control, seconds: int, repeat: int = 0) -> bool | None:
        """Return None if the time was too short to tell."""
        report = await self._run(None, control, seconds, repeat)
        if report and report["problem"] == OUT_OF_TIME:
            return None
        return report is not None and not report["problem"] and not reports.unmet(control.tests, report)

    async def _run(self, edit: Edit | None, like: _Control, seconds: int, repeat: int = 0) -> Report | None:
        files = {test: self.after["results"][test]["file"] for test in like.tests}
        return await self.server.run(Trial(edit, files, seconds, like.on_load), repeat=repeat)
