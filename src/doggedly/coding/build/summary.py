"""The last nodes: the judge's verdict on all that is delivered, and the run's output."""

from typing import cast

from langgraph.runtime import Runtime

from doggedly.base.text import Json, clip, first_line, one_line
from doggedly.coding.build import routes
from doggedly.coding.build.receipt import present
from doggedly.coding.build.state import BuildState, PlannedTask
from doggedly.coding.fix.candidates import report
from doggedly.coding.fix.review import altered_tests
from doggedly.coding.judging import StoredVerdict, as_output, judge_in_run, known_survivors, no_verdict
from doggedly.ecosystems.common.report import Report
from doggedly.judge import options
from doggedly.judge.runs import Policy
from doggedly.runtime.context import Context
from doggedly.runtime.run import branch_of
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import tested_otherwise


async def judge_branch(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Judge the whole branch against the first baseline, whatever each task was judged against."""
    context, verdict = runtime.context, no_verdict()
    if state["head"] != state["base"]:
        evidence = [each.get("evidence") for each in state["progress"].values()]
        policy = Policy(
            name="baseline",
            suite=state["tested_by"],
            old_suite=tested_otherwise(state["base_tested_by"], state["tested_by"]),
            baseline=await context.services.records.get(state["baseline"]) if state["baseline"] else None,
            must_pass=[] if routes.at_stage(state, "failed") else routes.required_tests(state),
            base_suite=state["base_tested_by"],
            survivors=await known_survivors(context, evidence),
            keep_cases=True,
            lint=state["request"]["lint"],
        )
        verdict = await judge_in_run(context, state["repo"], state["base"], state["head"], policy)
    return {"verdict": await context.services.records.put(verdict)}


async def receipt(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    context, request, suite = runtime.context, state["request"], state["tested_by"]
    records, repository = context.services.records, await context.services.repository(state["repo"])
    verdict: StoredVerdict = await records.get(state["verdict"] or "")
    before: Report | None = await records.get(state["baseline"]) if state["baseline"] else None
    after: Report | None = await records.get(verdict["report"]) if verdict["report"] else None
    delivered = state["head"] != state["base"]
    output = cast(BuildState, as_output(verdict)) | BuildState(
        branch=branch_of(context.run_id) if delivered else None,
        commit=state["head"] if delivered else None,
        files=[change.path for change in await repository.changes(state["base"], state["head"])],
        tasks=[
            await _task_output(state, context, task, before, after)
            for task in [*state.get("past", ()), *state["plan"]]
        ],
        suite=None,
        sandbox=context.services.sandbox.name,
        access=options.access(request),
        notes=[*state["notes"], *await _late_hint_notes(state, context)],
    )
    if suite and before:
        tallies = {"before": reports.tally(before), "after": reports.tally(after or before)}
        output["suite"] = {"runner": suite["runner"], "command": suite["command"], **tallies}
    failure = state.get("failure") or _failure(state, verdict)
    output |= {"failure": failure, "failed": bool(failure), "run": context.run_id}
    return output | await _publish_branch(state | output, context) if delivered else output


async def _late_hint_notes(state: BuildState, context: Context) -> list[str]:
    heard = [
        state["progress"].get(task["id"], {}).get("result", {}).get("heard", 0) for task in state["plan"]
    ]
    late = (await context.services.journal.hints())[max(heard, default=0) :]
    return [f"This came too late for the coder, so send it again: {one_line(hint, 200)}" for hint in late]


async def _task_output(
    state: BuildState, context: Context, task: PlannedTask, before: Report | None, after: Report | None
) -> Json:
    row: Json = {"id": task["id"], "description": task["description"], "kind": task["kind"]}
    progress = state["progress"].get(task["id"])
    if progress is None or progress["stage"] not in ("done", "failed", "unneeded"):
        outcome = "blocked" if state["approved"] else "not started"
        return row | {"outcome": outcome, "attempts": 0, "red_to_green": []}
    result, evidence = progress["result"], progress.get("evidence")
    red = evidence["red_to_green"] if evidence else []
    ids = case_ids.pairs(reports.of_tests(red, after), after) if after else {}
    proven = [
        ids[test]
        for test in red
        if after and test in ids and after["results"][ids[test]]["status"] == "passed"
    ]
    repository = await context.services.repository(state["repo"])
    written = {change.path for change in await repository.changes(progress["base"], result["tests"])}
    altered = await altered_tests(repository, progress["base"], result["tests"])
    old = before["results"] if before else {}
    return row | {
        "outcome": "not needed" if progress["stage"] == "unneeded" else progress["stage"],
        "attempts": sum(attempt["by_model"] for attempt in result["attempts"]),
        "red_to_green": proven,
        "model_written": [
            test
            for test in proven
            if after
            and written
            and (old[test]["file"] in altered if test in old else _is_new(test, after, written))
        ],
        "altered_tests": altered,
        "removed_tests": evidence["retired"] if evidence else [],
        "flaky": evidence["flaky"] if evidence else [],
        "flags": result["flags"],
        "notes": result["notes"],
        "summary": result["summary"],
        "review": result["review"],
        "reason": result["failure"] or result.get("unneeded"),
        "base": progress["base"],
        "commit": progress.get("commit", result["commit"]),
        **report.output(result),
    }


def _is_new(test: str, after: Report, written: set[str]) -> bool:
    """Tell whether a model wrote a test that the baseline lacks.

    It may instead be the user's, in a file that did not load.
    """
    return after["results"][test]["file"] in {*written, ""}


def _failure(state: BuildState, verdict: StoredVerdict) -> str | None:
    if failed := routes.at_stage(state, "failed"):
        first = failed[0]["id"]
        others = "".join(f" `{task['id']}` failed too." for task in failed[1:])
        return f"Task `{first}` failed. {state['progress'][first]['result']['failure']}{others}"
    if (unneeded := routes.at_stage(state, "unneeded")) and not routes.at_stage(state, "done"):
        evidence = state["progress"][unneeded[0]["id"]]["result"]["unneeded"]
        return f"Nothing was changed: it is already done or fixed, or it could not be reproduced. {evidence}"
    if regressions := verdict["regressions"]:
        test, why = next(iter(regressions.items()))
        return f"On the finished branch, {test} does not pass: {one_line(first_line(why), 200)}"
    if state["request"]["require_proof"] and verdict["level"] != "proven":
        return f"Proof was required, and it is only `{verdict['level']}`."
    return None


async def _publish_branch(state: BuildState, context: Context) -> BuildState:
    repository = await context.services.repository(state["repo"])
    if state["request"]["approve_result"]:
        question = f"Create the branch {state['branch']}?"
        diff = clip(await repository.diff(state["base"], state["head"]), 50_000)
        # The detail names the sandbox, which may be another on the next worker.
        answer = await context.services.journal.earlier_answer(question) or await context.ask(
            question, kind="result", detail=f"{present(dict(state), next_steps=False)}\n\n{diff}"
        )
        if not answer.approved:
            return {"branch": None, "failure": f"The result was rejected. {answer.note}".strip()}
    await repository.publish(branch_of(context.run_id), state["head"])
    return {}
