"""Running a suite on an export, and turning what it leaves into a report."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from doggedly.base.disk import remove
from doggedly.base.errors import Broken
from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.base.text import clip, first_few, one_line, printable
from doggedly.ecosystems.common.report import Coverage, FileCoverage, Report, Suite
from doggedly.ecosystems.common.runner import BadReport, Findings, Job, Runner
from doggedly.git.repository import Repository
from doggedly.sandbox.environment import Completed, Sandbox
from doggedly.testrun import detection
from doggedly.testrun.scripts import follow

_MAX_OUTPUT = 30_000
_MAX_NAMED = 3
_NOT_FOUND = 127
_MISSING = re.compile(r"No module named '?(?:pytest|unittest)\b|: (?:command )?not found$", re.MULTILINE)


class Execution:
    def __init__(self, sandbox: Sandbox, home: Path, settings: Settings) -> None:
        self.sandbox = sandbox
        self.home = home.resolve()
        self.settings = settings

    async def run(
        self,
        suite: Suite,
        repository: Repository,
        commit: str,
        *,
        name: str,
        only: Sequence[str] = (),
        select: Sequence[str] = (),
        cover: Mapping[str, Sequence[int]] | None = None,
        timeout: float | None = None,
    ) -> Report:
        run = partial(self._run, suite, repository, commit, name=name, timeout=timeout)
        report, timed_out = await run(only=only, select=select, cover=cover)
        if not cover or timed_out or detection.RUNNERS[suite["runner"]].measure is None:
            return report
        # Measuring changes how code is built and loaded, and must never be the cause of a failure.
        unloaded = _unloaded(report)
        if report["problem"] is None and (
            not unloaded or unloaded <= _unloaded((await run(only=[*unloaded]))[0])
        ):
            return report
        plain, _ = await run(only=only, select=select)
        why = "did not finish" if plain["problem"] else "works only when it is not measured"
        plain["coverage"] = Coverage(files={}, unmeasured=f"Coverage is unknown: the test run {why}.")
        return plain

    async def _run(
        self,
        suite: Suite,
        repository: Repository,
        commit: str,
        *,
        name: str,
        timeout: float | None,
        only: Sequence[str],
        select: Sequence[str] = (),
        cover: Mapping[str, Sequence[int]] | None = None,
    ) -> tuple[Report, bool]:
        """The report, and whether the run timed out."""
        runner = detection.RUNNERS.get(suite["runner"])
        if runner is None:
            raise Broken(f"This version has no test runner called {suite['runner']!r}. Upgrade doggedly.")
        origin = Path(suite["environment"].get("origin", "/"))
        if origin.is_relative_to(self.home / "setups") and not origin.exists():
            raise Broken(
                f"What the set-up command made has been removed from {origin.parent}. "
                "Fork the run from its `baseline` step (see `history`), which makes it again."
            )
        timeout = timeout or self.settings.command_timeout
        files = await repository.files(commit)
        script = (await follow(repository, commit, suite["command"])).text
        tree = await repository.export(name, commit)
        job = Job(
            sandbox=self.sandbox,
            command=suite["command"],
            script=script,
            environment=suite["environment"],
            tree=tree,
            files=files,
            exchange=tree.resolve().with_name(f".{tree.name}.exchange"),
            only=only,
            select=select,
            cover=cover or {},
            deadline=time.monotonic() + timeout,
        )
        remove(job.exchange)
        job.exchange.mkdir()
        try:
            completed = await runner.execute(job)
            try:
                findings = await asyncio.to_thread(runner.read, job, completed)
            except BadReport as error:
                findings = Findings(problem=str(error))
            if findings:
                _mask(findings, self.sandbox.secrets)
            report = _report(runner, job, completed, findings, timeout)
            if cover is not None:
                finished = findings is not None and report["problem"] is None
                report["coverage"] = await asyncio.to_thread(_coverage, runner, job, finished=finished)
        finally:
            with suppress(OSError):  # a leftover must not cost the findings
                remove(job.exchange)
        return report, completed.timed_out


def _mask(findings: Findings, secrets: Secrets) -> None:
    """The sandbox masks what is printed, but a report is a file."""
    findings.output = secrets.mask_output(findings.output)
    for result in findings.results.values():
        if "message" in result:
            result["message"] = secrets.mask_output(result["message"])


def _unloaded(report: Report) -> set[str]:
    return {result["file"] for result in report["results"].values() if result.get("unloaded")} - {""}


def _report(
    runner: Runner, job: Job, completed: Completed, findings: Findings | None, timeout: float
) -> Report:
    """A wrapper that was only guessed to call the runner may turn out to give just an exit code."""
    promised = runner not in detection.GUESSED and runner.pattern.search(job.command) is not None
    problem = findings.problem if findings else None
    if completed.timed_out:
        where = f" in {', '.join(findings.running[-3:])}" if findings and findings.running else ""
        problem = (
            f"The tests timed out after {timeout:g} s{where}. If they need longer, raise command_timeout."
        )
    elif findings is None:
        output = printable(completed.output)
        last = one_line(_telling_line(output), 300)
        if completed.exit_code == _NOT_FOUND or (completed.exit_code and _MISSING.search(output[-500:])):
            problem = (
                f"The test command could not start ({last}). "
                f"{runner.install}, give a set-up command that does, or name another command with --test."
            )
        elif promised:
            problem = f"{runner.name} wrote no report, and exited with {completed.exit_code} ({last})."
    return Report(
        named=promised or findings is not None,
        results=findings.results if findings else {},
        exit_code=completed.exit_code or (findings.exit_code if findings else 0),
        output=clip(findings.output + completed.output, _MAX_OUTPUT)
        if findings and findings.output
        else completed.output,
        problem=problem,
    )


def _telling_line(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()] or ["no output"]
    return next(
        (
            line
            for line in reversed(lines)
            if re.search(r"(?i)error\b|not found|could not find|No module", line)
        ),
        lines[-1],
    )


def _coverage(runner: Runner, job: Job, *, finished: bool) -> Coverage:
    """Read which of the asked lines ran. A file that cannot be measured is left out, with the reason."""
    found: Mapping[str, FileCoverage | str] = {}
    otherwise = f"the {runner.name} runner does not measure such a file"
    if runner.measure is None:
        otherwise = "this test command gives no coverage"
    elif not finished:
        otherwise = "the test run did not finish"
    else:
        try:
            found = runner.measure(job)
        except BadReport:
            otherwise = "the coverage data is too large or malformed"
    files = {}
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    for file in job.cover:
        entry = found.get(file, otherwise)
        if isinstance(entry, str):
            reasons[entry].append(one_line(printable(file), 200))
        else:
            files[file] = entry
    sentences = [
        f"Coverage of {first_few(names, _MAX_NAMED)} is unknown: {why}." for why, names in reasons.items()
    ]
    return Coverage(files=files, unmeasured=" ".join(sentences) or None)
