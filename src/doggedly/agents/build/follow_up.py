"""A person's reply to a run that has ended: another try, more work, or a move onto newer code."""

from typing import cast

from langgraph.runtime import Runtime

from doggedly.agents.build import routes
from doggedly.agents.build.baseline import test_base
from doggedly.agents.build.input import VERSION
from doggedly.agents.build.state import BuildState, PlannedTask, Progress
from doggedly.core.context import Context
from doggedly.core.run import branch_of
from doggedly.core.text import plural
from doggedly.judge import parts
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.loops.fix.state import FixOutput


async def follow_up(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """With an empty `plan`, the planner comes next."""
    context = runtime.context
    repository = await context.services.repository(state["repo"])
    text = await repository.github_text(state["follow_up"]) or state["follow_up"]
    update = BuildState(version=VERSION, failure=None, objection=None, verdict=None, approved=True, read=[])
    if (before := state.get("moved_from")) and not routes.at_stage(state, "done"):
        # A move that did not land starts again from the accepted work, which is still on the branch.
        update |= cast(BuildState, before) | {"plan": [], "onto": state.get("onto") or state["base_branch"]}
        state = state | update
    update |= await _take_in_commits(state, context)
    unfinished = [task for task in state["plan"] if routes.stage(state, task["id"]) != "done"]
    tried = [task for task in unfinished if routes.stage(state, task["id"])]
    if tried and (state.get("failure") or len(unfinished) == len(state["plan"])) and not state.get("onto"):
        return update | {"progress": {task["id"]: _to_retry(state, task, text) for task in tried}}
    past = [*state.get("past", ()), *(task for task in state["plan"] if routes.stage(state, task["id"]))]
    update |= {"past": past, "plan": [], "moved_from": None, "turn": state.get("turn", 0) + 1}
    update["later_goals"] = [*state.get("later_goals", ()), text]
    return update | await _move(state | update, context, text) if state.get("onto") else update


def _to_retry(state: BuildState, task: PlannedTask, hint: str) -> Progress:
    progress = state["progress"][task["id"]]
    return progress | Progress(stage="to_retry", hints=[*progress.get("hints", ()), hint])


async def _take_in_commits(state: BuildState, context: Context) -> BuildState:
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
            runner = SuiteRunner(context=context, repository=repository, suite=suite, name="baseline")
            update["report"] = await runner.announce("With your commits", await runner.run(tip))
    return update


async def _move(state: BuildState, context: Context, text: str) -> BuildState:
    """All the work so far becomes one task, which clashes with the new base and is reworked on it."""
    repository, onto = await context.services.repository(state["repo"]), state["onto"] or ""
    split = await parts.split(repository, state["base"], state["head"], known=(), command="")
    tests = await parts.new_tests_on_old_code(repository, split)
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
