"""Run the model-and-tools loop on a question."""

from langgraph.graph import END, START, StateGraph

from doggedly.agents.ask import nodes
from doggedly.agents.ask.state import AskOutput, AskStart, AskState
from doggedly.core.context import Context


def build() -> StateGraph[AskState, Context, AskStart, AskOutput]:
    return (
        StateGraph(AskState, Context, input_schema=AskStart, output_schema=AskOutput)
        .add_node("answer", nodes.answer)
        .add_edge(START, "answer")
        .add_edge("answer", END)
    )
