"""Plan, run the ready steps side by side, look for gaps, write up what was found, and check it."""

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from doggedly.research import planning, report, steps
from doggedly.research.state import (
    ResearchOutput,
    ResearchStart,
    ResearchState,
    Step,
    StepInput,
    StepRequest,
    StepState,
)
from doggedly.runtime.context import Context


def build() -> StateGraph[ResearchState, Context, ResearchStart, ResearchOutput]:
    return (
        StateGraph(ResearchState, Context, input_schema=ResearchStart, output_schema=ResearchOutput)
        .add_node("index", planning.index)
        .add_node("make_plan", planning.make_plan)
        .add_node("approve", planning.approve)
        .add_node("schedule", planning.schedule)
        .add_node("run_step", planning.StepRunner(build_step().compile()), input_schema=StepRequest)
        .add_node("find_gaps", planning.find_gaps)
        .add_node("write", report.write)
        .add_node("check_draft", report.check_draft)
        .add_node("rewrite", report.rewrite)
        .add_node("finish", report.finish)
        .add_edge(START, "index")
        .add_conditional_edges("index", after_index, ["make_plan", "find_gaps", "write"])
        .add_edge("make_plan", "approve")
        .add_conditional_edges("approve", after_approval, ["make_plan", "schedule", "write"])
        .add_conditional_edges("schedule", after_schedule, ["run_step", "find_gaps", "write"])
        .add_edge("run_step", "schedule")
        .add_conditional_edges("find_gaps", after_gaps, ["approve", "write"])
        .add_conditional_edges("write", after_write, ["check_draft", END])
        .add_conditional_edges("check_draft", after_check, ["rewrite", "finish"])
        .add_edge("rewrite", "check_draft")
        .add_edge("finish", END)
    )


def build_step() -> StateGraph[StepState, Context, StepInput, StepState]:
    """Build one step's graph. Gathering is its own node, so a replay reads the same text and pays nothing."""
    return (
        StateGraph(StepState, Context, input_schema=StepInput)
        .add_node("gather", steps.gather)
        .add_node("read", steps.read)
        .add_node("read_on", steps.read_on)
        .add_node("handle_error", steps.handle_error)
        .add_edge(START, "gather")
        .add_conditional_edges("gather", after_gather, ["read", "handle_error"])
        .add_conditional_edges("read", after_read, ["read_on", "handle_error", END])
        .add_edge("read_on", "read")
        .add_conditional_edges("handle_error", after_error, ["gather", END])
    )


def ready(state: ResearchState) -> list[Step]:
    ended = {result["id"] for result in state["results"]}
    return [
        step for step in state["plan"] if step["id"] not in ended and ended.issuperset(step["depends_on"])
    ]


def after_index(state: ResearchState) -> str:
    """Choose the node after indexing. A follow-up starts from what has been found."""
    if state.get("failure"):
        return "write"
    return "find_gaps" if state["plan"] else "make_plan"


def after_approval(state: ResearchState) -> str:
    if state.get("failure"):
        return "write"
    return "schedule" if state["plan"] else "make_plan"


def after_schedule(state: ResearchState) -> str | list[Send]:
    if state.get("failure"):
        return "write"
    request = state["request"]
    if steps := ready(state):
        return [Send("run_step", StepRequest(step=step, known=state["known"])) for step in steps]
    more = state["round"] < request["rounds"] and len(state["plan"]) < request["max_steps"]
    return "find_gaps" if more else "write"


def after_gaps(state: ResearchState) -> str:
    return "approve" if state["proposal"] else "write"


def after_write(state: ResearchState) -> str:
    return END if state.get("failure") else "check_draft"


def after_check(state: ResearchState) -> str:
    return "rewrite" if state["faults"] and not state["rewritten"] else "finish"


def after_gather(state: StepState) -> str:
    return "handle_error" if state["error"] else "read"


def after_read(state: StepState) -> str:
    if state["error"]:
        return "handle_error"
    return END if "result" in state else "read_on"


def after_error(state: StepState) -> str:
    return END if "result" in state else "gather"
