"""Where the loop goes next."""

from collections.abc import Sequence

from langgraph.graph import END

from doggedly.loops.act.state import ActState

_LONGEST_CYCLE = 4
REMEMBERED = 3 * _LONGEST_CYCLE


def next_step(state: ActState) -> str:
    if state["outcome"]:
        return END
    if state["pending"]:
        return "use_tools"
    if state["crowded"]:
        return "condense"
    if stuck(state["recent"]) or state["steps"] >= state["max_steps"]:
        return "sum_up"
    return "think"


def repeating(recent: Sequence[str]) -> bool:
    """The last step, or a short cycle of steps, has just happened twice."""
    return any(_ends_with(recent, length, 2) for length in range(1, _LONGEST_CYCLE + 1))


def stuck(recent: Sequence[str]) -> bool:
    """It went on after being told: one step four times, or a cycle three times."""
    cycles = range(2, _LONGEST_CYCLE + 1)
    return _ends_with(recent, 1, 4) or any(_ends_with(recent, length, 3) for length in cycles)


def _ends_with(recent: Sequence[str], length: int, times: int) -> bool:
    return len(recent) >= length * times and list(recent[-length * times :]) == [*recent[-length:]] * times
