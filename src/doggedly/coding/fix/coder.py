"""The coder's node."""

from langgraph.runtime import Runtime

from doggedly.base.text import clip, one_line
from doggedly.coding.fix.attempts import failed
from doggedly.coding.fix.author import Brief, Turn
from doggedly.coding.fix.permissions import dependency_request
from doggedly.coding.fix.state import FixState, draw, model_attempts
from doggedly.coding.fix.strategies import strategy_for
from doggedly.coding.tools import names_in
from doggedly.judge.change import safe_diff
from doggedly.judge.paths import is_test
from doggedly.runtime.context import Context
from doggedly.testrun import reports

_TESTS_CHARS = 8000


async def write(state: FixState, runtime: Runtime[Context]) -> FixState:
    """The coder's own word that it has finished counts for nothing: whatever it left is judged next."""
    context, job = runtime.context, state["job"]
    attempt = f"{model_attempts(state['attempts']) + 1}/{job['attempts']}"
    await context.emit(
        "task", f"The coder makes attempt {attempt}.", state="coding", role="coder", attempt=attempt
    )
    turn = await strategy_for(job).write(context, state, await _brief(state, context))
    update = FixState(heard=len(state.get("steering", ()))) | turn.update
    update |= FixState(
        commit=turn.commit,
        coder_conversation=turn.conversation,
        by_model=True,
        pending=True,
        mend=False,
        outdated=names_in(turn.arguments.get("outdated_tests")),
        settings_reason=str(turn.arguments.get("test_settings") or ""),
        settings_refused=False,
    )
    return update | await _ending(state | update, context, turn)


async def _ending(state: FixState, context: Context, turn: Turn) -> FixState:
    red = [*state["target"]["red"], *state["target"]["unloaded"]]
    if turn.ended_by == "add_dependency":
        return {"request": dependency_request("coder", turn.arguments), "pending": False}
    if turn.ended_by == "give_up":
        return await _gave_up(state, context, turn)
    if turn.ended_by == "already_done" and not red and turn.commit == state["tests"] == state["job"]["base"]:
        return {
            "unneeded": f"The coder says: {one_line(turn.said, 1000)} No test shows this.",
            "pending": False,
        }
    if turn.problem:
        feedback = f"{turn.problem}\n\n{state['feedback'].removeprefix(turn.problem).strip()}".strip()
        return await failed(state, context, one_line(turn.problem, 200), feedback)
    return {"summary": turn.said}


async def _brief(state: FixState, context: Context) -> Brief:
    job, target = state["job"], state["target"]
    repository = await context.services.repository(job["repo"])
    edited = [
        change.path for change in await repository.changes(state["tests"], state["commit"]) if change.new
    ]
    written = [change.path for change in await repository.changes(job["base"], state["tests"]) if change.new]
    sources = list(dict.fromkeys([*edited, *(path for path in job["files"] if not is_test(path))]))
    values = {
        "plan": state["plan"],
        "red": [*target["red"], *target["unloaded"]],
        "new_tests": clip(await safe_diff(repository, job["base"], state["tests"]), _TESTS_CHARS),
        "sources": sources,
        "feedback": state["feedback"],
        "history": [attempt["failure"] for attempt in state["attempts"]],
    }
    return Brief(
        role="coder",
        commit=state["commit"],
        values=values,
        show=[*sources, *written],
        hide=[] if job["show_tests"] else written,
        expected=sources,
        clues=state["feedback"],
        conversation=state["coder_conversation"],
        temperature=0.7 if state["attempts"] or draw(state) else 0,
    )


async def _gave_up(state: FixState, context: Context, turn: Turn) -> FixState:
    job, reason = state["job"], one_line(turn.said, 1000)
    update = await failed(state, context, f"The coder gave up: {one_line(reason, 300)}", state["feedback"])
    names = names_in(turn.arguments.get("tests"))
    if job["baseline"] and names:
        known = await context.services.records.get(job["baseline"])
        tests = [test for name in names for test in reports.matching(known, name) or [name]]
        return update | {"dispute": f"{reason} (about {', '.join(names[:10])})", "disputed": tests}
    return update | {"failure": f"The coder gave up: {reason}"}
