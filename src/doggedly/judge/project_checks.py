"""The project's own linters, type checkers and formatters. A finding that would fail CI fails a change."""

from collections.abc import Iterator

from doggedly.judge.runs import Policy
from doggedly.judge.verdict import Effect, Finding
from doggedly.testrun.lint.comparison import Outcome, compare
from doggedly.testrun.lint.runner import LintRunner
from doggedly.testrun.session import Session


async def measure(session: Session, base: str, head: str, policy: Policy) -> list[Finding]:
    if not session.settings.lint:
        return []
    environment = policy.suite["environment"] if policy.suite else policy.environment or {}
    outcomes = await compare(LintRunner(session, environment, policy.name), base, head)
    # A use that cannot be worked out is not worth a line if the same tool has run.
    ran = {each.check.tool.name for each in outcomes if not each.not_run}
    outcomes = [each for each in outcomes if not (each.check.blocked and each.check.tool.name in ran)]
    return list(dict.fromkeys(finding for outcome in outcomes for finding in findings(outcome)))


def findings(outcome: Outcome) -> Iterator[Finding]:
    check, failing = outcome.check, set(outcome.failing)
    name = str(check)
    if outcome.edited:
        yield Finding("lint_settings", "flag", message=f"`{name}`: {outcome.edited}", test=name)
    if outcome.not_run:
        yield Finding("lint_not_run", "unmeasured", message=f"`{name}` gave no result: {outcome.not_run}.")
    is_doubtful = check.gates and outcome.differs
    if outcome.passed and not is_doubtful:
        yield Finding("lint_passed", "note", test=name)
    for each in outcome.new:
        effect: Effect = "fails" if each in failing else "flag"
        yield Finding("lint", effect, each.file, each.line, f"{check.tool.name}: {each.message}", test=name)
    for each in outcome.hidden:
        why = f"{check.tool.name}, as it was before the change edited it: {each.message}"
        yield Finding("lint_hidden", "flag", each.file, each.line, why, test=name)
    if outcome.passed and is_doubtful:
        why = f"What `{name}` says in CI is not known. It passes here, but {outcome.differs}."
        yield Finding("lint_not_run", "unmeasured", message=why)
    elif check.gates and outcome.excused and not outcome.passed and not outcome.not_run:
        why = f"`{name}` gates CI, but decides nothing here: {outcome.excused}."
        yield Finding("lint_not_run", "unmeasured", message=why)
