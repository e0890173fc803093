"""Where `refine` goes next."""

from collections.abc import Sequence

from doggedly.agents.refine.state import RefineState, Round

_WORST_FIRST = ("unusable", "failed_check", "reject", "approve")


def after_write(state: RefineState) -> str:
    return "check" if _unjudged(state) and state["check"] else after_check(state)


def after_check(state: RefineState) -> str:
    return "critique" if _unjudged(state) else after_verdict(state)


def after_verdict(state: RefineState) -> str:
    over = state["rounds"][-1]["verdict"] == "approve" or len(state["rounds"]) >= state["allowance"]
    return "finish" if over else "write"


def _unjudged(state: RefineState) -> bool:
    return len(state["drafts"]) > len(state["rounds"])


def best(rounds: Sequence[Round]) -> int:
    """The index of the best round: by verdict, then by score, then the later."""
    return max(
        range(len(rounds)), key=lambda n: (_WORST_FIRST.index(rounds[n]["verdict"]), rounds[n]["score"], n)
    )
