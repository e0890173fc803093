"""The nodes in which the loop may wait for a person."""

from langgraph.runtime import Runtime

from doggedly.base.text import clip, one_line, plural
from doggedly.coding.fix.state import FixState, model_attempts
from doggedly.coding.fix.task import is_models_test
from doggedly.runtime.context import Context


def disputed(state: FixState, why: str) -> FixState:
    """Sends the frozen tests back to the tester."""
    objection = (
        f"A test is disputed. {why}\n\n{clip(state['feedback'], 3000)}\n\n"
        "Compare it with the task. Correct it if it is wrong; if it is right, change nothing and say why."
    )
    return FixState(objection=objection, dispute=None, disputes=state["disputes"] + 1, drafts=0, errand=None)


async def hear_dispute(state: FixState, runtime: Runtime[Context]) -> FixState:
    """A model's test goes back to the tester once. After that, and for a person's test, a person decides."""
    context, job = runtime.context, state["job"]
    why = f"The coder says: {state['dispute']}"
    tests = state.get("disputed", [])
    if state["authored"] and not state["disputes"] and await is_models_test(context, state, tests):
        return disputed(state, why)
    answer = await context.ask(
        f"The coder disputes a test of `{job['name']}`. Is the test wrong?",
        kind="dispute",
        detail=f"{why}\n\n{clip(state['feedback'], 3000)}\n\n"
        "Approve to have the tester correct the test; reject to keep it. A note is passed on either way.",
    )
    if answer.approved:
        update = disputed(state, f"{why}\nA person agrees that the test is wrong. {answer.note}")
        # The person has just released their own tests.
        frozen = [test for test in job.get("frozen", []) if tests and test not in tests]
        released = [*state.get("released", []), *(test for test in job["must_pass"] if test not in frozen)]
        return update | {"job": job | {"tester": True, "frozen": frozen}, "released": released}
    ruling = f"A person has ruled that the test is right. {answer.note}".strip()
    return {"dispute": None, "feedback": f"{ruling}\n\n{state['feedback']}"}


async def offer_tree(state: FixState, runtime: Runtime[Context]) -> FixState:
    """A node of its own: replaying this after the question would wipe the person's edits."""
    repository = await runtime.context.services.repository(state["job"]["repo"])
    return {"tree": str((await repository.tree(state["job"]["name"], state["commit"])).path)}


async def ask_to_go_on(state: FixState, runtime: Runtime[Context]) -> FixState:
    context, job = runtime.context, state["job"]
    made = model_attempts(state["attempts"])
    question = f"`{job['name']}` is not done after {plural(made, 'attempt')}. Try again?"
    # The detail names a folder, which is elsewhere on another worker.
    answer = await context.services.journal.earlier_answer(question) or await context.ask(
        question,
        kind="attempt",
        detail=f"{clip(state['feedback'], 6000)}\n\n"
        f"A note goes to the coder as a hint. Edits that you make in {state['tree']} are picked up.",
    )
    if not answer.approved:
        return {"failure": f"A person stopped it. {one_line(answer.note, 300)}".strip()}
    repository = await context.services.repository(job["repo"])
    commit = await repository.adopt(job["name"], state["commit"])
    update = FixState(allowed=len(state["attempts"]))
    if answer.note:
        update["hints"] = [*state["hints"], answer.note]
    if commit != state["commit"]:
        notes = [*state["notes"], "A person edited the code by hand."]
        update |= {
            "commit": commit,
            "pending": True,
            "by_model": False,
            "coder_conversation": None,
            "notes": notes,
        }
    return update
