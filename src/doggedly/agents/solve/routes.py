"""Where `solve` goes next."""

from doggedly.agents.solve.state import SolveState


def first(state: SolveState) -> str:
    return "fix" if state.get("follow_up") and "result" in state else "find_tests"


def after_finding_tests(state: SolveState) -> str:
    """A tester and a coder need an agreed interface. Given tests are one, so no plan is made yet.

    A weak model is better off without its own plan.
    """
    return "plan" if state["tests_by"] == "model" and not state["sample"] else "fix"
