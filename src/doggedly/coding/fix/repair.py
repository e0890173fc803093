"""The usual strategy: each attempt builds on the last, and on what the tests said of it."""

from collections.abc import Mapping

from doggedly.coding.fix import attempts
from doggedly.coding.fix.author import Brief, Turn, take_turn
from doggedly.coding.fix.state import Attempt, FixState
from doggedly.ecosystems.common.report import Result
from doggedly.runtime.context import Context


class Repair:
    async def write_tests(self, context: Context, state: FixState, brief: Brief) -> Turn:
        return await take_turn(context, state, brief)

    async def write(self, context: Context, state: FixState, brief: Brief) -> Turn:
        return await take_turn(context, state, brief)

    def seen_red(self, context: Context, red: Mapping[str, Result], seconds: float) -> FixState:
        """What to remember when tests that a person gave have failed on the untouched code."""
        return {}

    async def passed(self, context: Context, state: FixState) -> FixState:
        """What becomes of an attempt that the judge has passed."""
        return {"green": True, "pending": False} if state["job"]["review"] else attempts.accepted(state)

    def repairs(self, state: FixState) -> bool:
        """Whether the same failure twice means that the coder is stuck."""
        return True

    def best(self, state: FixState) -> Attempt | None:
        """Among equals, the last has learnt the most."""
        return max(reversed(state["attempts"]), key=lambda attempt: attempt["score"], default=None)
