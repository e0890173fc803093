"""Where a research run, and each of its steps, goes next."""

from langgraph.graph import END
from langgraph.types import Send

from doggedly.agents.research.state import ResearchState, Step, StepState, Turn


def ready(state: ResearchState) -> list[Step]:
    ended = {result["id"] for result in state["results"]}
    return [
        step for step in state["plan"] if step["id"] not in ended and ended.issuperset(step["depends_on"])
    ]


def after_index(state: ResearchState) -> str:
    """A follow-up starts from what has been found."""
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
        return [Send("run_step", Turn(step=step, known=state["known"])) for step in steps]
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
