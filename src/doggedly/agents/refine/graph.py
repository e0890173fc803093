"""Write, check, critique, and write again until the draft is accepted or the rounds run out."""

from langgraph.graph import END, START, StateGraph

from doggedly.agents.refine import nodes, routes
from doggedly.agents.refine.state import RefineOutput, RefineStart, RefineState
from doggedly.core.context import Context


def build() -> StateGraph[RefineState, Context, RefineStart, RefineOutput]:
    return (
        StateGraph(RefineState, Context, input_schema=RefineStart, output_schema=RefineOutput)
        .add_node("begin", nodes.begin)
        .add_node("write", nodes.write)
        .add_node("check", nodes.check)
        .add_node("critique", nodes.critique)
        .add_node("finish", nodes.finish)
        .add_edge(START, "begin")
        .add_edge("begin", "write")
        .add_conditional_edges("write", routes.after_write, ["check", "critique", "write", "finish"])
        .add_conditional_edges("check", routes.after_check, ["critique", "write", "finish"])
        .add_conditional_edges("critique", routes.after_verdict, ["write", "finish"])
        .add_edge("finish", END)
    )
