"""Putting an attempt to the judge, and sending what it finds to the role that can act on it."""

from collections.abc import Mapping

from langgraph.runtime import Runtime

from doggedly.base.text import first_line, one_line
from doggedly.coding.fix import attempts, strengthening, task
from doggedly.coding.fix.state import FixState
from doggedly.coding.fix.strategies import strategy_for
from doggedly.coding.judging import StoredVerdict
from doggedly.ecosystems.common.report import Report
from doggedly.runtime.context import Context
from doggedly.testrun import case_ids, reports


async def run_tests(state: FixState, runtime: Runtime[Context]) -> FixState:
    """Safe to replay: each run is on a clean export. A broken sandbox costs no attempt."""
    context, job = runtime.context, state["job"]
    if missed := await _own_tests(state, context):
        return await _red(state, context, *missed)
    verdict = await task.judge_task(
        context,
        job,
        state["commit"],
        expected=[*state["target"]["red"], *state["target"]["green"]],
        released=state.get("released", ()),
        # Only one of these samples will be delivered, and `solve` judges that one again.
        thorough=job["agree"] == 1,
    )
    if verdict["regressions"]:
        report: Report = await context.services.records.get(verdict["report"] or "")
        update = await _red(state, context, verdict["regressions"], report)
        return update | await _outdated(state | update, context, verdict)
    update = FixState(evidence=await task.evidence_of(context, verdict), flags=verdict["flags"])
    if more := await strengthening.request(state, context, verdict):
        return update | more | {"pending": False}
    return update | await strategy_for(job).passed(context, state | update)


async def _own_tests(state: FixState, context: Context) -> tuple[dict[str, str], Report] | None:
    """The task's own tests come first, since a whole suite can be slow."""
    target = state["target"]
    if not (target["red"] or target["unloaded"]):
        return None
    runner, before = await task.open_suite(context, state["job"])
    runner.say("Running the task's tests.")
    report = await runner.run(state["commit"], target["files"], timeout=state["patience"])
    wanted = reports.of_tests(target["red"], report)
    if missed := reports.missed_target(before, target, case_ids.aligned(report, wanted)):
        await runner.announce("The task's tests", report, always=True)
        return missed, report
    return None


async def _red(state: FixState, context: Context, failures: Mapping[str, str], report: Report) -> FixState:
    passed = len(reports.with_status(report, "passed"))
    test, why = next(iter(failures.items()))
    more = f" (and {len(failures) - 1:,} more)" if len(failures) > 1 else ""
    carried = "" if state["by_model"] or state["attempts"] else f"\n\n{state['feedback']}"
    update = await attempts.failed(
        state,
        context,
        f"{test}: {one_line(first_line(why), 160)}{more}",
        f"These tests do not pass:\n{attempts.describe(failures, report['output'])}{carried}",
        tests=failures,
        score=passed / (passed + len(failures)),
    )
    return update | {"mend": not state["by_model"]}


async def _outdated(state: FixState, context: Context, verdict: StoredVerdict) -> FixState:
    """Older tests fail. The tester looks at them if the task itself may have made them wrong."""
    job, failures = state["job"], verdict["regressions"]
    if not job["repo"] or job.get("only_tests") or reports.WHOLE_RUN in failures:
        return {}
    if not set(failures).isdisjoint(job.get("frozen", ())):
        return {}
    seen = [attempt["fingerprint"] for attempt in state["attempts"]].count(
        state["attempts"][-1]["fingerprint"]
    )
    doubted = job["more_tests"] and seen == (2 if job["behaviour"] else 1)
    if not (doubted or (state.get("outdated") and seen <= 2)):
        return {}
    claim = (
        f"The coder says that the task makes these wrong: {', '.join(state['outdated'])}.\n"
        if state.get("outdated")
        else ""
    )
    return attempts.to_tester(
        state,
        "update",
        f"The code for the task is written, and is in your work tree. Older tests fail on it.\n{claim}\n"
        f"{state['feedback']}\n\nUpdate those that the task itself makes wrong, such as by a rename, and "
        "keep what they check. If the code is at fault, change nothing and say why.",
    )
