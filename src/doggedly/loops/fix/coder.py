"""The coder's node."""

import re
from dataclasses import replace

from langgraph.runtime import Runtime

from doggedly.core.context import Context
from doggedly.core.text import one_line
from doggedly.loops.fix import routes
from doggedly.loops.fix.attempts import failed
from doggedly.loops.fix.author import Brief, Turn, take_turn
from doggedly.loops.fix.small_model import sampling
from doggedly.loops.fix.state import FixState
from doggedly.proof import reports
from doggedly.proof.paths import is_test


async def write(state: FixState, runtime: Runtime[Context]) -> FixState:
    """The coder's own word that it has finished counts for nothing: whatever it left is judged next."""
    context, job = runtime.context, state["job"]
    number = routes.made(state) + 1
    attempt = f"{number}/{job['attempts']}"
    await context.emit(
        "task", f"The coder makes attempt {attempt}.", state="coding", role="coder", attempt=attempt
    )
    turn = await _turn(state, context)
    update = FixState(
        commit=turn.commit, coder_conversation=turn.conversation, by_model=True, pending=True, mend=False
    )
    if turn.gave_up:
        return update | await _gave_up(state | update, context, turn)
    if turn.problem:
        feedback = f"{turn.problem}\n\n{state['feedback'].removeprefix(turn.problem).strip()}".strip()
        return update | await failed(state | update, context, one_line(turn.problem, 200), feedback)
    return update | {"summary": turn.said}


async def _turn(state: FixState, context: Context) -> Turn:
    job = state["job"]
    if routes.sampling(state):
        if job["repo"] is None:
            return await sampling.write_file(context, state)
        if turn := await sampling.mend_function(context, state):
            return turn
        anew = await _brief(
            state | {"commit": state["tests"], "feedback": state["symptom"], "attempts": []}, context
        )
        return await take_turn(
            context, job, replace(anew, temperature=sampling.temperature(routes.made(state)))
        )
    return await take_turn(context, job, await _brief(state, context))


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
        "sources": sources,
        "hints": state["hints"],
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
        temperature=0.7 if state["attempts"] else 0,
    )


async def _gave_up(state: FixState, context: Context, turn: Turn) -> FixState:
    reason = one_line(turn.said, 1000)
    update = await failed(state, context, f"The coder gave up: {one_line(reason, 300)}", state["feedback"])
    red = [*state["target"]["red"], *state["target"]["unloaded"]]
    if red and (reports.mentioned(red, reason) or re.search(r"\b(test|assert)", reason, re.IGNORECASE)):
        return update | {"dispute": reason}
    return update | {"failure": f"The coder gave up: {reason}"}
