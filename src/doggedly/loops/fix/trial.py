"""Our own test runs. A result that changes when the test is run again neither proves nor blocks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from doggedly.core.context import Context
from doggedly.core.errors import Broken
from doggedly.core.ports.sandbox import Environment
from doggedly.core.ports.tests import Report, Suite
from doggedly.core.ports.workspace import Repository
from doggedly.core.sensitive_paths import is_secret
from doggedly.core.text import clip, one_line
from doggedly.loops.fix.state import Evidence, Job
from doggedly.proof import reports
from doggedly.proof.reports import GONE, WHOLE_RUN, Target
from doggedly.retrieval import redaction

_RERUNS = 3
_RED_CONFIRMATIONS = 2
_EXPLAINED = 4
_LISTED = 30
_NOT_FOUND = 127


@dataclass(frozen=True, kw_only=True)
class Finding:
    failures: dict[str, str]
    report: Report
    evidence: Evidence


@dataclass(frozen=True, kw_only=True)
class Bench:
    """A suite, on the export of one name."""

    context: Context
    repository: Repository
    suite: Suite
    name: str
    patience: float | None = None
    """Seconds for a run of only some files, if not the usual limit."""

    async def run(self, commit: str, only: Sequence[str] = ()) -> Report:
        return await self.context.services.tests.run(
            self.suite,
            self.repository,
            commit,
            name=self.name,
            only=only,
            timeout=self.patience if only else None,
        )

    async def announce(self, label: str, report: Report) -> str:
        """Log a report and return its record."""
        key = await self.context.services.records.put(report)
        tally = reports.tally(report)
        await self.context.emit("tests", f"{label}: {tally}", tests=tally, log=key)
        return key

    async def unsteady(self, commit: str, target: Target) -> list[str]:
        """The red tests that do not stay red."""
        flaky: set[str] = set()
        for _ in range(_RED_CONFIRMATIONS if target["red"] else 0):
            flaky |= set(target["red"]) & set(
                reports.with_status(await self.run(commit, target["files"]), "passed")
            )
        return sorted(flaky)

    async def attempt(self, base: str, before: Report, target: Target, commit: str) -> Finding:
        """The task's own tests first, since a whole suite can be slow."""
        if target["files"]:
            report = await self.run(commit, target["files"])
            failures = reports.blockers(before, target, report, whole=False)
            # An old test that fails here may be flaky, which the gate finds out.
            if failures.keys() - ({*reports.with_status(before, "passed")} - {*target["red"]}):
                return await self._finding("The task's tests", before, target, report, failures, [])
        return await self.gate(base, before, target, commit)

    async def gate(self, base: str, before: Report, target: Target, commit: str) -> Finding:
        report = await self.run(commit)
        failures = reports.blockers(before, target, report, whole=True)
        flaky = await self._flaky(base, commit, before, report, failures) if failures else []
        failures = {test: why for test, why in failures.items() if test not in flaky}
        return await self._finding("The whole suite", before, target, report, failures, flaky)

    async def _flaky(
        self, base: str, commit: str, before: Report, report: Report, failures: Mapping[str, str]
    ) -> list[str]:
        failed = failures.keys() & reports.with_status(report, "failed")
        if WHOLE_RUN in failures or any(report["results"][test].get("unloaded") for test in failed):
            return []
        files = {report["results"][test]["file"] for test in failed}
        alone = await self._ever_pass(commit, failed, [] if "" in files else sorted(files))
        # One that passes only apart from the others is broken by them, not flaky.
        flaky = alone if "" in files else await self._ever_pass(commit, alone, [])
        if gone := {test for test, why in failures.items() if why == GONE and test in before["results"]}:
            # Some ids hold a time or a random value, and differ on the untouched code too.
            again = await self.run(base)
            flaky |= set() if again["problem"] or not again["named"] else gone - again["results"].keys()
        return sorted(flaky)

    async def _ever_pass(self, commit: str, tests: Collection[str], only: Sequence[str]) -> set[str]:
        passed: set[str] = set()
        for _ in range(_RERUNS):
            if len(passed) < len(tests):
                report = await self.run(commit, only)
                passed |= set() if report["problem"] else {*reports.with_status(report, "passed")} & {*tests}
        return passed

    async def _finding(
        self,
        label: str,
        before: Report,
        target: Target,
        report: Report,
        failures: dict[str, str],
        flaky: list[str],
    ) -> Finding:
        evidence = Evidence(
            report=await self.announce(label, report),
            tally=reports.tally(report),
            red_to_green=[test for test in reports.red_to_green(before, target, report) if test not in flaky],
            retired=[*target["retired"], *reports.lost(before, target, report)],
            flaky=flaky,
        )
        return Finding(failures=failures, report=report, evidence=evidence)


async def open_bench(context: Context, job: Job) -> tuple[Bench, Report]:
    """The job's suite, and its report on the job's base."""
    assert job["suite"] and job["baseline"]
    repository = await context.services.repository(job["repo"])
    bench = Bench(context=context, repository=repository, suite=job["suite"], name=job["name"])
    return bench, await context.services.records.get(job["baseline"])


async def failed_check(
    context: Context,
    repository: Repository,
    job_name: str,
    commit: str,
    commands: Sequence[str],
    environment: Environment,
) -> tuple[str, str] | None:
    """The first `--check` command that fails, with its output."""
    for command in commands:
        done = await context.services.sandbox.run(
            command, await repository.export(job_name, commit), environment
        )
        if done.exit_code == _NOT_FOUND:
            raise Broken(
                f"The check `{command}` cannot run in the sandbox: {one_line(done.output, 200)} Install it "
                "in the project's environment, or start again with its full path and --readable FOLDER."
            )
        if done.exit_code:
            return command, "It timed out." if done.timed_out else done.output
    return None


def describe(failures: Mapping[str, str], output: str) -> str:
    """A short, useful excerpt: a few failures in full, and the names of more."""
    items = list(failures.items())
    lines = [f"{test}: {clip(why, 1200)}" for test, why in items[:_EXPLAINED]]
    lines += [
        f"{test}: {one_line(why.partition(chr(10))[0], 120)}" for test, why in items[_EXPLAINED:_LISTED]
    ]
    if len(items) > _LISTED:
        lines.append(f"… and {len(items) - _LISTED:,} more.")
    if WHOLE_RUN in failures or all(why == GONE for why in failures.values()):
        lines.append(clip(output, 3000))
    return "\n".join(lines)


async def without_secrets(repository: Repository, commit: str, text: str) -> str:
    return redaction.redact(text, await redaction.read_secrets(repository, commit))


async def safe_diff(repository: Repository, old: str, new: str) -> str:
    """A diff that a model may see."""
    hidden = [change.path for change in await repository.changes(old, new) if is_secret(change.path)]
    shown = await repository.restore(new, old, hidden) if hidden else new
    return await without_secrets(repository, old, await repository.diff(old, shown))
