"""Where the loop goes next, as pure functions of its state."""

from collections import Counter

from doggedly.loops.fix.state import Attempt, FixState, Remedy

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
    if stuck(state) and not sampling(state):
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


def sampling(state: FixState) -> bool:
    """For one new file, or for a bug that tests show and that nobody else has begun to mend."""
    job = state["job"]
    if not job["sample"] or job["repo"] is None:
        return job["sample"]
    fresh = all(attempt["by_model"] and attempt["score"] < 1 for attempt in state["attempts"])
    return bool(state["symptom"]) and fresh and not state["mend"]


def failed_before(state: FixState) -> Attempt | None:
    """Samples repeat themselves, and the same code need not be tested twice."""
    same = [
        each for each in state["attempts"] if each["commit"] == state["commit"] and 0 <= each["score"] < 1
    ]
    return same[0] if same and sampling(state) else None


def votes(attempts: list[Attempt]) -> Counter[str]:
    return Counter(attempt["behaviour"] for attempt in attempts if "behaviour" in attempt)


def best(state: FixState) -> Attempt | None:
    """Among equals, the last repair has learnt the most, and the first sample is the likeliest."""
    tried, counted = state["attempts"], votes(state["attempts"])
    return max(
        tried if sampling(state) else reversed(tried),
        key=lambda attempt: (attempt["score"], counted[attempt.get("behaviour", "")]),
        default=None,
    )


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
