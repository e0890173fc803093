"""The Tests port: finding a suite, and running it on an export."""

import asyncio
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from doggedly.core.errors import Broken, DoggedlyError
from doggedly.core.ports.sandbox import Completed, Sandbox
from doggedly.core.ports.tests import Report, Suite
from doggedly.core.ports.workspace import Repository
from doggedly.core.settings import Settings
from doggedly.core.text import digest, one_line, printable
from doggedly.runners import commands, detection, folders, python_environment
from doggedly.runners.exit_code import ExitCode
from doggedly.runners.provision import Provision
from doggedly.runners.results import BadReport
from doggedly.runners.runner import Findings, Job, Runner

MAX_COMMAND = 10_000

_NOT_FOUND = 127
_MISSING = re.compile(r"No module named '?(?:pytest|unittest)\b|: (?:command )?not found$", re.MULTILINE)


class Suites:
    def __init__(self, sandbox: Sandbox, home: Path, settings: Settings) -> None:
        self._sandbox = sandbox
        self._home = home.resolve()
        self._settings = settings

    async def detect(
        self,
        repository: Repository,
        commit: str,
        *,
        command: str | None = None,
        setup: str | None = None,
        readable: Sequence[str] = (),
        variables: Sequence[str] = (),
    ) -> Suite | None:
        for given in (command, setup):
            if given is not None and (not given.strip() or "\0" in given or len(given) > MAX_COMMAND):
                raise DoggedlyError(
                    f"A test or set-up command must be 1 to {MAX_COMMAND:,} characters of text."
                )
        files = frozenset(await repository.files(commit))
        default = detection.PYTEST if repository.path is None else None
        chosen = command or default or await detection.default_command(repository, commit, files)
        if chosen is None:
            return None
        chosen = commands.without_launcher(chosen)
        script = await commands.expand(chosen, repository, commit, files)
        provision = Provision(origin=repository.path, tracked=files)
        chosen = await asyncio.to_thread(self._provide, provision, chosen, script, command is None)
        provision.add_users(readable, variables)
        environment = provision.environment()
        runner = commands.recognise("\n".join([script, *(v for v in variables if "{junit}" in v)]))
        # Only a digest of inherited values is kept.
        inherited = [os.environ.get(name) for name in provision.inherit]
        place = [self._sandbox.name, self._settings.image]
        fingerprint = digest([chosen, environment, provision.installed(), inherited, place])
        return Suite(runner=runner.name, command=chosen, environment=environment, fingerprint=fingerprint)

    def _provide(self, provision: Provision, command: str, script: str, chosen_by_us: bool) -> str:
        if self._sandbox.name == "container":
            python_environment.provide_sources(provision, provision.tracked)
        elif provision.origin is None and chosen_by_us:
            python_environment.provide_own_python(provision)
            python_environment.provide_sources(provision, provision.tracked)
        else:
            return detection.provide(provision, command, script, chosen_by_us=chosen_by_us, home=self._home)
        return command

    async def run(
        self,
        suite: Suite,
        repository: Repository,
        commit: str,
        *,
        name: str,
        only: Sequence[str] = (),
        timeout: float | None = None,
    ) -> Report:
        runner = commands.RUNNERS.get(suite["runner"])
        if runner is None:
            raise Broken(f"This version has no test runner called {suite['runner']!r}. Upgrade doggedly.")
        timeout = timeout or self._settings.command_timeout
        files = await repository.files(commit)
        script = await commands.expand(suite["command"], repository, commit, frozenset(files))
        tree = await repository.export(name, commit)
        if self._sandbox.name == "none":
            await asyncio.to_thread(folders.link_dependencies, suite["environment"], tree)
        job = Job(
            sandbox=self._sandbox,
            command=suite["command"],
            script=script,
            environment=suite["environment"],
            tree=tree,
            files=files,
            exchange=tree.resolve().with_name(f".{tree.name}.exchange"),
            only=only,
            deadline=time.monotonic() + timeout,
        )
        folders.remove(job.exchange)
        job.exchange.mkdir()
        try:
            completed = await runner.execute(job)
            try:
                findings = await asyncio.to_thread(runner.read, job, completed)
            except BadReport as error:
                findings = Findings(problem=str(error))
        finally:
            folders.remove(job.exchange)
        return _report(runner, job, completed, findings, timeout)


def _report(
    runner: Runner, job: Job, completed: Completed, findings: Findings | None, timeout: float
) -> Report:
    """A wrapper that was only guessed to call the runner may turn out to give just an exit code."""
    promised = runner.name != ExitCode.name and runner.pattern.search(job.command) is not None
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
        exit_code=completed.exit_code,
        output=completed.output,
        problem=problem,
    )


def _telling_line(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()] or ["no output"]
    return next(
        (line for line in reversed(lines) if re.search(r"(?i)error\b|not found|No module", line)), lines[-1]
    )
