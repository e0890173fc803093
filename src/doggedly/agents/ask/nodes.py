"""The one step of `ask`."""

from langgraph.runtime import Runtime

from doggedly.agents.ask.state import AskState, AskUpdate
from doggedly.core.context import Context
from doggedly.core.prompts import Prompts
from doggedly.core.text import clip
from doggedly.loops import answer as loop
from doggedly.loops.act.state import ActInput

prompts = Prompts("doggedly.agents.ask")

_ASKED_CHARS = 20_000
_MISQUOTED = "The answer quotes words that no document has, even after a second try. Do not rely on it."
_FAILURES = {
    "capped": "The steps ran out, so the answer only sums up the work so far. Reply to give it more.",
    "stuck": "The model kept repeating itself, so the answer only sums up the work so far.",
    "refused": "The model refused. Reword the question or use another model.",
}


async def answer(state: AskState, runtime: Runtime[Context]) -> AskUpdate:
    """A replay resumes inside the loop, which has checkpoints of its own."""
    work = ActInput(
        role="assistant",
        system=prompts("assistant", instructions=state["instructions"], docs="extras" in state["kit"]),
        prompt=state["question"],
        kit=state["kit"],
        max_steps=state["max_steps"],
        conversation=state.get("conversation"),
    )
    found = await loop.answer(runtime.context, work, said=state.get("asked", ""))
    outcome = found.done["outcome"]
    assert outcome
    update = AskUpdate(
        answer=found.done["answer"],
        outcome=outcome,
        steps=found.steps,
        failure=_MISQUOTED if found.unverified else _FAILURES.get(outcome, ""),
        conversation=found.done["conversation"],
    )
    if "extras" in state["kit"]:
        update["quotes"], update["unverified"] = found.quotes, found.unverified
        update["asked"] = clip(f"{state.get('asked', '')}\n{state['question']}", _ASKED_CHARS)
    return update
