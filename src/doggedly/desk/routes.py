"""The conditional edges of the `triage` graph. `routing.py` chooses a ticket's route."""

from doggedly.desk.desk import PERSON
from doggedly.desk.state import Case, TriageState


def at_start(state: TriageState) -> str:
    """Choose the first node. A reply stays with its route, and one to a batch only rewrites the file."""
    if state.get("staff"):
        return "file_answer"
    if state["batch"]:
        return "report" if state.get("rows") == state["batch"]["rows"] else "work_through"
    return "answer" if state.get("handler") else "route"


def after_route(case: Case) -> str:
    if case["route_only"]:
        return "deliver"
    return "hand_over" if case["route"] == PERSON or case.get("for_staff") else "answer"


def after_answer(case: Case) -> str:
    return after_route(case) if case.get("moving") else "deliver"


def after_staff(state: TriageState) -> str:
    return "report" if state["batch"] else "deliver"
