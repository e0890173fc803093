"""Test, plan, then build each task in its own work tree and merge them one at a time."""

from langgraph.graph import END, START, StateGraph

from doggedly.agents.build import baseline, merging, nodes, routes, summary
from doggedly.agents.build.state import Assignment, BuildOutput, BuildStart, BuildState
from doggedly.core.context import Context


def build() -> StateGraph[BuildState, Context, BuildStart, BuildOutput]:
    return (
        StateGraph(BuildState, Context, input_schema=BuildStart, output_schema=BuildOutput)
        .add_node("baseline", baseline.baseline)
        .add_node("plan", nodes.plan)
        .add_node("approve", nodes.approve)
        .add_node("work", nodes.work, input_schema=Assignment)
        .add_node("merge", merging.merge)
        .add_node("receipt", summary.receipt)
        .add_edge(START, "baseline")
        .add_edge("baseline", "plan")
        .add_edge("plan", "approve")
        .add_conditional_edges("approve", routes.after_approval, ["plan", "work", "receipt"])
        .add_edge("work", "merge")
        .add_conditional_edges("merge", routes.onward, ["merge", "work", "receipt"])
        .add_edge("receipt", END)
    )
