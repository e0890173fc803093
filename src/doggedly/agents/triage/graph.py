"""Route a ticket, and let that route answer it, pass it on or hand it over. A batch does so for each row."""

from langgraph.graph import END, START, StateGraph

from doggedly.agents.triage import nodes, routes
from doggedly.agents.triage.state import TriageOutput, TriageStart, TriageState
from doggedly.core.context import Context


def build() -> StateGraph[TriageState, Context, TriageStart, TriageOutput]:
    return (
        StateGraph(TriageState, Context, input_schema=TriageStart, output_schema=TriageOutput)
        .add_node("route", nodes.route)
        .add_node("answer", nodes.answer)
        .add_node("hand_over", nodes.hand_over)
        .add_node("file_answer", nodes.file_answer)
        .add_node("deliver", nodes.deliver)
        .add_node("work_through", nodes.work_through)
        .add_node("report", nodes.report)
        .add_conditional_edges(
            START, routes.at_start, ["route", "answer", "file_answer", "work_through", "report"]
        )
        .add_conditional_edges("route", routes.after_route, ["answer", "hand_over", "deliver"])
        .add_conditional_edges("answer", routes.after_answer, ["answer", "hand_over", "deliver"])
        .add_conditional_edges("file_answer", routes.after_staff, ["deliver", "report"])
        .add_edge("hand_over", "deliver")
        .add_edge("deliver", END)
        .add_edge("work_through", "report")
        .add_edge("report", END)
    )
