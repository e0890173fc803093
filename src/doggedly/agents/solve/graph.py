"""Find or write the tests, then run the fix loop on them, and hand over the best attempt."""

from langgraph.graph import END, START, StateGraph

from doggedly.agents.solve import nodes, routes
from doggedly.agents.solve.state import SolveOutput, SolveStart, SolveState
from doggedly.core.context import Context


def build() -> StateGraph[SolveState, Context, SolveStart, SolveOutput]:
    return (
        StateGraph(SolveState, Context, input_schema=SolveStart, output_schema=SolveOutput)
        .add_node("find_tests", nodes.find_tests)
        .add_node("plan", nodes.plan)
        .add_node("fix", nodes.fix)
        .add_node("deliver", nodes.deliver)
        .add_conditional_edges(START, routes.first, ["find_tests", "fix"])
        .add_conditional_edges("find_tests", routes.after_finding_tests, ["plan", "fix"])
        .add_edge("plan", "fix")
        .add_edge("fix", "deliver")
        .add_edge("deliver", END)
    )
