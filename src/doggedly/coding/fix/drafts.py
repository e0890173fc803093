"""Accepting the tester's draft: it is only tests, it checks something, and it fails for want of the code."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from langgraph.runtime import Runtime

from doggedly.base.encoding import decode
from doggedly.base.text import one_line
from doggedly.coding import new_code
from doggedly.coding.fix import attempts, draft_rules, strengthening, task
from doggedly.coding.fix.candidates import comparing
from doggedly.coding.fix.state import FixState, FixTask
from doggedly.coding.fix.strategies import strategy_for
from doggedly.coding.fix.tooling import linting
from doggedly.ecosystems.common.report import Report, Result
from doggedly.git.changes import FileChange
from doggedly.git.repository import Repository
from doggedly.judge.paths import is_test
from doggedly.runtime.context import Context
from doggedly.testrun import case_ids, reports
from doggedly.testrun.reports import Target

_NOTHING_RED = (
    "No new test fails. Add one that fails now and will pass once the task is done. If the code does what "
    "the task asks already, leave the tests that show it and call `already_done`."
)


class _Seen(NamedTuple):
    target: Target
    report: Report
    objection: str | None = None
    flaky: Sequence[str] = ()

    @property
    def red(self) -> Mapping[str, Result]:
        return {
            test: self.report["results"][test] for test in [*self.target["red"], *self.target["unloaded"]]
        }


async def try_tests(state: FixState, runtime: Runtime[Context]) -> FixState:
    context, job = runtime.context, state["job"]
    if state["objection"] or state["failure"] or state.get("request"):
        return {}
    repository = await context.services.repository(job["repo"])
    state = state | {"draft": await _tidied(context, repository, state)}
    unchanged = state["draft"] == state["tests"] and (state["attempts"] or state.get("errand"))
    refusal = None if unchanged or not job["suite"] else await draft_rules.refusal(context, state)
    if state.get("errand") == "strengthen":
        return await strengthening.settle(state, context, refusal and refusal.why)
    if state.get("errand") == "compare":
        return await comparing.settle(state, context, refusal and refusal.why)
    if refusal:
        return await _object(state | {"draft": refusal.draft}, context, refusal.why)
    if unchanged or not job["suite"]:
        return await _freeze(state, repository, state["target"])
    return await _try(state, context, repository)


async def _try(state: FixState, context: Context, repository: Repository) -> FixState:
    job = state["job"]
    changes = await repository.changes(job["base"], state["draft"])
    started = time.monotonic()
    seen = await _run(state, context, changes)
    weak = "\n".join(draft_rules.weak(changes)) if state["drafts"] else ""
    if weak and not (job["repo"] and reports.shows_something(seen.red, weak)):
        return await _object(state, context, f"Each test must check a result:\n{weak}")
    if seen.objection:
        return await _object(state, context, seen.objection)
    if not seen.red and (other := await _nothing_red(state, context, seen)):
        return other
    update = await _freeze(state, repository, seen.target)
    if seen.red and job["repo"] and not state["feedback"]:
        red = dict(seen.red)
        failures = attempts.describe({test: each.get("message", "") for test, each in red.items()}, "")
        update["feedback"] = f"These tests do not pass:\n{failures}"
        if not changes and seen.target["red"]:
            update |= strategy_for(job).seen_red(context, red, time.monotonic() - started)
    update["notes"] = [*state["notes"], *(f"Flaky, so it proves nothing: {test}" for test in seen.flaky)]
    return update | {"authored": state["authored"] or bool(state["drafts"] and changes)}


async def _tidied(context: Context, repository: Repository, state: FixState) -> str:
    job, draft = state["job"], state["draft"]
    if job["repo"]:
        return await linting.formatted(context, job, state["tests"], draft)
    if not (written := await repository.read(draft, [new_code.TEST_FILE])):
        return draft
    source = new_code.runnable(decode(written[new_code.TEST_FILE]), job["files"])
    source = new_code.with_examples(source, job.get("examples", ""), job["files"])
    return await repository.write(draft, {new_code.TEST_FILE: source.encode()})


async def _run(state: FixState, context: Context, changes: Sequence[FileChange]) -> _Seen:
    """The draft, on the untouched code."""
    job, draft = state["job"], state["draft"]
    runner, before = await task.open_suite(context, job)
    named = {*job["must_pass"], *state.get("named", ())} & {*reports.with_status(before, "failed")}
    if not changes and not named:
        return _Seen(reports.no_target(), before)
    if job["repo"] is None and not job.get("extends"):
        sources = [decode(change.new) for change in changes if change.new]
        draft = await runner.repository.write(draft, new_code.empty_implementation(job["files"], sources))
    written = [change.path for change in changes]
    only = sorted({*written, *(before["results"][test]["file"] for test in named)} - {""})
    for scope in (only, []):
        runner.say("Running the new tests on the untouched code.")
        report = case_ids.aligned(await runner.run(draft, scope), before)
        target = reports.target(before, report, named=named, written=written, whole=not scope)
        # Changed data or fixtures show only in tests of other files.
        if target["red"] or target["unloaded"] or report["problem"] or not report["named"] or not job["repo"]:
            break
    await runner.announce("Before the change", report)
    if objection := _faulty(job, before, report, target):
        return _Seen(target, report, objection)
    flaky = []
    if job["repo"] and target["red"]:
        again = case_ids.aligned(await runner.rerun(draft, target["red"], report, repeat=1), report)
        flaky = sorted(set(target["red"]).intersection(reports.with_status(again, "passed")))
    target["red"] = [test for test in target["red"] if test not in flaky]
    target["may_skip"] = draft_rules.has_skips(changes)
    return _Seen(target, report, None, flaky)


def _faulty(job: FixTask, before: Report, report: Report, target: Target) -> str | None:
    if report["problem"]:
        return attempts.describe({reports.WHOLE_RUN: report["problem"]}, report["output"])
    if broken := reports.broken(before, report):
        return f"These tests fail through a fault of their own:\n{attempts.describe(broken, '')}"
    if removed := [test for test in target["retired"] if test in (*job["keep"], *job["must_pass"])]:
        return f"These tests must stay, because they prove other work: {', '.join(removed)}"
    if job.get("only_tests") and (red := reports.unmet([*target["red"], *target["unloaded"]], report)):
        return (
            f"These tests fail on the code as it is:\n{attempts.describe(red, '')}\n"
            "Correct those that are wrong. Mark one that shows a real bug as an expected failure, and say so."
        )
    return None


async def _nothing_red(state: FixState, context: Context, seen: _Seen) -> FixState | None:
    """None lets the coder go on. Work that was proven once needs no new red test."""
    job, report, written = state["job"], seen.report, state["draft"] != state["job"]["base"]
    if job.get("only_tests"):
        return None if written else await _object(state, context, "No test was added. Write the tests.")
    if state.get("says_done") and not state["attempts"] and not seen.flaky:
        return await _already_done(state, context, seen)
    excused = state["carried"] or state.get("errand") or state["attempts"]
    if not job["behaviour"] or excused or (not report["named"] and report["exit_code"]):
        return None
    if job["repo"] is None and not job.get("extends"):
        return await _object(
            state, context, "The tests pass on an empty implementation, so they check nothing."
        )
    # With nothing written, it may be counting on a test that fails already. The judge will see that one.
    if not job["tester"] or (not written and reports.with_status(report, "failed")):
        return None
    return await _object(state, context, _NOTHING_RED) | {"passing_draft": state["draft"] if written else ""}


async def _already_done(state: FixState, context: Context, seen: _Seen) -> FixState:
    job, said = state["job"], one_line(state["said"], 1000)
    green = seen.target["green"]
    shown = (
        f"These new tests pass on the untouched code: {', '.join(green[:10])}."
        if green
        else "No new test shows this."
    )
    if green and not job.get("planned") and not state.get("claims_done"):
        # With no plan to say what was wanted, tests that pass may be all of it.
        note = f"No code was changed. {shown} If this was a bug, it is fixed already or was not reproduced."
        state = state | {"job": job | {"only_tests": True, "behaviour": False}}
        update = await _freeze(state, await context.services.repository(job["repo"]), seen.target)
        return update | {"job": state["job"], "notes": [*state["notes"], note], "authored": True}
    return {"unneeded": f"{shown} The tester says: {said}", "commit": state["draft"], "tests": state["draft"]}


async def _object(state: FixState, context: Context, objection: str) -> FixState:
    await context.emit("task", f"The tests were refused. {one_line(objection, 300)}")
    if state["job"]["tester"] or state.get("errand"):
        return {"draft": state["draft"], "objection": objection}
    return {"failure": f"The tests were refused. {one_line(objection, 600)}"}


async def _freeze(state: FixState, repository: Repository, target: Target) -> FixState:
    """The coder's work so far moves onto the new tests."""
    job, tests, carried = state["job"], state["draft"], state["carried"]
    commit = carried if carried and not state["drafts"] else await task.work_on(repository, state, tests)
    only_tests = job.get("only_tests") or (not job["behaviour"] and all(map(is_test, job["files"])))
    # Work that may already be enough is tried before a model is paid to look at it.
    ready = tests != state["tests"] and (commit != tests or bool(only_tests and tests != job["base"]))
    update = FixState(
        tests=tests, draft=tests, commit=commit, target=target, objection=None, drafts=0, errand=None
    )
    if job.get("only_tests"):
        update["summary"] = state["said"]
    if state["pending"]:  # the tester was called in before this attempt was judged
        return update
    pending = not state["hints"] if carried else ready
    return update | {"pending": pending, "by_model": False, "carried": ""}
