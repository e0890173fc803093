"""Planning, and the plan's approval."""

from typing import cast

from langgraph.runtime import Runtime
from pydantic import ValidationError

from doggedly.agents.build import routes
from doggedly.agents.build.plan import MAX_TASKS, Plan
from doggedly.agents.build.state import BuildState, PlannedTask
from doggedly.core.context import Context
from doggedly.core.prompts import Prompts
from doggedly.core.run import Json
from doggedly.core.text import clip, plural
from doggedly.core.validation import explain
from doggedly.judge.diffs import safe_diff
from doggedly.loops.consult import can_look, consult
from doggedly.loops.fix import strategies
from doggedly.proof import reports
from doggedly.retrieval import repo_map

PROMPTS = Prompts("doggedly.agents.build")

_RULES_CHARS = 24_000
_MAP_CHARS = 24_000
_MAP_CHARS_WITH_TOOLS = 3000
_DIFF_CHARS = 12_000
_DEFAULT_JOBS = 4


async def plan(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Tests that a person named take the place of a planner and a tester that are left out or weak."""
    context, request = runtime.context, state["request"]
    approach = await strategies.choose(context)
    must_pass = state["must_pass"] or state.get("skip_to_coder", [])
    alone = not request["plan"] or not (approach.trust_tester or state["objection"])
    update = BuildState(
        jobs=request["jobs"] or (_DEFAULT_JOBS if approach.parallel else 1),
        small=approach.sample,
        must_pass=must_pass,
        tests_given=bool(must_pass) and alone and not state.get("past"),
    )
    if request["plan"] and not update["tests_given"]:
        return update | await _ask_planner(state, context)
    description = state["later_goals"][-1] if state.get("past") else routes.goal(state)
    whole = PlannedTask(id="task", description=description, kind="behaviour", files=[], depends_on=[])
    return update | {"plan": _with_new_ids([whole], state)}


async def _ask_planner(state: BuildState, context: Context) -> BuildState:
    await context.emit("task", "The planner reads the repository.", role="planner")
    repository, head, goal = (
        await context.services.repository(state["repo"]),
        state["head"],
        routes.goal(state),
    )
    report = await context.services.records.get(state["report"]) if state["report"] else None
    room = (await context.services.gateway.info("planner")).prompt_chars
    tools = await can_look(context, "planner") and state.get("version", 1) > 1
    prompt = PROMPTS(
        "plan",
        goal=goal,
        rules=await repo_map.guidance(repository, head, [], min(room // 8, _RULES_CHARS)),
        layout=await repo_map.overview(
            repository, head, goal, min(room // 8, _MAP_CHARS_WITH_TOOLS if tools else _MAP_CHARS)
        ),
        failing=reports.with_status(report, "failed")[:10] if report else [],
        done=clip(await safe_diff(repository, state["base"], head), min(room // 8, _DIFF_CHARS)),
        earlier=state["plan"],
        objection=state["objection"],
    )
    system = PROMPTS("plan_system", most=MAX_TASKS, tools=tools)
    if not tools:
        return {
            "plan": _with_new_ids(
                _tasks(await context.structured("planner", prompt, Plan, system=system)), state
            )
        }
    kit: Json = {"repo": state["repo"], "tree": "plan", "commit": head, "environment": {}}
    made, kit = await consult(context, "planner", prompt, Plan, system=system, kit=kit)
    return {"plan": _with_new_ids(_tasks(made), state), "read": kit.get("read", [])}


def _tasks(made: Plan) -> list[PlannedTask]:
    return [
        cast(PlannedTask, task.model_dump(exclude=None if task.findings else {"findings"}))
        for task in made.tasks
    ]


def _with_new_ids(tasks: list[PlannedTask], state: BuildState) -> list[PlannedTask]:
    """A follow-up may not use the id of an earlier task."""

    def new(name: str) -> str:
        return f"{name}-{state.get('turn', 0) + 1}" if name in state.get("progress", {}) else name

    return [
        task | {"id": new(task["id"]), "depends_on": list(map(new, task["depends_on"]))} for task in tasks
    ]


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
            detail=PROMPTS(
                "approval",
                tasks=tasks,
                suite=state["tested_by"],
                request=state["request"],
                linters=state.get("linters"),
                not_linted=state.get("not_linted"),
            ),
            value=value,
            schema=Plan.model_json_schema(),
        )
        if not answer.approved:
            failure = None if answer.note else "The plan was rejected."
            return {"approved": False, "objection": answer.note or None, "failure": failure}
        try:
            tasks = _with_new_ids(_tasks(Plan.model_validate(value := answer.value)), state)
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
