"""The tester's node. It writes tests before the code exists, and later updates or adds to them."""

import re

from langgraph.runtime import Runtime

from doggedly.base.text import one_line
from doggedly.coding import new_code
from doggedly.coding.fix import task
from doggedly.coding.fix.author import Brief, Turn
from doggedly.coding.fix.permissions import dependency_request
from doggedly.coding.fix.state import FixState, FixTask
from doggedly.coding.fix.strategies import strategy_for
from doggedly.coding.tools import names_in
from doggedly.ecosystems.common.report import Report
from doggedly.judge.paths import is_test
from doggedly.runtime.context import Context
from doggedly.testrun import reports

_DOING = {
    None: "writes tests",
    "update": "looks at the tests again",
    "strengthen": "looks for more to test",
    "compare": "compares the candidates",
}


async def write_tests(state: FixState, runtime: Runtime[Context]) -> FixState:
    """A refused draft is the start of the next one, so the tester mends it rather than starts again."""
    context, job, errand = runtime.context, state["job"], state.get("errand")
    await context.emit("task", f"The tester {_DOING[errand]}.", state="testing", role="tester")
    repository = await context.services.repository(job["repo"])
    written = [change.path for change in await repository.changes(job["base"], state["draft"])]
    before: Report = await context.services.records.get(job["baseline"] or "")
    suggested = new_code.TEST_FILE if job["repo"] is None else _new_test_file(job, before)
    failing = reports.with_status(before, "failed")
    failed_files = [
        before["results"][test]["file"] for test in _last_failing(state) if test in before["results"]
    ]
    values = {
        "plan": state["plan"],
        "objection": state["objection"],
        "errand": errand,
        "failing": failing[:10],
        "suggested": suggested,
        "examples": bool(written or job.get("extends")),
    }
    brief = Brief(
        role="tester",
        commit=await task.work_on(repository, state, state["draft"]) if errand else state["draft"],
        values=values,
        show=[*written, *([new_code.TEST_FILE] if job.get("extends") else ()), *failed_files, *job["files"]],
        expected=written or ([suggested] if suggested else []),
        conversation=state["tester_conversation"],
        temperature=0.6 if state["drafts"] else 0,
    )
    turn = await strategy_for(job).write_tests(context, state, brief)
    names = names_in(turn.arguments.get("tests"))
    update = turn.update | FixState(
        drafts=state["drafts"] + 1,
        draft=await task.tests_of(repository, state, turn.commit) if errand else turn.commit,
        tester_conversation=turn.conversation,
        said=turn.said,
        named=[test for name in names for test in reports.matching(before, name) if test in failing],
        objection=None,
    )
    update["claims_done"] = turn.ended_by == "already_done"
    update["says_done"] = update["claims_done"] or _insists(state, update["draft"])
    return update | _ending(state | update, turn)


def _insists(state: FixState, draft: str) -> bool:
    """It was told that its tests pass, and it has left them as they were."""
    return state.get("passing_draft") == draft


def _ending(state: FixState, turn: Turn) -> FixState:
    job, gave_up = state["job"], turn.ended_by == "give_up"
    if turn.ended_by == "add_dependency":
        return {"request": dependency_request("tester", turn.arguments), "drafts": state["drafts"] - 1}
    if state.get("errand") in ("strengthen", "compare"):
        return {"draft": state["tests"]} if gave_up else {}
    if (state["attempts"] or state.get("errand")) and (gave_up or state["draft"] == state["tests"]):
        stands = f"The tester looked at the tests again, and they stand. {one_line(turn.said, 600)}"
        return {"draft": state["tests"], "feedback": f"{stands}\n\n{state['feedback']}"}
    if gave_up and job["repo"] and not state["says_done"]:
        note = f"The tester found no way to test this: {one_line(turn.said, 300)}"
        if job.get("only_tests"):
            return {"failure": note}
        return {"job": job | {"behaviour": False}, "draft": job["base"], "notes": [*state["notes"], note]}
    return {"objection": None if state["named"] or job["must_pass"] else turn.problem}


def _last_failing(state: FixState) -> list[str]:
    return state["attempts"][-1]["failing"] if state["attempts"] else []


def _new_test_file(job: FixTask, before: Report) -> str | None:
    """Where a model that cannot look around should put its tests, without rewriting a file of others'."""
    assert job["suite"]
    if job["suite"]["runner"] not in ("pytest", "unittest"):
        return None
    known = sorted({result["file"] for result in before["results"].values() if is_test(result["file"])})
    folder = known[0].rpartition("/")[0] if known else "tests"
    name = "_".join(re.findall("[a-z0-9]+", job["name"].lower())) or "task"
    path = f"{folder}/test_{name}.py".lstrip("/")
    return path.replace(".py", "_more.py") if path in known else path
