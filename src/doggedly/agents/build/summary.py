"""The last node: what was shown, in the run's output."""

from langgraph.runtime import Runtime

from doggedly.agents.build import routes
from doggedly.agents.build.receipt import present
from doggedly.agents.build.state import BuildState, PlannedTask, Proof
from doggedly.core.context import Context
from doggedly.core.ports.tests import Report
from doggedly.core.run import Json, branch_of
from doggedly.core.text import clip
from doggedly.loops.fix.review import altered_tests
from doggedly.proof import reports


async def receipt(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Judged on the last report, which is of the delivered tree."""
    context, request = runtime.context, state["request"]
    records, suite = context.services.records, state["tested_by"]
    before: Report | None = await records.get(state["baseline"]) if state["baseline"] else None
    after: Report | None = await records.get(state["report"]) if state["report"] else None
    tasks = [await _task(state, context, task, before, after) for task in state["plan"]]
    delivered = state["head"] != state["base"]
    output = BuildState(
        branch=branch_of(context.run_id) if delivered else None,
        commit=state["head"] if delivered else None,
        proof=proof(tasks, after) if delivered else "none",
        tasks=tasks,
        suite=None,
        sandbox=context.services.sandbox.name,
        access=_access(request),
    )
    if suite and before and after:
        tallies = {"before": reports.tally(before), "after": reports.tally(after)}
        output["suite"] = {"runner": suite["runner"], "command": suite["command"], **tallies}
    output["failure"] = state.get("failure") or _failure(state, output, after)
    return output | await _land(state | output, context) if delivered else output


async def _task(
    state: BuildState, context: Context, task: PlannedTask, before: Report | None, after: Report | None
) -> Json:
    row: Json = {"id": task["id"], "description": task["description"], "kind": task["kind"]}
    progress = state["progress"].get(task["id"])
    if progress is None:
        outcome = "blocked" if state["approved"] else "not started"
        return row | {"outcome": outcome, "attempts": 0, "red_to_green": []}
    result, evidence = progress["result"], progress.get("evidence")
    passing = set(reports.with_status(after, "passed")) if after else set()
    proven = [test for test in evidence["red_to_green"] if test in passing] if evidence else []
    repository = await context.services.repository(state["repo"])
    written = {change.path for change in await repository.changes(progress["base"], result["tests"])}
    altered = await altered_tests(repository, progress["base"], result["tests"])
    old = before["results"] if before else {}
    return row | {
        "outcome": progress["stage"],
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
        "review": result["review"],
        "reason": result["failure"],
        "base": progress["base"],
        "commit": progress.get("commit", result["commit"]),
    }


def _is_new(test: str, report: Report, written: set[str]) -> bool:
    """A test that the baseline did not name may still be the user's, in a file that did not load."""
    return report["results"][test]["file"] in {*written, ""}


def proof(tasks: list[Json], report: Report | None) -> Proof:
    if report is None or (report["named"] and not reports.with_status(report, "passed")):
        return "none"
    behaviour = [task for task in tasks if task["kind"] == "behaviour"]
    shown = any(task["red_to_green"] for task in tasks) and all(task["red_to_green"] for task in behaviour)
    return "proven" if shown and not any(task.get("removed_tests") for task in tasks) else "checked"


def _failure(state: BuildState, output: BuildState, after: Report | None) -> str | None:
    if failed := routes.at_stage(state, "failed"):
        first = failed[0]["id"]
        others = "".join(f" `{task['id']}` failed too." for task in failed[1:])
        return f"Task `{first}` failed. {state['progress'][first]['result']['failure']}{others}"
    results = after["results"] if after else {}
    if red := [
        test for test in state["must_pass"] if test in results and results[test]["status"] != "passed"
    ]:
        return f"{red[0]} must pass, and does not."
    if state["request"]["require_proof"] and output["proof"] != "proven":
        return f"Proof was required, and it is only `{output['proof']}`."
    return None


def _access(request: Json) -> list[str]:
    return [
        *([f"set-up command, with the network: {request['setup']}"] if request["setup"] else []),
        *(f"read-only path: {path}" for path in request["readable"]),
        *(f"variable: {variable.partition('=')[0]}" for variable in request["variables"]),
        *(f"MCP server, outside the sandbox: {server}" for server in request["mcp"]),
    ]


async def _land(state: BuildState, context: Context) -> BuildState:
    repository = await context.services.repository(state["repo"])
    if state["request"]["approve_result"]:
        diff = clip(await repository.diff(state["base"], state["head"]), 50_000)
        detail = f"{present(dict(state))}\n\n{diff}"
        answer = await context.ask(f"Create the branch {state['branch']}?", kind="result", detail=detail)
        if not answer.approved:
            return {"branch": None, "failure": f"The result was rejected. {answer.note}".strip()}
    await repository.publish(branch_of(context.run_id), state["head"])
    return {}
