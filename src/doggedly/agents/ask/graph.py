"""Run the model-and-tools loop on a question."""

from typing import NotRequired, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from doggedly.base.text import Json, clip
from doggedly.runtime.context import Context
from doggedly.runtime.prompts import Prompts
from doggedly.tools.answer import answer as answer_with_tools
from doggedly.tools.loop import ActInput, Outcome

prompts = Prompts("doggedly.agents.ask")

_ASKED_CHARS = 20_000
_MISQUOTED = "The answer quotes words that no document has, even after a second try. Do not rely on it."
_FAILURES = {
    "capped": "The steps ran out, so the answer only sums up the work so far. Reply to give it more.",
    "stuck": "The model kept repeating itself, so the answer only sums up the work so far.",
    "refused": "The model refused. Reword the question or use another model.",
}


class _Notes(TypedDict, total=False):
    notes: list[str]


class AskStart(_Notes):
    question: str
    instructions: str
    kit: Json
    max_steps: int


class AskOutput(_Notes):
    answer: str
    outcome: Outcome
    steps: int
    failure: str
    quotes: NotRequired[list[Json]]
    unverified: NotRequired[list[str]]
    """What the answer quotes, and no document holds."""


class AskUpdate(AskOutput):
    conversation: str
    asked: NotRequired[str]
    """The earlier questions, which an answer may quote."""


class AskState(AskStart, AskUpdate):
    pass


def build() -> StateGraph[AskState, Context, AskStart, AskOutput]:
    return (
        StateGraph(AskState, Context, input_schema=AskStart, output_schema=AskOutput)
        .add_node("answer", answer)
        .add_edge(START, "answer")
        .add_edge("answer", END)
    )


async def answer(state: AskState, runtime: Runtime[Context]) -> AskUpdate:
    """Run the model-and-tools loop. A replay resumes inside the loop, which has checkpoints of its own."""
    work = ActInput(
        role="assistant",
        system=prompts("assistant", instructions=state["instructions"], docs="extras" in state["kit"]),
        prompt=state["question"],
        kit=state["kit"],
        max_steps=state["max_steps"],
        conversation=state.get("conversation"),
    )
    found = await answer_with_tools(runtime.context, work, said=state.get("asked", ""))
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
