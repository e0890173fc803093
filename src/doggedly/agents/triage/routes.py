"""Where `triage` goes next."""

from doggedly.agents.triage.desk import PERSON
from doggedly.agents.triage.state import TriageState


def at_start(state: TriageState) -> str:
    """A reply stays with the route that has the conversation. To a batch, it only writes the file again."""
    if state["batch"]:
        return "report" if "rows" in state else "work_through"
    return "answer" if state.get("handler") else "route"


def after_route(state: TriageState) -> str:
    if state["route_only"]:
        return "deliver"
    return "hand_over" if state["route"] == PERSON else "answer"
