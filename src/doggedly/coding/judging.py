"""The judge inside a stored run: its log goes to the run's, and its verdict is kept as JSON."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any, cast

from doggedly.base.text import Json
from doggedly.ecosystems.common.report import Report
from doggedly.judge.judge import judge
from doggedly.judge.runs import Policy
from doggedly.judge.verdict import Level, Survivor, Verdict, VerdictKeys
from doggedly.runtime.context import Context
from doggedly.testrun import reports
from doggedly.testrun.session import Memory, Session


class StoredVerdict(VerdictKeys):
    level: Level
    before: str
    after: str
    """The counts of the suite's results."""
    report: str | None
    """The record of the report on the new code, to be the next change's baseline."""


async def open_session(context: Context, path: str | None) -> Session:
    """Open a test session that logs to the run. The sessions of one drive share remembered test runs."""
    services = context.services

    async def log(kind: str, message: str, report: Report | None) -> None:
        if kind == "notice":
            await services.journal.notice(message)
        elif report:
            await context.emit(
                kind, message, tests=reports.tally(report), log=await services.records.put(report)
            )
        else:
            await context.emit(kind, message)

    memory = await services.keep("test runs", lambda: nullcontext(Memory()))
    return Session(repository=await services.repository(path), suites=services.tests, log=log, memory=memory)


async def judge_in_run(
    context: Context, path: str | None, base: str, head: str, policy: Policy
) -> StoredVerdict:
    verdict = await judge(await open_session(context, path), base, head, policy)
    report = verdict.report and await context.services.records.put(verdict.report)
    return _stored(verdict, report or None)


def no_verdict() -> StoredVerdict:
    return _stored(Verdict(findings=[]), None) | {"level": "none"}


async def known_survivors(context: Context, evidence: Iterable[Mapping[str, Any] | None]) -> list[Survivor]:
    """List the survivors in the verdicts of finished tasks, for the last verdict to try again."""
    stored = [
        await context.services.records.get(each["verdict"]) for each in evidence if each and "verdict" in each
    ]
    return [survivor for verdict in stored for survivor in survivors_of(verdict)]


def survivors_of(verdict: StoredVerdict) -> list[Survivor]:
    return verdict["mutants"]["survived"] if verdict["mutants"] else []


def as_output(verdict: StoredVerdict) -> Json:
    return {"proof": verdict["level"]} | {key: dict(verdict)[key] for key in VerdictKeys.__annotations__}


def _stored(verdict: Verdict, report: str | None) -> StoredVerdict:
    counts = {side: verdict.suite[side] if verdict.suite else "" for side in ("before", "after")}
    return cast(
        StoredVerdict, {**verdict.keys_in_output(), **counts, "level": verdict.proof, "report": report}
    )
