"""Closing an attempt, as accepted or as failed."""

from collections.abc import Mapping

from doggedly.core.context import Context
from doggedly.loops.fix import trial
from doggedly.loops.fix.state import Attempt, FixState
from doggedly.proof import reports

_KEPT_IDS = 50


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
    repository = await context.services.repository(state["job"]["repo"])
    headline = await trial.without_secrets(repository, state["job"]["base"], headline)
    await context.emit("task", headline)
    attempt = Attempt(
        commit=state["commit"],
        failure=headline,
        fingerprint=reports.fingerprint(tests or {"": headline}),
        failing=list(tests or ())[:_KEPT_IDS],
        score=score,
        by_model=state["by_model"],
    )
    feedback = await trial.without_secrets(repository, state["job"]["base"], feedback)
    return {"attempts": [*state["attempts"], attempt], "pending": False, "feedback": feedback}


def accepted(state: FixState) -> FixState:
    attempt = Attempt(
        commit=state["commit"], failure=None, fingerprint="", failing=[], score=1, by_model=state["by_model"]
    )
    return {"attempts": [*state["attempts"], attempt], "pending": False}
