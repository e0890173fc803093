"""Judging a change: run the tests that it needs, then put what they showed to every check."""

from dataclasses import replace
from inspect import isawaitable

from doggedly.base.text import clip, map_text
from doggedly.ecosystems.common.report import Report
from doggedly.judge import project_checks, regressions, strength
from doggedly.judge.change import Change, read_change
from doggedly.judge.checks import CHECKS
from doggedly.judge.head_run import run_head
from doggedly.judge.locating import located
from doggedly.judge.paths import is_documentation
from doggedly.judge.runs import Policy, Runs
from doggedly.judge.verdict import Finding, Verdict
from doggedly.testrun import generated, reports
from doggedly.testrun.scripts import follow
from doggedly.testrun.session import Session


async def judge(
    session: Session, base: str, head: str, policy: Policy, change: Change | None = None
) -> Verdict:
    """Give a verdict on the change from `base` to `head`. Every test run is on a clean export."""
    change, after = await read(session, base, head, policy, None, change), None
    if policy.suite:
        after = await run_head(session.runner(policy.suite, policy.name), change, policy.baseline)
        change = await read(session, base, head, policy, after, change)
    runs = await _measure(session, change, policy, after)
    mask = session.repository.secrets.mask_all
    measured = runs.strength
    return Verdict(
        findings=[
            finding.masked(mask) for finding in await located(await findings(change, runs), change, after)
        ],
        coverage=measured.coverage if measured else None,
        mutants=map_text(mask, measured.trials.result()) if measured and measured.trials else None,
        repo=str(session.repository.path or ""),
        base=base,
        commit=head,
        files=sorted(file.path for file in change.files),
        suite=policy.suite
        and {
            "runner": policy.suite["runner"],
            "command": policy.suite["command"],
            "before": reports.tally(policy.baseline) if policy.baseline else "",
            "after": reports.tally(after) if after else "",
        },
        sandbox=session.suites.sandbox.name,
        report=runs.next_baseline or after,
    )


async def findings(change: Change, runs: Runs) -> list[Finding]:
    found: list[Finding] = []
    for check in CHECKS:
        result = check(change, runs)
        found += await result if isawaitable(result) else result
    return change.explained(found)


async def read(
    session: Session,
    base: str,
    head: str,
    policy: Policy,
    after: Report | None = None,
    earlier: Change | None = None,
) -> Change:
    """Read the change. The reports tell which files hold tests, and the commands which are settings."""
    ran = {result["file"] for each in (policy.baseline, after) if each for result in each["results"].values()}
    if earlier and ran.isdisjoint(file.path for file in earlier.code):
        return earlier
    commands = [suite["command"] for suite in (policy.old_suite, policy.suite) if suite]
    script = await follow(session.repository, base, *commands, *policy.checks)
    change = await read_change(session.repository, base, head, known=ran - {""}, command=script.deciding)
    for file in change.code:
        session.repository.secrets.add_change(file.new or b"")
    return change


async def _measure(session: Session, change: Change, policy: Policy, after: Report | None) -> Runs:
    runs = Runs(after=after, thorough=policy.thorough)
    runner = policy.suite and session.runner(policy.suite, policy.name)
    if runner and after and policy.baseline:
        old = replace(runner, suite=policy.old_suite or runner.suite)
        await regressions.measure(old, runner, change, policy, runs)
    environment = policy.suite["environment"] if policy.suite else policy.environment or {}
    if failed := await session.failed_check(policy.name, change.head, policy.checks, environment):
        runs.failures[f"`{failed[0]}`"] = clip(failed[1].strip(), 4000) or "It failed."
    runs.lint = await project_checks.measure(session, change.base, change.head, policy) if policy.lint else []
    if runner and after and runs.seeks_proof:
        runs.stale = generated.stale(
            environment, [file.path for file in change.code if not is_documentation(file.path)]
        )
        red, survivors = runs.red_to_green, policy.survivors
        runs.strength = await strength.measure(runner, change, policy.baseline, after, red, survivors)
    return runs
