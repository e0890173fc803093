"""The loop's own steps: its start, the choice of the next step, what to do when stuck, and its end."""

from langgraph.runtime import Runtime

from doggedly.base.text import clip, one_line, plural
from doggedly.coding.fix import routes
from doggedly.coding.fix.author import PROMPTS
from doggedly.coding.fix.candidates import report
from doggedly.coding.fix.person import disputed
from doggedly.coding.fix.state import FixState, model_attempts
from doggedly.coding.fix.strategies import strategy_for
from doggedly.runtime.context import Context
from doggedly.testrun import reports


async def begin(state: FixState, runtime: Runtime[Context]) -> FixState:
    return initial(state) | await decide(state, runtime)


async def decide(state: FixState, runtime: Runtime[Context]) -> FixState:
    """Its edges choose the next step. It takes in what a person has said meanwhile."""
    return {"steering": await runtime.context.services.journal.hints()}


def initial(state: FixState) -> FixState:
    base = state["job"]["base"]
    return FixState(
        tests=base,
        commit=base,
        draft=state.get("tests") or base,
        carried=state.get("carried", ""),
        plan=state.get("plan", ""),
        feedback=state.get("feedback", ""),
        target=reports.no_target(),
        failure=None,
        attempts=[],
        evidence=None,
        authored=False,
        summary="",
        flags=[],
        review=None,
        notes=[],
        drafts=0,
        said="",
        objection=None,
        tester_conversation=None,
        coder_conversation=None,
        pending=False,
        by_model=False,
        symptom="",
        patience=None,
        mend=False,
        dispute=None,
        disputes=0,
        remedies=[],
        diagnosed=0,
        allowed=0,
        hints=state.get("hints", []),
    )


async def diagnose(state: FixState, runtime: Runtime[Context]) -> FixState:
    context, job = runtime.context, state["job"]
    remedy = routes.remedy(state)
    await context.emit("task", f"The same failure again. {_REMEDIES[remedy]}", remedy=remedy)
    update = FixState(remedies=[*state["remedies"], remedy], diagnosed=len(state["attempts"]))
    if remedy == "give_up":
        return update | {"failure": f"It is stuck: {state['attempts'][-1]['failure']}"}
    if remedy == "dispute":
        tests = ", ".join(routes.suspect_tests(state))
        return update | disputed(state, f"Every version of the code fails {tests}, and no other new test.")
    if remedy == "replan":
        history = [attempt["failure"] for attempt in state["attempts"]]
        prompt = PROMPTS("replan", job=job, plan=state["plan"], history=history, feedback=state["feedback"])
        update["plan"] = clip((await context.complete("planner", prompt)).text.strip(), 4000)
    # Work that passes its tests is kept: only the reviewer's notes stand in its way.
    start = state["commit"] if state["attempts"][-1]["score"] == 1 else state["tests"]
    return update | {"commit": start, "coder_conversation": None}


_REMEDIES = {
    "fresh": "The coder starts afresh.",
    "replan": "The planner looks for another way.",
    "dispute": "The tester looks at its tests again.",
    "give_up": "Giving up.",
}


def finish(state: FixState) -> FixState:
    update = _ending(state)
    return update | report.summary(state | update)


def _ending(state: FixState) -> FixState:
    """On failure, `commit` becomes the attempt that came closest."""
    if routes.accepted(state):
        return {"failure": None, "notes": [*state["notes"], *state.get("lint_notes", ())]}
    if state.get("unneeded"):
        return {"failure": None, "evidence": None}
    strategy = strategy_for(state["job"])
    best = strategy.best(state)
    if state["failure"]:
        failure = state["failure"]
    elif state["objection"]:
        failure = f"The tester wrote no usable tests. {one_line(state['objection'], 400)}"
    else:
        last = best if best and not strategy.repairs(state) else state["attempts"][-1]
        made = model_attempts(state["attempts"]) or len(state["attempts"])
        failure = f"Not done after {plural(made, 'attempt')}. {last['failure']}"
    return {"failure": failure, "commit": best["commit"] if best else state["commit"], "evidence": None}
