"""Which tasks run next, as pure functions of the state."""

from langgraph.types import Send

from doggedly.coding.build.state import Assignment, BuildState, PlannedTask
from doggedly.coding.fix.state import FixTask
from doggedly.judge.paths import is_test

_ATTEMPTS = 4
_SAMPLES = 8
_WAITING = (None, "to_retry")


def first(state: BuildState) -> str:
    """Choose the first node. A reply to a run that never got its baseline starts it again."""
    return "follow_up" if state.get("follow_up") and "head" in state else "baseline"


def after_follow_up(state: BuildState) -> str | list[Send]:
    return next_step(state) if state["plan"] else "plan"


def after_approval(state: BuildState) -> str | list[Send]:
    if state["approved"]:
        return next_step(state)
    return "plan" if state["objection"] else "judge"


def next_step(state: BuildState) -> str | list[Send]:
    if to_land(state):
        return "merge"
    return [Send("work", assignment) for assignment in assignments(state)] or "judge"


def stage(state: BuildState, task: str) -> str | None:
    return state["progress"].get(task, {}).get("stage")


def at_stage(state: BuildState, wanted: str) -> list[PlannedTask]:
    return [task for task in state["plan"] if stage(state, task["id"]) == wanted]


def to_land(state: BuildState) -> list[PlannedTask]:
    """Finished tasks, in the plan's order. One that began on another's work waits for that to land."""
    return [
        task
        for task in at_stage(state, "to_merge")
        if all(stage(state, other) in ("done", "unneeded") for other in task["depends_on"])
    ]


def assignments(state: BuildState) -> list[Assignment]:
    """Every task that can still be done. Each waits, in `work`, only for those that it must come after."""
    if reworks := at_stage(state, "to_rework"):
        # It runs alone, so that the head cannot move under it a second time.
        return [_assignment(state, reworks[0], [])]
    sent: list[PlannedTask] = []
    found = []
    for task in state["plan"]:
        needed = [other for other in task["depends_on"] if stage(state, other) not in ("done", "unneeded")]
        if stage(state, task["id"]) not in _WAITING or not set(needed) <= {each["id"] for each in sent}:
            continue
        # The last task answers for --must-pass.
        last = bool(state["must_pass"]) and task == state["plan"][-1]
        after = [each["id"] for each in sent if last or each["id"] in needed or _overlap(each, task)]
        if not (after and stage(state, task["id"])):
            found.append(_assignment(state, task, after))
            sent.append(task)
    return found[:1] if state["jobs"] == 1 else found


def _overlap(one: PlannedTask, other: PlannedTask) -> bool:
    return not set(one["files"]).isdisjoint(other["files"])


def _assignment(state: BuildState, task: PlannedTask, after: list[str]) -> Assignment:
    earlier = state["progress"].get(task["id"], {})
    return Assignment(
        job=job(state, task), earlier=earlier, after=after, needs=task["depends_on"], jobs=state["jobs"]
    )


def job(state: BuildState, task: PlannedTask) -> FixTask:
    request, suite = state["request"], state["tested_by"]
    done = [each for each in state["progress"].values() if each["stage"] == "done"]
    must_pass = required_tests(state)
    behaviour, testing = task["kind"] == "behaviour", bool(suite) and not state["tests_given"]
    all_tests = bool(task["files"]) and all(map(is_test, task["files"]))
    only_tests = bool(suite) and (task["kind"] == "tests" or (all_tests and not behaviour))
    return FixTask(
        name=task["id"],
        repo=state["repo"],
        goal=goal(state) if task["description"] != goal(state) else "",
        description=task["description"],
        files=task["files"],
        behaviour=behaviour,
        tester=only_tests or (testing and behaviour),
        show_tests=True,
        base=state["head"],
        baseline=state["report"],
        suite=suite,
        environment=suite["environment"]
        if suite
        else {"origin": state["repo"], "readable": request["readable"]},
        must_pass=must_pass if task == state["plan"][-1] else [],
        keep=[
            test
            for each in done
            if each["evidence"] and each.get("turn") == state.get("turn")
            for test in each["evidence"]["red_to_green"]
        ],
        checks=request["check"],
        mcp=request["mcp"],
        attempts=request["attempts"] or (_SAMPLES if state["small"] else _ATTEMPTS),
        ask_after=request["ask_after"],
        review=request["review"],
        sample=state["small"],
        agree=1,
        candidates=request["candidates"],
        only_tests=only_tests,
        planned=request["plan"],
        frozen=must_pass,
        more_tests=testing and not state["small"],
        briefing=task.get("findings", ""),
        read=state.get("read", []),
        options=request,
        linters=state.get("linters", []),
        offline=state.get("replay", False),
    )


def required_tests(state: BuildState) -> list[str]:
    """List the `must_pass` tests, without those that the person agreed were wrong."""
    return [test for test in state["must_pass"] if test not in state.get("released", ())]


def goal(state: BuildState) -> str:
    """The first goal, and what the person has added since."""
    later = state.get("later_goals", [])
    return "\n\n".join([state["request"]["goal"], *(f"The person then added: {text}" for text in later)])
