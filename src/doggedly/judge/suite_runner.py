"""Running a suite on commits. While a run is being driven, the same test run is made only once."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from doggedly.base.text import digest
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.git.repository import Repository
from doggedly.runtime.context import Context
from doggedly.testrun import reports

_KEPT_REPORTS = 100
_LEAST_PATIENCE = 20


@dataclass
class _Memory:
    reports: dict[str, Report] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass
class _Commentary:
    """A run that is answered from memory is not talked about again."""

    next_run: str = ""
    ran: bool = False


@dataclass(frozen=True, kw_only=True)
class SuiteRunner:
    context: Context
    repository: Repository
    suite: Suite
    name: str
    """Of the export, so that runners with different names can work at once."""
    _commentary: _Commentary = field(default_factory=_Commentary)

    async def run(
        self,
        commit: str,
        only: Sequence[str] = (),
        *,
        select: Sequence[str] = (),
        cover: Mapping[str, Sequence[int]] | None = None,
        timeout: float | None = None,
        repeat: int = 0,
    ) -> Report:
        """A different `repeat` makes it a different run."""
        memory = await self._memory()
        key = digest([await self.repository.tree_id(commit), self.suite, only, select, cover, repeat])
        doing, self._commentary.next_run = self._commentary.next_run, ""
        self._commentary.ran = key not in memory.reports
        if key not in memory.reports:
            if doing:
                await self.context.emit("progress", doing)
            started = time.monotonic()
            report = await self.context.services.tests.run(
                self.suite,
                self.repository,
                commit,
                name=self.name,
                only=only,
                select=select,
                cover=cover,
                timeout=timeout,
            )
            if not (only or select or cover or report["problem"]):
                memory.seconds[self.suite["fingerprint"]] = time.monotonic() - started
            if len(memory.reports) >= _KEPT_REPORTS:
                del memory.reports[next(iter(memory.reports))]
            memory.reports[key] = report
        return memory.reports[key]

    async def rerun(
        self,
        commit: str,
        tests: Sequence[str],
        known: Report,
        *,
        repeat: int = 0,
        timeout: float | None = None,
    ) -> Report:
        """As little of the suite as holds these tests of `known`."""
        files = {known["results"][test]["file"] for test in tests}
        only = [] if "" in files else sorted(files)
        report = await self.run(commit, only, select=tests, repeat=repeat, timeout=timeout)
        if report["problem"] or report["results"].keys() >= set(tests):
            return report
        if any(result.get("unloaded") for result in report["results"].values()):
            return report
        # Ids that differ on every run cannot be selected.
        return await self.run(commit, only, repeat=repeat, timeout=timeout)

    async def seconds(self) -> float:
        """How long the whole suite last took, or 0."""
        return (await self._memory()).seconds.get(self.suite["fingerprint"], 0)

    async def patience(self) -> float:
        """The time-out for code that may well loop for ever."""
        return min(_LEAST_PATIENCE + 4 * await self.seconds(), self.context.settings.command_timeout)

    def say(self, message: str) -> None:
        """What the next run is for."""
        self._commentary.next_run = message

    async def announce(self, label: str, report: Report, *, always: bool = False) -> str:
        """Log the last run's report and return its record."""
        key = await self.context.services.records.put(report)
        if always or self._commentary.ran:
            tally = reports.tally(report)
            await self.context.emit("tests", f"{label}: {tally}", tests=tally, log=key)
        return key

    async def _memory(self) -> _Memory:
        return await self.context.services.keep("test runs", lambda: nullcontext(_Memory()))
