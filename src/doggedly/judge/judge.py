"""The one function that decides what the tests show about a change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from doggedly.base.secrets import Secrets
from doggedly.base.text import clip, first_few, map_text, plural
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.git.repository import Repository
from doggedly.judge import coverage, flags, public_api, regressions, strength
from doggedly.judge.change import Change, ChangedCode, changed_code, split
from doggedly.judge.checks import failed_check
from doggedly.judge.command_expansion import expand
from doggedly.judge.lost_conditions import lost_conditions
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.judge.verdict import Level, Verdict, empty_verdict
from doggedly.runtime.context import Context
from doggedly.sandbox.environment import Environment
from doggedly.testrun import reports


@dataclass(frozen=True, kw_only=True)
class Policy:
    name: str
    """Of the export on which tests run."""
    suite: Suite | None
    baseline: Report | None
    """The suite's report on the base."""
    old_suite: Suite | None = None
    """How the base is tested, if that is not by `suite`."""
    checks: Sequence[str] = ()
    environment: Environment | None = None
    """For the checks, where there is no suite."""
    must_pass: Sequence[str] = ()
    """They pass on the head, in their old version too."""
    expected: Sequence[str] = ()
    """New tests that must run and pass."""
    keep_cases: bool = False
    """A case of a test may not vanish because the code has less for it to go through."""
    thorough: bool = True
    """False asks only whether something regressed, and gives at most `checked`."""


async def judge(context: Context, repository: Repository, base: str, head: str, policy: Policy) -> Verdict:
    """Safe to replay: every run is on a clean export."""
    verdict = empty_verdict()
    runner = policy.suite and SuiteRunner(
        context=context, repository=repository, suite=policy.suite, name=policy.name
    )
    after = await _run_new_tests(runner, head, verdict) if runner else None
    known = {
        result["file"] for each in (policy.baseline, after) if each for result in each["results"].values()
    }
    commands = [suite["command"] for suite in (policy.old_suite, policy.suite) if suite]
    command = await expand(repository, base, "\n".join([*commands, *policy.checks]))
    parts = await split(repository, base, head, known=known - {""}, command=command)
    for change in parts.code:
        repository.secrets.add_change(change.new or b"")
    code = changed_code(parts.code)
    if runner and after and policy.baseline:
        old = replace(runner, suite=policy.old_suite or runner.suite)
        await regressions.check(old, runner, parts, code, policy, after, verdict)
    environment = policy.suite["environment"] if policy.suite else policy.environment or {}
    if failed := await failed_check(context, repository, policy.name, head, policy.checks, environment):
        verdict["regressions"][f"`{failed[0]}`"] = clip(failed[1].strip(), 4000) or "It failed."
    if runner and after and policy.thorough and not verdict["regressions"]:
        await _find_gaps(runner, parts, code, policy.baseline, after, verdict)
    verdict["flags"] += lost_conditions(code.files)
    await _add_flags(repository, parts, after, verdict)
    verdict["level"] = _level(verdict, after, policy)
    return _masked(verdict, repository.secrets)


def _masked(verdict: Verdict, known: Secrets) -> Verdict:
    """Findings quote source. Tests' ids stay as they are, since they select the tests."""
    verdict["regressions"] = {test: known.mask_all(why) for test, why in verdict["regressions"].items()}
    for key in ("broken_promises", "changed_behaviour", "flags", "mutants"):
        verdict[key] = map_text(known.mask_all, verdict[key])
    return verdict


def _level(verdict: Verdict, after: Report | None, policy: Policy) -> Level:
    if (
        verdict["regressions"]
        or after is None
        or (after["named"] and not reports.with_status(after, "passed"))
    ):
        return "none"
    return "proven" if policy.thorough and verdict["red_to_green"] and not verdict["gaps"] else "checked"


async def _run_new_tests(runner: SuiteRunner, head: str, verdict: Verdict) -> Report:
    runner.say("Running the whole suite on the change.")
    after = await runner.run(head)
    verdict["report"] = await runner.announce("The whole suite", after)
    verdict["after"] = reports.tally(after)
    return after


async def _find_gaps(
    runner: SuiteRunner,
    parts: Change,
    code: ChangedCode,
    before: Report | None,
    after: Report,
    verdict: Verdict,
) -> None:
    gaps, red = verdict["gaps"], verdict["red_to_green"]
    if not after["named"]:
        gaps.append("The test command gives only an exit code, so no test can be named.")
        return
    if promises := verdict["broken_promises"]:
        gaps.append(f"The new code fails {plural(len(promises), 'old test')}, removed or loosened since.")
    if not code.differs:
        gaps.append("No code changed, apart from tests, comments and documentation.")
    elif not red:
        gaps.append("No new or edited test fails on the old code and passes on the new.")
    caught = False
    if code.differs and code.files:
        caught = await strength.check(
            runner, parts.head, code.files, after, verdict, new_tests=red, only_tests=False
        )
    elif code.differs and not code.others:
        verdict["not_checked"].append(
            "Code was only imported, moved or deleted, so there is no coverage and no wrong version."
        )
    elif not code.differs and (written := coverage.written_tests(parts, before, after)):
        if files := await coverage.subjects(runner.repository, parts, written.values()):
            await strength.check(
                runner, parts.head, files, after, verdict, new_tests=list(written), only_tests=True
            )
        else:
            verdict["not_checked"].append(
                "The new tests name no function of which wrong versions could be made."
            )
    if code.others:
        verdict["not_checked"].append(f"No coverage or wrong versions for {first_few(code.others, 3)}.")
    if red and not caught and not gaps and reports.all_weak(red, flags.weak_tests(parts)):
        gaps.append("The tests that went from red to green assert nothing.")


async def _add_flags(repository: Repository, parts: Change, after: Report | None, verdict: Verdict) -> None:
    files = {after["results"][test]["file"] for test in verdict["red_to_green"]} if after else set()
    tests = await repository.read(parts.head, sorted(files | {change.path for change in parts.tests}))
    api = await public_api.check(repository, parts.base, parts.head, parts.all)
    if api.broken_imports:
        verdict["gaps"].append(f"An import no longer resolves, at {', '.join(api.broken_imports[:5])}.")
    verdict["flags"] += api.lines
    verdict["flags"] += flags.flags(parts, verdict, tests)
