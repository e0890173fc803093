"""Where the loop goes next, as pure functions of its state."""

from doggedly.coding.fix.state import FixState, Remedy, entries_with, model_attempts
from doggedly.coding.fix.strategies import strategy_for

MAX_DRAFTS = 3


def first(state: FixState) -> str:
    return "needs tests" if state["job"]["tester"] and not state["carried"] else "has tests"


def after_check(state: FixState) -> str:
    return "clean" if state["pending"] and not (state.get("request") or state["objection"]) else "refused"


def next_step(state: FixState) -> str:
    job, over = state["job"], "done, or out of attempts"
    if state["failure"] or state.get("unneeded") or accepted(state):
        return over
    if state.get("request"):
        return "needs permission"
    if state["objection"]:
        return "tests are needed" if state["drafts"] < MAX_DRAFTS else over
    if state.get("green"):
        return "green"
    if state["pending"]:
        return "work to judge"
    if state["dispute"]:
        return "a test is disputed"
    if state.get("entries") and not entries_with(state, "continued"):
        return "candidates to choose from"
    made = model_attempts(state["attempts"])
    if made >= job["attempts"] or job.get("only_tests"):
        return over
    if stuck(state) and strategy_for(job).repairs(state):
        return "stuck"
    if (
        job["ask_after"] is not None
        and made >= job["ask_after"]
        and len(state["attempts"]) > state["allowed"]
    ):
        return "ask first"
    several = job["candidates"] > 1 and "seat" not in job
    return "several coders" if several else "code is needed"


def accepted(state: FixState) -> bool:
    return bool(state["attempts"]) and state["attempts"][-1]["failure"] is None


def stuck(state: FixState) -> bool:
    """The last failure has been seen before: twice in a row, or in a cycle."""
    seen = [attempt["fingerprint"] for attempt in state["attempts"]]
    return len(seen) > state["diagnosed"] and seen[-1] in seen[:-1]


def remedy(state: FixState) -> Remedy:
    """The cheapest thing not yet tried. Rules choose, since a model that is stuck judges itself badly."""
    tried = state["remedies"]
    if "fresh" not in tried:
        return "fresh"
    if state["authored"] and not state["disputes"] and suspect_tests(state):
        return "dispute"
    return "replan" if "replan" not in tried else "give_up"


def suspect_tests(state: FixState) -> list[str]:
    """New tests that every version of the code fails, although the other new tests pass."""
    tested = [attempt for attempt in state["attempts"] if attempt["failing"]]
    red = set(state["target"]["red"])
    if len({attempt["commit"] for attempt in tested}) < 2:
        return []
    always = red.intersection(*(attempt["failing"] for attempt in tested))
    return sorted(always) if always != red and always == set(tested[-1]["failing"]) else []
