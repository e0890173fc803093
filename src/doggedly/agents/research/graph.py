"""Plan, run the ready steps side by side, look for gaps, write up what was found, and check it."""

from langgraph.graph import END, START, StateGraph

from doggedly.agents.research import nodes, report_nodes, routes, step_nodes
from doggedly.agents.research.state import (
    ResearchOutput,
    ResearchStart,
    ResearchState,
    StepInput,
    StepState,
    Turn,
)
from doggedly.core.context import Context


def build() -> StateGraph[ResearchState, Context, ResearchStart, ResearchOutput]:
    return (
        StateGraph(ResearchState, Context, input_schema=ResearchStart, output_schema=ResearchOutput)
        .add_node("index", nodes.index)
        .add_node("make_plan", nodes.make_plan)
        .add_node("approve", nodes.approve)
        .add_node("schedule", nodes.schedule)
        .add_node("run_step", nodes.StepRunner(build_step().compile()), input_schema=Turn)
        .add_node("find_gaps", nodes.find_gaps)
        .add_node("write", report_nodes.write)
        .add_node("check_draft", report_nodes.check_draft)
        .add_node("rewrite", report_nodes.rewrite)
        .add_node("finish", report_nodes.finish)
        .add_edge(START, "index")
        .add_conditional_edges("index", routes.after_index, ["make_plan", "find_gaps", "write"])
        .add_edge("make_plan", "approve")
        .add_conditional_edges("approve", routes.after_approval, ["make_plan", "schedule", "write"])
        .add_conditional_edges("schedule", routes.after_schedule, ["run_step", "find_gaps", "write"])
        .add_edge("run_step", "schedule")
        .add_conditional_edges("find_gaps", routes.after_gaps, ["approve", "write"])
        .add_conditional_edges("write", routes.after_write, ["check_draft", END])
        .add_conditional_edges("check_draft", routes.after_check, ["rewrite", "finish"])
        .add_edge("rewrite", "check_draft")
        .add_edge("finish", END)
    )


def build_step() -> StateGraph[StepState, Context, StepInput, StepState]:
    """Gathering and reading are apart, so that a replay reads the same text and pays for no second call."""
    return (
        StateGraph(StepState, Context, input_schema=StepInput)
        .add_node("gather", step_nodes.gather)
        .add_node("read", step_nodes.read)
        .add_node("read_on", step_nodes.read_on)
        .add_node("handle_error", step_nodes.handle_error)
        .add_edge(START, "gather")
        .add_conditional_edges("gather", routes.after_gather, ["read", "handle_error"])
        .add_conditional_edges("read", routes.after_read, ["read_on", "handle_error", END])
        .add_edge("read_on", "read")
        .add_conditional_edges("handle_error", routes.after_error, ["gather", END])
    )
