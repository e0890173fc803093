"""The first nodes of a turn: testing the untouched code, planning, and taking up a person's reply."""

from typing import cast

from langgraph.runtime import Runtime
from pydantic import ValidationError

from doggedly.base.errors import Broken, Failed
from doggedly.base.text import Json, clip, plural
from doggedly.base.validation import explain
from doggedly.coding import repo_map
from doggedly.coding.build import routes
from doggedly.coding.build.plan import MAX_TASKS, Plan
from doggedly.coding.build.state import BuildState, PlannedTask, Progress
from doggedly.coding.consult import can_look, consult
from doggedly.coding.fix import strategies
from doggedly.coding.fix.state import FixOutput
from doggedly.coding.judging import open_session
from doggedly.judge.change import read_change, safe_diff
from doggedly.judge.options import named_tests, why_unprovable
from doggedly.runtime.context import Context
from doggedly.runtime.prompts import Prompts
from doggedly.runtime.run import branch_of
from doggedly.testrun import diagnosis, reports
from doggedly.testrun.lint.runner import LintRunner

PROMPTS = Prompts("doggedly.coding.build")

_RULES_CHARS = 24_000
_MAP_CHARS = 24_000
_MAP_CHARS_WITH_TOOLS = 3000
_DIFF_CHARS = 12_000
_DEFAULT_JOBS = 4


async def baseline(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    for note in state["notes"]:
        await runtime.context.emit("notice", note)
    hint = [state["follow_up"]] if state.get("follow_up") else []
    return await test_base(state, runtime.context) | {"plan": [], "objection": None, "later_goals": hint}


async def test_base(state: BuildState, context: Context) -> BuildState:
    """Find and run the tests on the base. If they cannot run, stop here, before any model is paid."""
    request, base = state["request"], state["base"]
    session = await open_session(context, state["repo"])
    suite = await session.find_suite(base, request)
    update = BuildState(
        tested_by=suite, base_tested_by=suite, head=base, baseline=None, report=None, must_pass=[]
    )
    if suite is None:
        if request["require_proof"] or request["must_pass"]:
            raise Failed("No tests were found, so nothing can be proven. Name the test command with --test.")
        await context.emit(
            "notice", "No tests were found, so nothing will be proven. --test names a command."
        )
        return update
    if request["require_proof"] and (why := why_unprovable(suite, session.settings)):
        raise Failed(why)
    runner = session.runner(suite, "baseline")
    report = await runner.baseline(base)
    if (report["problem"] or not request["must_pass"]) and (
        why := diagnosis.cannot_run(report, goal=request["goal"])
    ):
        raise Broken(why)
    await session.failed_check(runner.name, base, request["check"], suite["environment"])
    await runner.announce_baseline(f"Baseline, {suite['command']}", report)
    key = await context.services.records.put(report)
    if request["lint"] and session.settings.lint:
        update |= await _checks(LintRunner(session, suite["environment"], runner.name), base)
    return update | {
        "baseline": key,
        "report": key,
        "must_pass": named_tests(request["must_pass"], report),
    }


async def _checks(runner: LintRunner, base: str) -> BuildState:
    found = await runner.find(base)
    survey = await runner.survey(base, found)
    usable = list(dict.fromkeys(check.name for check, ready in survey if not ready.cannot_run))
    others = dict.fromkeys(check.name for check, _ in survey if check.name not in usable)
    return {"linters": usable, "not_linted": [*others, *found.other_hooks]}


async def plan(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Plan the tasks. Tests that a person named replace a planner and tester that are left out or weak."""
    context, request = runtime.context, state["request"]
    approach = await strategies.choose(context)
    alone = not request["plan"] or not (approach.trust_tester or state["objection"])
    update = BuildState(
        jobs=request["jobs"] or (_DEFAULT_JOBS if approach.parallel else 1),
        small=approach.sample,
        tests_given=bool(state["must_pass"]) and alone and not state.get("past"),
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
    tools = await can_look(context, "planner")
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
    """Rename a follow-up's tasks that have the id of an earlier task."""

    def new(name: str) -> str:
        return f"{name}-{state.get('turn', 0) + 1}" if name in state.get("progress", {}) else name

    return [
        task | {"id": new(task["id"]), "depends_on": list(map(new, task["depends_on"]))} for task in tasks
    ]


async def approve(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Ask a person to approve the plan. An unusable edit is shown to them again, as they wrote it."""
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


async def follow_up(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Turn a reply into a retry, more work, or a move to a new base. An empty `plan` means plan again."""
    context = runtime.context
    repository = await context.services.repository(state["repo"])
    text = await repository.github_text(state["follow_up"]) or state["follow_up"]
    update = BuildState(failure=None, objection=None, verdict=None, approved=True, read=[])
    if (before := state.get("moved_from")) and not routes.at_stage(state, "done"):
        # A move that did not land starts again from the accepted work, which is still on the branch.
        update |= cast(BuildState, before) | {"plan": [], "onto": state.get("onto") or state["base_branch"]}
        state = state | update
    update |= await _adopt_user_commits(state, context)
    unfinished = [task for task in state["plan"] if routes.stage(state, task["id"]) != "done"]
    tried = [task for task in unfinished if routes.stage(state, task["id"])]
    if tried and (state.get("failure") or len(unfinished) == len(state["plan"])) and not state.get("onto"):
        return update | {"progress": {task["id"]: _to_retry(state, task, text) for task in tried}}
    past = [*state.get("past", ()), *(task for task in state["plan"] if routes.stage(state, task["id"]))]
    update |= {"past": past, "plan": [], "moved_from": None, "turn": state.get("turn", 0) + 1}
    update["later_goals"] = [*state.get("later_goals", ()), text]
    return update | await _move_to_new_base(state | update, context, text) if state.get("onto") else update


def _to_retry(state: BuildState, task: PlannedTask, hint: str) -> Progress:
    progress = state["progress"][task["id"]]
    return progress | Progress(stage="to_retry", hints=[*progress.get("hints", ()), hint])


async def _adopt_user_commits(state: BuildState, context: Context) -> BuildState:
    repository, branch = await context.services.repository(state["repo"]), branch_of(context.run_id)
    if not await repository.has_branch(branch):
        return {}
    tip = await repository.take_in(branch)
    if await repository.merge_base(tip, state["head"]) == tip:
        return {}
    update = BuildState(head=tip)
    if await repository.tree_id(tip) != await repository.tree_id(state["head"]):
        theirs = await repository.log(tip, since=state["head"], limit=100)
        update["notes"] = [
            *state["notes"],
            f"It took in {plural(len(theirs), 'commit')} that you made on the branch.",
        ]
        if suite := state["tested_by"]:
            runner = (await open_session(context, state["repo"])).runner(suite, "baseline")
            await runner.announce("With your commits", report := await runner.run(tip))
            update["report"] = await context.services.records.put(report)
    return update


async def _move_to_new_base(state: BuildState, context: Context, text: str) -> BuildState:
    """Move the work so far onto a new base, as one task that is reworked there as after a conflict."""
    repository, onto = await context.services.repository(state["repo"]), state["onto"] or ""
    tests = await (await read_change(repository, state["base"], state["head"])).new_tests_on_old_code()
    task = PlannedTask(
        id=f"update-{state['turn']}",
        description=f"{state['request']['goal']}\n\nThis is done, and must be moved onto {onto}. {text}",
        kind="other",
        files=[],
        depends_on=[],
    )
    done = FixOutput(tests=tests, commit=state["head"], attempts=[], authored=False, summary="", notes=[])
    progress = Progress(stage="to_rework", base=state["base"], result=done)
    moved = BuildState(base=await repository.resolve(onto), base_branch=onto)
    moved["moved_from"] = {"base": state["base"], "head": state["head"]}
    return (
        moved | await test_base(state | moved, context) | {"plan": [task], "progress": {task["id"]: progress}}
    )
