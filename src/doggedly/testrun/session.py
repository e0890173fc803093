"""Running a repository's tests on its commits. The same test run is made only once, and stored."""

import asyncio
import json
import os
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, cast

from doggedly.base import locks
from doggedly.base.disk import disk_errors, put
from doggedly.base.errors import Broken
from doggedly.base.home import private_folder
from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.base.text import Json, digest, one_line
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.ecosystems.common.runner import KeepsApart
from doggedly.git.folder import remove_trees
from doggedly.git.repository import Repository, open_repository
from doggedly.sandbox import open_sandbox
from doggedly.sandbox.environment import Environment
from doggedly.testrun import build_steps, detection, diagnosis, reports
from doggedly.testrun.execution import NOT_FOUND, RunOptions
from doggedly.testrun.suites import Suites

SCRATCH = ("_", "(")
"""An owner of work trees that begins with one of these is no run."""
SCRATCH_LOCK = "scratch.lock"
"""In the home folder. Scratch sessions share it, so whoever holds it alone may remove what they left."""

_KEPT_REPORTS = 100
_SHORTEST_TIMEOUT = 20
_MAX_DEFAULT_JOBS = 4
_is_crowded = ContextVar("is_crowded", default=False)

Scope = Literal["tests", "files", "suite"]
"""What runs with some tests. One that needs an earlier test's state passes only in a wider scope."""

Log = Callable[[str, str, Report | None], Awaitable[None]]
"""Takes a kind (`progress`, `notice` or `tests`), a line for the user, and for `tests` the report."""


async def _silent(kind: str, message: str, report: Report | None) -> None:
    pass


@dataclass
class Memory:
    reports: dict[str, Report] = field(default_factory=dict)
    announced: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    crowded: set[str] = field(default_factory=set)
    """The keys of the reports that have been logged, that were stored earlier, and that ran beside others."""
    seconds: dict[str, float] = field(default_factory=dict)
    """How long each whole suite last took, by its fingerprint."""
    builds_first: dict[str, bool] = field(default_factory=dict)
    """Whether each project's tests need its build steps. One answer serves every commit that is compared."""


@dataclass(frozen=True, kw_only=True)
class Session:
    """All that the judge needs of the world: a repository, a sandbox for its tests, and a log."""

    repository: Repository
    suites: Suites
    log: Log = _silent
    memory: Memory = field(default_factory=Memory)

    @property
    def settings(self) -> Settings:
        return self.suites.settings

    def runner(self, suite: Suite, name: str) -> "SuiteRunner":
        return SuiteRunner(session=self, suite=suite, name=name)

    @property
    def test_jobs(self) -> int:
        """Without a sandbox, two test runs would share ports and files."""
        default = 1 if self.suites.sandbox.name == "none" else min(os.cpu_count() or 1, _MAX_DEFAULT_JOBS)
        return self.settings.test_jobs or default

    async def together(self, *jobs: Callable[[], Awaitable[object]]) -> list[Any]:
        """Do independent jobs, `test_jobs` at a time. Each needs a runner with a name of its own."""
        slots = asyncio.Semaphore(self.test_jobs)

        async def do(job: Callable[[], Awaitable[object]]) -> object:
            _is_crowded.set(self.test_jobs > 1 and len(jobs) > 1)
            async with slots:
                return await job()

        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(do(job)) for job in jobs]
        except BaseExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [task.result() for task in tasks]

    def stored(self, name: str) -> Any:
        """Read what an earlier session stored under this digest, or return None."""
        file = self.suites.home / "reports" / f"{name}.json"
        try:
            os.utime(file)  # `gc` goes by the last use
            return json.loads(file.read_bytes())
        except (OSError, ValueError):
            return None

    def store(self, name: str, value: object) -> None:
        with disk_errors():
            private_folder(folder := self.suites.home / "reports")
            put(folder / f"{name}.json", json.dumps(value).encode())

    async def find_suite(self, commit: str, options: Json) -> Suite | None:
        """Find how a commit is tested, given the user's `TestOptions`. Raises Broken if nothing can run."""
        await self.suites.sandbox.probe()
        project, decided = self._project(options), self.memory.builds_first
        suite = await self._detect(commit, options)
        for note in suite.get("notes", []) if suite else []:
            await self.log("notice", note, None)
        if suite and project not in decided:
            decided[project] = False
            if not options.get("quick"):  # which tries the build steps only once a test has failed
                return await self.try_building_first(suite, commit, options) or suite
        if suite and decided[project] and (steps := await self._build_steps(suite, commit)):
            return await self._detect(commit, options, steps)
        return suite

    async def try_building_first(
        self, suite: Suite, commit: str, options: Json, report: Report | None = None
    ) -> Suite | None:
        """Take up the project's build steps, and return the suite with them, if they make more tests pass.

        So no project waits for a build that its tests do not need, or fails on one that needs the network.
        `report` is the suite's on a change. Without it, the commit is a base.
        """
        project = self._project(options)
        if options["test"] or self.memory.builds_first.get(project):
            return None
        if not (steps := await self._build_steps(suite, commit)):
            return None
        plain = report or await self.runner(suite, "baseline").baseline(commit)
        if not plain["exit_code"] and not plain["problem"]:
            return None
        try:
            built = await self._detect(suite["environment"].get("base", commit), options, steps)
        except Broken:  # a program that only the build calls is missing
            return None
        assert built
        await self.log(
            "progress",
            f"Some tests fail. In case they need a build, trying them after: {' && '.join(steps)}",
            None,
        )
        runner = self.runner(built, "baseline")
        if _passes(await (runner.run(commit) if report else runner.baseline(commit))) <= _passes(plain):
            return None
        self.memory.builds_first[project] = True
        return built

    async def _build_steps(self, suite: Suite, commit: str) -> list[str]:
        return await build_steps.find(self.repository, commit, suite["environment"].get("folder", ""))

    def _project(self, options: Json) -> str:
        return digest([str(self.repository.path), self.project_folder(options), options["test"]])

    async def _detect(self, commit: str, options: Json, build: Sequence[str] = ()) -> Suite | None:
        return await self.suites.detect(
            self.repository,
            commit,
            command=options["test"],
            setup=options["setup"],
            readable=options["readable"],
            variables=options["variables"],
            services=options.get("service", []),
            checks=options["check"],
            folder=self.project_folder(options),
            build=build,
        )

    def project_folder(self, options: Json) -> str:
        """Find where `--repo` points, within the repository."""
        if not self.repository.path or not os.path.exists(options["repo"]):
            return ""
        return os.path.relpath(os.path.realpath(options["repo"]), self.repository.path)

    async def failed_check(
        self, name: str, commit: str, commands: Sequence[str], environment: Environment
    ) -> tuple[str, str] | None:
        """Find the first of the user's `--check` commands that fails on the export `name`, and its output."""
        for command in commands:
            tree = await self.repository.export(name, commit)
            done = await self.suites.sandbox.run(command, tree, environment)
            if done.exit_code == NOT_FOUND:
                raise Broken(
                    f"The check `{command}` cannot run in the sandbox: {one_line(done.output, 200)} Install "
                    "it in the project's environment, or start again with its full path and "
                    "--readable FOLDER."
                )
            if done.exit_code:
                return command, "It timed out." if done.timed_out else done.output
        return None


@asynccontextmanager
async def scratch_session(
    home: Path, settings: Settings, repo: str, secrets: Secrets, log: Log = _silent
) -> AsyncIterator[Session]:
    """Open a session that belongs to no stored run. Its work trees go when it ends."""
    # A "(" would put "%28" in the path, which node reads as part of a URL, and LLVM as a pattern.
    owner, settings = f"_{uuid.uuid4().hex}", settings.model_copy(update={"remote": None})
    with disk_errors():
        private_folder(home)
        async with locks.hold(home / SCRATCH_LOCK, shared=True):
            repository = await open_repository(home, owner, repo, settings, secrets=secrets)
            suites = Suites(open_sandbox(settings, home, secrets), home, settings)
            try:
                yield Session(repository=repository, suites=suites, log=log)
            finally:
                await asyncio.to_thread(remove_trees, home, owner)


def tested_otherwise(old: Suite | None, new: Suite | None) -> Suite | None:
    """Return the old runner and command in the new environment, if the change has altered them."""
    if not old or not new or (old["runner"], old["command"]) == (new["runner"], new["command"]):
        return None
    return new | {"runner": old["runner"], "command": old["command"]}


@dataclass
class _Progress:
    next_run: str = ""
    last_key: str = ""


@dataclass(frozen=True, kw_only=True)
class SuiteRunner:
    session: Session
    suite: Suite
    name: str
    """This names the export, so that runners with different names can work at once."""
    _progress: _Progress = field(default_factory=_Progress)

    @property
    def repository(self) -> Repository:
        return self.session.repository

    async def run(
        self,
        commit: str,
        only: Sequence[str] = (),
        *,
        select: Sequence[str] = (),
        cover: Mapping[str, Sequence[int]] | None = None,
        timeout: float | None = None,
        repeat: int = 0,
        is_mutant: bool = False,
        expects_failures: bool = False,
        confirmed_later: bool = False,
    ) -> Report:
        """Run the suite, or the files of `only`. A different `repeat` makes it a different run.

        A stored report answers if all of it passed. One with failures does so only if they are what the run
        is for, or if the caller confirms them later. A `repeat` that looks for a fault is always made anew.
        """
        session, memory = self.session, self.session.memory
        key = await self.key(commit, only, select, cover, repeat)
        doing, self._progress.next_run, self._progress.last_key = self._progress.next_run, "", key
        is_expected, is_whole = expects_failures or is_mutant, not (only or select or is_mutant)
        may_store = self.may_store and (is_expected or not repeat)
        if key in memory.reports:
            return memory.reports[key]
        stored = session.stored(key) if may_store else None
        if stored and (is_expected or confirmed_later or not _has_failures(stored["report"])):
            report, seconds = stored["report"], stored["seconds"]
            memory.stored.add(key)
        else:
            if doing:
                await session.log("progress", doing, None)
            started = time.monotonic()
            options = RunOptions(only=only, select=select, cover=cover, timeout=timeout, is_mutant=is_mutant)
            report = await session.suites.run(self.suite, self.repository, commit, name=self.name, **options)
            seconds = time.monotonic() - started
            if _is_crowded.get():
                memory.crowded.add(key)
                if "unfinished" in report:  # it may have lacked time or memory, so it is made again, alone
                    return report
            if may_store and (not report["problem"] if is_expected else _is_worth_storing(report)):
                session.store(key, {"report": report, "seconds": seconds})
        if is_whole and not report["problem"]:
            memory.seconds[self.suite["fingerprint"]] = seconds
        self._keep(key, report)
        return cast(Report, report)

    async def remember(self, commit: str, report: Report) -> None:
        """Let a report that has been confirmed answer for a plain run of the whole suite."""
        report = report.copy()
        report.pop("coverage", None)
        self._keep(key := await self.key(commit, (), (), None, 0), report)
        memory = self.session.memory
        memory.announced.add(key)
        (memory.stored.add if self._progress.last_key in memory.stored else memory.stored.discard)(key)
        if self.may_store and _is_worth_storing(report):
            self.session.store(key, {"report": report, "seconds": self.seconds})

    def _keep(self, key: str, report: Report) -> None:
        kept = self.session.memory.reports
        kept[key] = report
        if len(kept) > _KEPT_REPORTS:
            del kept[next(iter(kept))]

    async def key(self, commit: str, *details: object) -> str:
        """Name a stored result. The base is no part of it, so that today's head serves as tomorrow's base."""
        environment = self.suite["environment"] | {"base": "", "git": "", "cache": None}
        suite = [self.suite.get(name) for name in ("runner", "command", "fingerprint", "part")]
        return digest([await self.repository.tree_id(commit), suite, environment, _code_stamp(), details])

    async def rerun(
        self,
        commit: str,
        tests: Sequence[str],
        known: Report,
        *,
        scope: Scope = "tests",
        repeat: int = 0,
        timeout: float | None = None,
        is_mutant: bool = False,
        expects_failures: bool = False,
    ) -> Report:
        """Run as little of the suite as holds these tests of `known`, within the scope."""
        files = {known["results"][test]["file"] for test in tests}
        only = [] if "" in files or scope == "suite" else sorted(files)
        run = partial(self.run, commit, only, repeat=repeat, timeout=timeout, is_mutant=is_mutant)
        run = partial(run, expects_failures=expects_failures)
        report = await run(select=tests if scope == "tests" else ())
        if report["problem"] or report["results"].keys() >= set(tests) or reports.unloaded_entries(report):
            return report
        failed = (report["results"][test] for test in reports.with_status(report, "failed") if test in tests)
        if is_mutant and not all(result.get("crashed") for result in failed):
            return report  # the others may be missing because a later one ended the process
        # Ids that differ on every run cannot be selected.
        return await run()

    async def baseline(self, commit: str) -> Report:
        """Run the suite on untouched code. The judge confirms a failure before that excuses anything."""
        self.say(f"Running the tests on the untouched code: {self.suite['command']}")
        return await self.run(commit, confirmed_later=True)

    async def has_baseline(self, commit: str) -> bool:
        key = await self.key(commit, (), (), None, 0)
        return key in self.session.memory.reports or (self.may_store and bool(self.session.stored(key)))

    def beside(self) -> "SuiteRunner":
        """Make a runner that can work at the same time as this one."""
        return self.session.runner(self.suite, f"{self.name}-2" if self.session.test_jobs > 1 else self.name)

    @property
    def may_store(self) -> bool:
        """Without a sandbox, a result may depend on anything on this machine."""
        return self.session.suites.sandbox.name != "none"

    @property
    def can_measure(self) -> bool:
        return getattr(detection.RUNNERS.get(self.suite["runner"]), "measure", None) is not None

    @property
    def keeps_apart(self) -> Literal["files", "folders"] | None:
        kind = detection.RUNNERS.get(self.suite["runner"])
        return kind.keeps_apart if isinstance(kind, KeepsApart) else None

    @property
    def was_disturbed(self) -> bool:
        """Whether the last report comes from another time, or from a run beside others."""
        memory, key = self.session.memory, self._progress.last_key
        return key in memory.stored or key in memory.crowded

    @property
    def seconds(self) -> float:
        """How long the whole suite last took, or 0."""
        return self.session.memory.seconds.get(self.suite["fingerprint"], 0)

    @property
    def short_timeout(self) -> float:
        """The timeout for code that may well loop for ever, such as a mutant."""
        return min(_SHORTEST_TIMEOUT + 4 * self.seconds, self.session.settings.command_timeout)

    def say(self, message: str) -> None:
        """Set the line that is logged if the next run really happens."""
        self._progress.next_run = message

    async def announce(self, label: str, report: Report, *, always: bool = False) -> None:
        """Log the last run's report, once."""
        memory, key = self.session.memory, self._progress.last_key
        if always or key not in memory.announced:
            memory.announced.add(key)
            stored = " (stored)" if key in memory.stored else ""
            await self.session.log("tests", f"{label}: {reports.tally(report)}{stored}", report)

    async def announce_baseline(self, label: str, report: Report) -> None:
        await self.announce(label, report, always=True)
        if blocked := diagnosis.partly_blocked(report):
            await self.session.log("notice", blocked, None)


@cache
def _code_stamp() -> int:
    """Another version of doggedly may read the same run in another way."""
    top = Path(__file__).parents[1]
    files = [*top.glob("ecosystems/*/*.*"), *top.glob("judge/*.py"), *top.glob("testrun/*.py")]
    return max(file.stat().st_mtime_ns for file in files)


def _passes(report: Report) -> int:
    if report["problem"]:
        return 0
    return len(reports.with_status(report, "passed")) if report["named"] else int(not report["exit_code"])


def _has_failures(report: Report) -> bool:
    return bool(report["exit_code"] or reports.with_status(report, "failed"))


def _is_worth_storing(report: Report) -> bool:
    """A file that does not load may want something that the user is about to install."""
    if report["problem"] or reports.unloaded_entries(report):
        return False
    return bool(reports.with_status(report, "passed")) or not report["exit_code"]
