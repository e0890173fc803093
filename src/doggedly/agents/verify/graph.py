"""Test the base, then judge the change against it."""

from dataclasses import replace
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from doggedly.base.errors import Broken
from doggedly.base.text import Json, first_line, one_line
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.git.repository import Repository
from doggedly.judge import baseline, options
from doggedly.judge.judge import Policy, judge
from doggedly.judge.paths import is_documentation, is_test
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.judge.verdict import Findings, Level, Verdict, findings
from doggedly.runtime.context import Context
from doggedly.testrun import diagnosis, reports


class VerifyStart(TypedDict):
    request: Json
    repo: str
    base: str
    commit: str
    notes: list[str]


class VerifyOutput(Findings):
    failure: str | None
    proof: Level
    repo: str
    base: str
    commit: str
    files: list[str]
    suite: Json | None
    sandbox: str
    access: list[str]
    notes: list[str]


class VerifyState(VerifyOutput):
    request: Json


async def judge_change(state: VerifyState, runtime: Runtime[Context]) -> Json:
    """One step, so that a run that was interrupted by its environment looks at it afresh."""
    context, request, base, head = runtime.context, state["request"], state["base"], state["commit"]
    for note in state["notes"]:
        await context.emit("notice", note)
    repository = await context.services.repository(state["repo"])
    files = [change.path for change in await repository.changes(base, head)]
    old, new = await _suites(state, context, repository, files)
    policy = Policy(
        name="verify",
        suite=new,
        old_suite=baseline.tested_otherwise(old, new),
        baseline=None,
        checks=request["check"],
        environment={"origin": state["repo"], "readable": request["readable"]},
    )
    if new:
        runner = SuiteRunner(context=context, repository=repository, suite=new, name=policy.name)
        before = await _baseline(replace(runner, suite=old) if old else None, runner, base, head)
        policy = replace(policy, baseline=before, must_pass=await _must_pass(runner, head, request, before))
    verdict = await judge(context, repository, base, head, policy)
    tallies = {"before": verdict["before"], "after": verdict["after"]}
    return findings(verdict) | {
        "failure": _failure(verdict, request),
        "files": files,
        "suite": new and {"runner": new["runner"], "command": new["command"], **tallies},
        "sandbox": context.services.sandbox.name,
        "access": options.access(request),
    }


async def _suites(
    state: VerifyState, context: Context, repository: Repository, files: list[str]
) -> tuple[Suite | None, Suite | None]:
    """The base's and the head's. They are the same unless the change tests or installs in another way."""
    request = state["request"]
    old = new = await baseline.find_suite(context, repository, state["base"], request)
    if old is None or not all(language_of(path) or is_test(path) or is_documentation(path) for path in files):
        found = await baseline.find_suite(context, repository, state["commit"], request)
        if found and (old is None or request["setup"] or baseline.tested_otherwise(old, found)):
            new = found
    if new is None and not request["check"]:
        raise Broken(
            "No tests were found, so there is nothing to judge by. Name the test command with --test."
        )
    return old, new


async def _baseline(old: SuiteRunner | None, new: SuiteRunner, base: str, head: str) -> Report:
    """A base that cannot be tested stops the run, unless the change is what mends that."""
    before = await baseline.baseline(old, base) if old else reports.no_tests()
    if message := diagnosis.cannot_run(before):
        if diagnosis.cannot_run(await new.run(head)):
            raise Broken(message)
        before = reports.no_tests() if before["problem"] else before
    await new.announce("Before the change", before, always=True)
    if blocked := diagnosis.partly_blocked(before):
        await new.context.emit("notice", blocked)
    return before


async def _must_pass(runner: SuiteRunner, head: str, request: Json, before: Report) -> list[str]:
    """A name may be of a test that the change adds, or of one that it removes."""
    if not request["must_pass"]:
        return []
    after = await runner.run(head)
    both = after | {"results": after["results"] | before["results"]}
    return [] if after["problem"] else baseline.named_tests(request["must_pass"], both)


def _failure(verdict: Verdict, request: Json) -> str | None:
    if regressions := verdict["regressions"]:
        test, why = next(iter(regressions.items()))
        more = f" (and {len(regressions) - 1:,} more)" if len(regressions) > 1 else ""
        return f"{test}: {one_line(first_line(why), 200)}{more}"
    if request["require_proof"] and verdict["level"] != "proven":
        return f"Proof was required, and it is only `{verdict['level']}`."
    return None


def build() -> StateGraph[VerifyState, Context, VerifyStart, VerifyOutput]:
    return (
        StateGraph(VerifyState, Context, input_schema=VerifyStart, output_schema=VerifyOutput)
        .add_node("judge", judge_change)
        .add_edge(START, "judge")
        .add_edge("judge", END)
    )
