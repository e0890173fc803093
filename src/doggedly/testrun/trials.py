"""Our end of a mutant server: starting it, and turning each answer into a report."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from doggedly.ecosystems.common.mutant_server import (
    ANSWERS,
    REQUESTS,
    Edit,
    MutantServer,
    ServesMutants,
    Trial,
)
from doggedly.ecosystems.common.report import Report
from doggedly.ecosystems.common.runner import MAX_REPORT_BYTES, BadReport, Parsed
from doggedly.sandbox.environment import Completed
from doggedly.testrun import detection
from doggedly.testrun.execution import RunOptions, mask
from doggedly.testrun.session import SuiteRunner

OUT_OF_TIME = "The tests did not end in the processor time that they were given."

_HUNG = "The tests did not end."
_ENDING = re.compile(rb"(?:^|\n)@doggedly (ran|timeout|declined)\n\Z")
_POLL_SECONDS = 0.005
_MAX_STARTS = 4
_MAX_SERVING_SECONDS = 24 * 3600


class _Connection(NamedTuple):
    server: MutantServer
    serving: asyncio.Task[Completed]
    requests: BinaryIO
    answers: BinaryIO


@dataclass
class TrialRunner:
    """Runs trials on one commit. The server starts with the first trial that is not stored."""

    runner: SuiteRunner
    commit: str
    edits: Sequence[Edit]
    only: Sequence[str]
    """The files of all the tests that may be asked for, or none if that is not known."""
    _starts_left: int = _MAX_STARTS
    _connection: _Connection | None = None
    _has_answered: bool = False
    _stack: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def run(self, trial: Trial, *, repeat: int = 0) -> Report | None:
        """Return None if the trial needs a test run of its own."""
        edit = trial.edit and [trial.edit.file, trial.edit.mutant.start, trial.edit.mutant.end]
        text = trial.edit and trial.edit.mutant.text
        name = await self.runner.key(self.commit, edit, text, list(trial.tests), trial[2:], repeat)
        if self.runner.may_store and (stored := self.runner.session.stored(name)) is not None:
            return stored or None
        report = await self._ask(trial)
        if self.runner.may_store and not (report and report["problem"] == _HUNG):
            self.runner.session.store(name, report or {})
        return report

    async def close(self) -> None:
        self._connection, self._has_answered = None, False
        await self._stack.aclose()

    async def _ask(self, trial: Trial) -> Report | None:
        if self._connection is None and self._starts_left:
            self._starts_left -= 1
            self._connection = await self._stack.enter_async_context(self._connected())
            self._starts_left *= self._connection is not None
        if self._connection is None or (line := self._connection.server.request(trial)) is None:
            return None
        server, serving, requests, _ = self._connection
        requests.write(f"{line}\n".encode())
        # Before its first answer, it has to build and load the tests.
        answer, ending = await self._answer(
            self._connection, self.runner.short_timeout * (2 - self._has_answered)
        )
        if ending is None:
            hung = self._has_answered and not serving.done()
            self._starts_left *= self._has_answered
            await self.close()
            return self._report(Parsed(problem=_HUNG)) if hung else None
        self._has_answered = True
        try:
            parsed = server.read(trial, answer) if ending == "ran" else None
        except BadReport:
            return None
        return self._report(Parsed(problem=OUT_OF_TIME) if ending == "timeout" else parsed)

    @staticmethod
    async def _answer(connection: _Connection, seconds: float) -> tuple[str, str | None]:
        deadline, text = time.monotonic() + seconds, bytearray()
        while time.monotonic() < deadline and len(text) < MAX_REPORT_BYTES:
            has_ended = connection.serving.done()
            text += connection.answers.read(MAX_REPORT_BYTES)
            if found := _ENDING.search(text, max(len(text) - 30, 0)):
                return text[: found.start()].decode(errors="replace"), found[1].decode()
            if has_ended:
                connection.serving.result()  # a broken sandbox is an error
                break
            waited = time.monotonic() - deadline + seconds
            await asyncio.sleep(min(_POLL_SECONDS + waited / 20, 0.1))
        return "", None

    def _report(self, parsed: Parsed | None) -> Report | None:
        if parsed is None:
            return None
        mask(parsed, self.runner.session.suites.sandbox.secrets)
        report = Report(named=True, results=parsed.results, exit_code=0, output="", problem=parsed.problem)
        return report | {"altered": parsed.altered.split("\n")} if parsed.altered else report

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[_Connection | None]:
        session, suite = self.runner.session, self.runner.suite
        kind = detection.RUNNERS.get(suite["runner"])
        if not isinstance(kind, ServesMutants):
            yield None
            return
        await session.log("progress", "Trying wrong versions of the change.", None)
        options = RunOptions(only=self.only, is_mutant=True, timeout=_MAX_SERVING_SECONDS)
        name = f"{self.runner.name}-mutants"
        suite, _ = await session.suites.ready(suite, session.repository, name)
        async with session.suites.job(suite, session.repository, self.commit, name, options) as job:
            with (
                (job.exchange / REQUESTS).open("xb", buffering=0) as requests,
                (job.exchange / ANSWERS).open("x+b", buffering=0) as answers,
            ):
                if (server := await asyncio.to_thread(kind.mutant_server, job, self.edits)) is None:
                    yield None
                    return
                serving = asyncio.create_task(server.serve())
                try:
                    yield _Connection(server, serving, requests, answers)
                finally:
                    serving.cancel()
                    await asyncio.wait([serving])
