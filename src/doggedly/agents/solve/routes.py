"""Where `solve` goes next."""

from doggedly.agents.solve.state import SolveState


def after_finding_tests(state: SolveState) -> str:
    """A tester and a coder need an agreed interface. Given tests are one, so no plan is made yet.

    A small model is better off without its own plan.
    """
    return "plan" if state["tests_by"] == "model" and not state["sample"] else "fix"
