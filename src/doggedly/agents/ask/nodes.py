"""The one step of `ask`."""

from langgraph.runtime import Runtime

from doggedly.agents.ask.state import AskState, AskUpdate
from doggedly.core.context import Context
from doggedly.core.prompts import Prompts
from doggedly.loops.act import graph as act
from doggedly.loops.act.state import ActInput
from doggedly.tools.kit import open_kit

prompts = Prompts("doggedly.agents.ask")
ACT = act.build(open_kit).compile()

_FAILURES = {
    "capped": "The steps ran out, so the answer only sums up the work so far. Reply to give it more.",
    "stuck": "The model kept repeating itself, so the answer only sums up the work so far.",
    "refused": "The model refused. Reword the question or use another model.",
}


async def answer(state: AskState, runtime: Runtime[Context]) -> AskUpdate:
    """A replay resumes inside the loop, which has checkpoints of its own."""
    work = ActInput(
        role="assistant",
        system=prompts("assistant", instructions=state["instructions"]),
        prompt=state["question"],
        kit=state["kit"],
        max_steps=state["max_steps"],
        conversation=state.get("conversation"),
    )
    done = await ACT.ainvoke(work, context=runtime.context)
    return {
        "answer": done["answer"],
        "outcome": done["outcome"],
        "steps": done["steps"],
        "failure": _FAILURES.get(done["outcome"], ""),
        "conversation": done["conversation"],
    }
