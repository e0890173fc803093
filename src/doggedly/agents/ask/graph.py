"""Run the model-and-tools loop on a question."""

from langgraph.graph import END, START, StateGraph

from doggedly.agents.ask import nodes
from doggedly.agents.ask.state import AskInput, AskOutput, AskState
from doggedly.core.context import Context


def build() -> StateGraph[AskState, Context, AskInput, AskOutput]:
    return (
        StateGraph(AskState, Context, input_schema=AskInput, output_schema=AskOutput)
        .add_node("answer", nodes.answer)
        .add_edge(START, "answer")
        .add_edge("answer", END)
    )
