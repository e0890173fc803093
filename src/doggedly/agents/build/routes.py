"""Which tasks run next, as pure functions of the state."""

from langgraph.types import Send

from doggedly.agents.build.state import Assignment, BuildState, PlannedTask
from doggedly.loops.fix.state import Job
from doggedly.proof.paths import is_test

_ATTEMPTS = 4
_SMALL_ATTEMPTS = 8


def after_approval(state: BuildState) -> str | list[Send]:
    if state["approved"]:
        return onward(state)
    return "plan" if state["objection"] else "receipt"


def onward(state: BuildState) -> str | list[Send]:
    if at_stage(state, "to_merge"):
        return "merge"
    return [Send("work", _assignment(state, task)) for task in ready(state)] or "receipt"


def at_stage(state: BuildState, stage: str) -> list[PlannedTask]:
    return [task for task in state["plan"] if state["progress"].get(task["id"], {}).get("stage") == stage]


def ready(state: BuildState) -> list[PlannedTask]:
    """A rework runs alone, so that the head cannot move under it a second time."""
    if reworks := at_stage(state, "to_rework"):
        return reworks[:1]
    done = {task["id"] for task in at_stage(state, "done")}
    waiting = [task for task in state["plan"] if task["id"] not in state["progress"]]
    free = [task for task in waiting if done.issuperset(task["depends_on"])]
    if state["must_pass"] and len(free) > 1:
        # The last task answers for --must-pass, so it waits for the others.
        free = [task for task in free if task != state["plan"][-1]]
    return free[: state["jobs"]]


def _assignment(state: BuildState, task: PlannedTask) -> Assignment:
    return Assignment(job=job(state, task), earlier=state["progress"].get(task["id"], {}))


def job(state: BuildState, task: PlannedTask) -> Job:
    request, suite = state["request"], state["tested_by"]
    proven = [state["progress"][done["id"]]["evidence"] for done in at_stage(state, "done")]
    behaviour = task["kind"] == "behaviour"
    return Job(
        name=task["id"],
        repo=state["repo"],
        goal=request["goal"] if task["description"] != request["goal"] else "",
        description=task["description"],
        files=task["files"],
        behaviour=behaviour,
        tester=bool(suite) and not state["tests_given"] and (behaviour or any(map(is_test, task["files"]))),
        show_tests=True,
        base=state["head"],
        baseline=state["report"],
        suite=suite,
        environment=suite["environment"]
        if suite
        else {"origin": state["repo"], "readable": request["readable"]},
        must_pass=state["must_pass"] if task == state["plan"][-1] else [],
        keep=[test for evidence in proven if evidence for test in evidence["red_to_green"]],
        checks=request["check"],
        mcp=request["mcp"],
        attempts=request["attempts"] or (_SMALL_ATTEMPTS if state["small"] else _ATTEMPTS),
        ask_after=request["ask_after"],
        review=request["review"],
        sample=state["small"],
        agree=1,
    )
