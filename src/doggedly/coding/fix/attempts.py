"""Closing an attempt, as accepted or as failed."""

from collections.abc import Mapping

from doggedly.base.text import clip, first_line, one_line
from doggedly.coding.fix.state import Attempt, Errand, FixState
from doggedly.runtime.context import Context
from doggedly.testrun import reports

MAX_ERRANDS = 4

_KEPT_IDS = 50
_EXPLAINED = 4
_LISTED = 30


async def failed(
    state: FixState,
    context: Context,
    headline: str,
    feedback: str,
    *,
    tests: Mapping[str, str] | None = None,
    score: float = -1,
) -> FixState:
    """`headline` goes in the log and the pattern of failures; `feedback` goes to the coder."""
    await context.emit("task", headline)
    attempt = Attempt(
        commit=state["commit"],
        failure=headline,
        fingerprint=reports.fingerprint(tests or {"": headline}),
        failing=list(tests or ())[:_KEPT_IDS],
        score=score,
        by_model=state["by_model"],
    )
    update = FixState(attempts=[*state["attempts"], attempt], pending=False, green=False, feedback=feedback)
    # Where the tests are all the work, only the tester can put it right.
    return update | to_tester(state, "update", feedback) if state["job"].get("only_tests") else update


def to_tester(state: FixState, errand: Errand, message: str) -> FixState:
    """Sends the tester to the code as it now stands. Nothing, if it has been sent often enough."""
    errands = state.get("errands", [])
    if len(errands) >= MAX_ERRANDS:
        return {}
    return FixState(
        objection=message, errand=errand, errands=[*errands, errand], drafts=0, draft=state["tests"]
    )


def accepted(state: FixState) -> FixState:
    attempt = Attempt(
        commit=state["commit"], failure=None, fingerprint="", failing=[], score=1, by_model=state["by_model"]
    )
    return {"attempts": [*state["attempts"], attempt], "pending": False, "green": False}


def describe(failures: Mapping[str, str], output: str) -> str:
    """A short, useful excerpt: a few failures in full, and the names of more."""
    items = list(failures.items())
    lines = [f"{test}: {clip(why, 1200)}" for test, why in items[:_EXPLAINED]]
    lines += [f"{test}: {one_line(first_line(why), 120)}" for test, why in items[_EXPLAINED:_LISTED]]
    if len(items) > _LISTED:
        lines.append(f"… and {len(items) - _LISTED:,} more.")
    if reports.WHOLE_RUN in failures or all(why == reports.GONE for why in failures.values()):
        lines.append(clip(output, 3000))
    return "\n".join(lines)
