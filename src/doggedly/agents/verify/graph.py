"""Test the base, then judge the change against it."""

from langgraph.graph import END, START, StateGraph

from doggedly.agents.verify import nodes
from doggedly.agents.verify.state import VerifyOutput, VerifyStart, VerifyState
from doggedly.core.context import Context


def build() -> StateGraph[VerifyState, Context, VerifyStart, VerifyOutput]:
    return (
        StateGraph(VerifyState, Context, input_schema=VerifyStart, output_schema=VerifyOutput)
        .add_node("judge", nodes.judge_change)
        .add_edge(START, "judge")
        .add_edge("judge", END)
    )
