"""Where the loop goes next, as pure functions of its state."""

from doggedly.loops.fix.state import FixState, Remedy

MAX_DRAFTS = 3


def first(state: FixState) -> str:
    return "write_tests" if state["job"]["tester"] and state["draft"] == state["job"]["base"] else "try_tests"


def after_writing_tests(state: FixState) -> str:
    return onward(state) if state["objection"] else "try_tests"


def after_check(state: FixState) -> str:
    return "run_tests" if state["pending"] else onward(state)


def after_tests(state: FixState) -> str:
    return "review" if state["pending"] else onward(state)


def onward(state: FixState) -> str:
    attempts = state["attempts"]
    if state["failure"] or accepted(state):
        return "finish"
    if state["objection"]:
        return "write_tests" if state["drafts"] < MAX_DRAFTS else "finish"
    if state["pending"]:
        return "check"
    if made(state) >= state["job"]["attempts"]:
        return "finish"
    if state["dispute"]:
        return "hear_dispute"
    if stuck(state):
        return "diagnose"
    limit = state["job"]["ask_after"]
    if limit is not None and made(state) >= limit and len(attempts) > state["allowed"]:
        return "offer_tree"
    return "write"


def accepted(state: FixState) -> bool:
    return bool(state["attempts"]) and state["attempts"][-1]["failure"] is None


def made(state: FixState) -> int:
    """Attempts that count against the cap: a person's edits and a clean merge do not."""
    return sum(attempt["by_model"] for attempt in state["attempts"])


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
