"""Planning, the plan's approval, and the work on one task."""

from typing import cast

from langgraph.runtime import Runtime
from pydantic import ValidationError

from doggedly.agents.build import merging
from doggedly.agents.build.plan import MAX_TASKS, Plan
from doggedly.agents.build.state import Assignment, BuildState, PlannedTask, Progress
from doggedly.core.context import Context
from doggedly.core.prompts import Prompts
from doggedly.core.text import one_line, plural
from doggedly.core.validation import explain
from doggedly.loops.fix.author import is_small, uses_tools
from doggedly.loops.fix.graph import run_fix
from doggedly.loops.fix.state import FixInput
from doggedly.proof import reports
from doggedly.retrieval import repo_map

PROMPTS = Prompts("doggedly.agents.build")

_MAP_CHARS = 24_000
_DEFAULT_JOBS = 4


async def plan(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """A small model is not asked to plan or to test a bug that tests show already: it only does harm."""
    context, request = runtime.context, state["request"]
    # A model without tools is small or local: it overlooks dependencies and serves one call at a time.
    jobs = request["jobs"] or (_DEFAULT_JOBS if await uses_tools(context, "coder") else 1)
    report = await context.services.records.get(state["baseline"]) if state["baseline"] else None
    update = BuildState(jobs=jobs, small=await is_small(context, "coder"), tests_given=False)
    if report and not state["objection"] and await is_small(context, "tester"):
        shown = state["must_pass"] or reports.meant(report, request["goal"])
        update |= {"must_pass": shown, "tests_given": bool(shown)}
    elif not request["plan"]:
        update["tests_given"] = bool(state["must_pass"])
    if not request["plan"] or update["tests_given"]:
        whole = PlannedTask(id="task", description=request["goal"], kind="behaviour", files=[], depends_on=[])
        return update | {"plan": [whole]}
    await context.emit("task", "The planner reads the repository's layout.", role="planner")
    repository = await context.services.repository(state["repo"])
    room = (await context.services.gateway.info("planner")).prompt_chars
    prompt = PROMPTS(
        "plan",
        goal=request["goal"],
        rules=await repo_map.guidance(repository, state["base"], [], min(room // 8, _MAP_CHARS)),
        layout=await repo_map.overview(
            repository, state["base"], request["goal"], min(room // 8, _MAP_CHARS)
        ),
        failing=reports.with_status(report, "failed")[:10] if report else [],
        earlier=state["plan"],
        objection=state["objection"],
    )
    made = await context.structured("planner", prompt, Plan, system=PROMPTS("plan_system", most=MAX_TASKS))
    return update | {"plan": _tasks(made)}


def _tasks(made: Plan) -> list[PlannedTask]:
    return cast(list[PlannedTask], made.model_dump()["tasks"])


async def approve(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """An edited plan that cannot be carried out is put to the person again, as they wrote it."""
    context, tasks = runtime.context, state["plan"]
    value, problem = {"tasks": tasks}, ""
    while state["request"]["plan"]:
        answer = await context.ask(
            f"Your edit cannot be used: {problem} Edit it again, or reject the plan."
            if problem
            else f"Carry out this plan of {plural(len(tasks), 'task')}?",
            kind="edit" if problem else "plan",
            detail=PROMPTS("approval", tasks=tasks, suite=state["tested_by"], request=state["request"]),
            value=value,
        )
        if not answer.approved:
            failure = None if answer.note else "The plan was rejected."
            return {"approved": False, "objection": answer.note or None, "failure": failure}
        try:
            tasks = _tasks(Plan.model_validate(value := answer.value))
        except ValidationError as error:
            problem = explain(error, Plan)
        else:
            for task in tasks if answer.note else ():
                task["description"] += f"\n\nA person adds: {answer.note}"
            break
    await context.emit(
        "plan", f"Starting on {plural(len(tasks), 'task')}.", tasks=[task["id"] for task in tasks]
    )
    return {"approved": True, "plan": tasks}


async def work(state: Assignment, runtime: Runtime[Context]) -> BuildState:
    """One task in the fix loop. Its result is keyed by the task, so parallel branches cannot collide."""
    job, earlier = state["job"], state["earlier"]
    context = runtime.context.for_task(job["name"])
    start = await merging.carry_over(context, job, earlier) if earlier else FixInput(job=job)
    result = await run_fix(context, start)
    if earlier:
        result = merging.with_history(result, earlier["result"])
    if result["failure"]:
        await context.emit("task", f"Failed. {one_line(result['failure'], 300)}", state="failed", role="")
    progress = Progress(stage="failed" if result["failure"] else "to_merge", base=job["base"], result=result)
    return {"progress": {job["name"]: progress}}
