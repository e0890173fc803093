"""Giving a verdict again, when the same two trees are judged in the same way."""

from dataclasses import asdict, replace

from doggedly.base.text import Json
from doggedly.judge import project_checks
from doggedly.judge.runs import Policy
from doggedly.judge.verdict import Finding, Verdict
from doggedly.testrun.session import Session

_SETTINGS = {"mutants", "mutation_time", "coverage", "lint", "command_timeout", "memory_mb"}
_UNSTEADY = {"old_failure", "flaky", "no_result", "out_of_time"}


async def find(session: Session, base: str, head: str, policy: Policy, options: Json) -> Verdict | None:
    """The project's own checks run again, since their programs are no part of a suite's fingerprint."""
    name = await _name(session, base, head, policy, options)
    if not name or (stored := session.stored(name)) is None:
        return None
    verdict = Verdict(**stored | {"findings": [Finding(**each) for each in stored["findings"]]})
    mask = session.repository.secrets.mask_all
    lint = [each.masked(mask) for each in await project_checks.measure(session, base, head, policy)]
    if _gist(lint) != _gist(verdict.findings):
        return None
    await session.log("progress", "These two trees have been judged before, so no test runs again.", None)
    return replace(verdict, base=base, commit=head)


async def keep(session: Session, verdict: Verdict, policy: Policy, options: Json) -> None:
    """A verdict that rests on a failure is not kept, because a failure is always seen again."""
    name = await _name(session, verdict.base, verdict.commit, policy, options)
    if name and verdict.proof != "none" and _UNSTEADY.isdisjoint(each.kind for each in verdict.findings):
        session.store(name, asdict(replace(verdict, report=None)))


async def _name(session: Session, base: str, head: str, policy: Policy, options: Json) -> str | None:
    # The user's own commands may look at anything.
    if (
        not policy.suite
        or policy.checks
        or not (runner := session.runner(policy.suite, policy.name)).may_store
    ):
        return None
    old = await session.runner(policy.base_suite or policy.suite, policy.name).key(base)
    settings = session.settings.model_dump(include=_SETTINGS)
    return await runner.key(head, "verdict", old, settings, options["must_pass"], options["quick"])


def _gist(findings: list[Finding]) -> list[tuple[str, str, str, str]]:
    return [
        (each.kind, each.effect, each.place, each.message)
        for each in findings
        if each.kind.startswith("lint")
    ]
