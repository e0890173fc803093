"""Running a suite on an export, and turning what it leaves into a report."""

import asyncio
import os
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

from doggedly.base.disk import remove
from doggedly.base.errors import Broken
from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.base.text import clip, first_few, one_line, printable
from doggedly.ecosystems.common.mutants import ALTERED
from doggedly.ecosystems.common.report import Coverage, FileCoverage, Part, Report, Suite
from doggedly.ecosystems.common.runner import BadReport, Job, Parsed, Runner, read_text
from doggedly.ecosystems.javascript import package_manager
from doggedly.git.repository import Repository
from doggedly.sandbox.environment import BuildCache, Completed, Sandbox
from doggedly.testrun import build_cache, detection, reports
from doggedly.testrun.scripts import follow

_MAX_OUTPUT = 30_000
_MAX_NAMED = 3
NOT_FOUND = 127
IMAGE_LACKS_IT = "In a container, programs come from the image. Give --image one that has them."
_MISSING = re.compile(r"No module named '?(?:pytest|unittest)\b|: (?:command )?not found$", re.MULTILINE)


class RunOptions(TypedDict, total=False):
    only: Sequence[str]
    """`only` names test files, and `select` tests in them. A runner that cannot narrow to them runs more."""
    select: Sequence[str]
    cover: Mapping[str, Sequence[int]] | None
    """These lines of source files have their `coverage` added to the report."""
    timeout: float | None
    is_mutant: bool


class Execution:
    def __init__(self, sandbox: Sandbox, home: Path, settings: Settings) -> None:
        self.sandbox = sandbox
        self.home = home.resolve()
        self.settings = settings
        # Their base did not build. Trying before every run would double the cost.
        self._unfillable_caches: set[str] = set()

    async def run(
        self, suite: Suite, repository: Repository, commit: str, *, name: str, **options: Unpack[RunOptions]
    ) -> Report:
        """Run on a clean export called `name`, with a canary: a test that must be reported as failing."""
        is_baseline = commit == suite["environment"].get("base") and not any(options.values())
        suite, filled = await self.ready(suite, repository, name, wants_report=is_baseline)
        if filled and is_baseline:
            return filled
        run = partial(self._run, suite, repository, commit, name)
        report, timed_out = await run(options)
        if not options.get("cover") or timed_out or detection.RUNNERS[suite["runner"]].measure is None:
            return report
        # Measuring changes how code is built and loaded, and must never be the cause of a failure.
        unloaded, options["cover"] = _unloaded_files(report), None
        again = options | RunOptions(only=[*unloaded], select=())
        if not report["problem"] and (not unloaded or unloaded <= _unloaded_files((await run(again))[0])):
            return report
        plain, _ = await run(options)
        why = "did not finish" if plain["problem"] else "works only when it is not measured"
        plain["coverage"] = Coverage(files={}, unmeasured=f"Coverage is unknown: the test run {why}.")
        return plain

    async def ready(
        self, suite: Suite, repository: Repository, name: str, *, wants_report: bool = False
    ) -> tuple[Suite, Report | None]:
        """Make again whatever has gone since the suite was detected, or is not on this machine.

        If that took a run on the base, its report is returned too. Without `wants_report`, it may only build.
        """
        environment = suite["environment"]
        if "git" in environment and Path(environment["git"]).is_dir():
            os.utime(environment["git"])  # `gc` goes by the last use
        elif "git" in environment:
            environment = environment | {"git": str(await repository.history(environment["base"]))}
            suite = suite | {"environment": environment}
        if "cache" not in environment:
            return suite, None
        return suite, await self._fill_cache(suite, repository, name, wants_report)

    async def _fill_cache(
        self, suite: Suite, repository: Repository, name: str, wants_report: bool
    ) -> Report | None:
        environment = suite["environment"]
        base, folder = environment["base"], environment["cache"]["folder"]
        if folder in self._unfillable_caches or not Path(folder).is_relative_to(self.home / "caches"):
            return None

        async def run(draft: BuildCache) -> Report:
            filling = suite | {"environment": environment | {"cache": draft}}
            runner, options = detection.RUNNERS.get(suite["runner"]), RunOptions()
            # A set-up command is the project's code, and may have replaced the tools.
            is_set_up = Path(environment.get("origin", "/")).is_relative_to(self.home / "setups")
            if isinstance(runner, build_cache.SeedsCache) and not (is_set_up or os.listdir(draft["folder"])):
                async with self.job(filling, repository, base, name, options) as job:
                    await runner.seed_cache(job)
            if isinstance(runner, build_cache.BuildsAlone) and not wants_report:
                options["select"] = [runner.no_test]
            return (await self._run(filling, repository, base, name, options))[0]

        report = await build_cache.fill(environment["cache"], repository, base, run)
        if not Path(folder).exists():
            self._unfillable_caches.add(folder)
        return report

    async def _run(
        self, suite: Suite, repository: Repository, commit: str, name: str, options: RunOptions
    ) -> tuple[Report, bool]:
        """Return the report, and whether the run timed out."""
        runner = detection.RUNNERS.get(suite["runner"])
        if runner is None:
            raise Broken(f"This version has no test runner called {suite['runner']!r}. Upgrade doggedly.")
        cover, timeout = options.get("cover"), options.get("timeout") or self.settings.command_timeout
        async with self.job(suite, repository, commit, name, options) as job:
            completed = await runner.execute(job)
            try:
                parsed = await asyncio.to_thread(runner.read, job, completed)
            except BadReport as error:
                parsed = Parsed(problem=str(error))
            if parsed:
                with suppress(BadReport):
                    parsed.altered = read_text(job.exchange, ALTERED, _MAX_OUTPUT) or ""
                mask(parsed, self.sandbox.secrets)
            report = _report(runner, job, completed, parsed, timeout)
            if completed.timed_out or (parsed and parsed.died):
                report["unfinished"] = parsed.running if parsed else []
            if job.is_mutant and parsed and parsed.altered:
                report["altered"] = parsed.altered.split("\n")
            if cover is not None:
                finished = parsed is not None and report["problem"] is None
                report["coverage"] = await asyncio.to_thread(_coverage, runner, job, finished=finished)
        return report, completed.timed_out

    @asynccontextmanager
    async def job(
        self, suite: Suite, repository: Repository, commit: str, name: str, options: RunOptions
    ) -> AsyncIterator[Job]:
        """Export the commit, and give it an exchange folder for as long as the block lasts."""
        origin = Path(suite["environment"].get("origin", "/"))
        if origin.is_relative_to(self.home / "setups") and not origin.exists():
            raise Broken(
                f"What the set-up command made has been removed from {origin.parent}. "
                "Fork the run from its `baseline` step (see `history`), which makes it again."
            )
        tree = await repository.export(name, commit)
        exchange, environment = tree.resolve().with_name(f".{tree.name}.exchange"), suite["environment"]
        if options.get("is_mutant"):
            variables = environment.get("variables", {}) | {ALTERED: str(exchange / ALTERED)}
            environment = environment | {"variables": variables}
        part = suite.get("part", Part(files=[], skip=[]))
        job = Job(
            sandbox=self.sandbox,
            command=suite["command"],
            script=(await follow(repository, commit, suite["command"])).text,
            environment=environment,
            tree=tree,
            files=await repository.files(commit),
            exchange=exchange,
            only=options.get("only") or part["files"],
            skip=part["skip"],
            select=options.get("select", ()),
            cover=options.get("cover") or {},
            is_mutant=options.get("is_mutant", False),
            deadline=time.monotonic() + (options.get("timeout") or self.settings.command_timeout),
        )
        remove(exchange)
        exchange.mkdir()
        try:
            yield job
        finally:
            with suppress(OSError):  # a leftover must not cost the report
                remove(exchange)


def mask(parsed: Parsed, secrets: Secrets) -> None:
    """The sandbox masks what is printed, but a report is a file."""
    parsed.output = secrets.mask_output(parsed.output)
    parsed.altered = printable(secrets.mask_output(parsed.altered[:_MAX_OUTPUT]))
    for result in parsed.results.values():
        if "message" in result:
            result["message"] = secrets.mask_output(result["message"])


def _unloaded_files(report: Report) -> set[str]:
    return {*reports.unloaded_entries(report).values()} - {""}


def _report(runner: Runner, job: Job, completed: Completed, parsed: Parsed | None, timeout: float) -> Report:
    """A wrapper that was only guessed to call the runner may turn out to give just an exit code."""
    expects_report = runner not in detection.GUESSED and runner.pattern.search(job.command) is not None
    problem = parsed.problem if parsed else None
    if completed.timed_out:
        where = f" in {', '.join(parsed.running[-3:])}" if parsed and parsed.running else ""
        after = f"{round(timeout, 1):g} s{where}"
        problem = f"The tests timed out after {after}. If they need longer, raise command_timeout."
    elif parsed is None:
        output = printable(completed.output)
        last = one_line(_error_line(output), 300)
        if completed.exit_code == NOT_FOUND or (completed.exit_code and _MISSING.search(output[-500:])):
            install = runner.install.replace("{npm}", package_manager(job.files, job.folder))
            advice = f"{install}, give a set-up command that does, or name another command with --test."
            if job.sandbox.name == "container":
                advice = f"{IMAGE_LACKS_IT} --setup installs packages."
            problem = f"The test command could not start ({last}). {advice}"
        elif expects_report:
            problem = f"{runner.name} wrote no report, and exited with {completed.exit_code} ({last})."
    own_output = parsed.output if parsed else ""
    return Report(
        named=expects_report or parsed is not None,
        results=parsed.results if parsed else {},
        exit_code=completed.exit_code or (parsed.exit_code if parsed else 0),
        output=clip(own_output + completed.output, _MAX_OUTPUT) if own_output else completed.output,
        problem=problem,
    )


def _error_line(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()] or ["no output"]
    errors = [line for line in lines if re.search(r"(?i)error\b|not found|could not find|No module", line)]
    return (errors or lines)[-1]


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
