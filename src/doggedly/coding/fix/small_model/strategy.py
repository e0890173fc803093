"""A weak model repairs its own code badly. So it is asked afresh each time, for as little as will do."""

import math
from collections.abc import Mapping
from dataclasses import replace

from doggedly.coding.fix import attempts
from doggedly.coding.fix.author import Brief, Turn
from doggedly.coding.fix.repair import Repair
from doggedly.coding.fix.small_model import agreement, mending, sampling
from doggedly.coding.fix.state import Attempt, FixState, draw
from doggedly.ecosystems.common.report import Result
from doggedly.runtime.context import Context


class Sampling(Repair):
    async def write_tests(self, context: Context, state: FixState, brief: Brief) -> Turn:
        if not (await context.services.gateway.info("tester")).weak:
            return await super().write_tests(context, state, brief)
        if state["job"]["repo"] is None and not state["attempts"]:
            return await sampling.write_examples(context, state)
        return await super().write_tests(context, state, replace(brief, short=True))

    async def write(self, context: Context, state: FixState, brief: Brief) -> Turn:
        brief = replace(brief, short=True)
        if self.repairs(state):
            return await super().write(context, state, brief)
        if state["job"]["repo"] is None:
            return await sampling.write_file(context, state)
        if turn := await mending.mend_function(context, state):
            return turn
        afresh = replace(
            brief,
            commit=state["tests"],
            values=brief.values | {"feedback": state["symptom"], "history": []},
            clues=state["symptom"],
            temperature=sampling.temperature(draw(state)),
        )
        return await super().write(context, state, afresh)

    def seen_red(self, context: Context, red: Mapping[str, Result], seconds: float) -> FixState:
        # A sample may loop for ever. It gets twice the tests' time, in whole minutes.
        patience = min(math.ceil(seconds / 30) * 60, context.settings.command_timeout)
        return {"patience": patience, "symptom": next(iter(red.values())).get("message", "It fails.")}

    async def passed(self, context: Context, state: FixState) -> FixState:
        if state["job"]["agree"] > 1 and state["by_model"]:
            return await agreement.compare(state, context)
        # A weak reviewer rejects right fixes, so against a person's tests it is heard only on a suspicion.
        if state["symptom"] and not state["flags"] and (await context.services.gateway.info("reviewer")).weak:
            return attempts.accepted(state)
        return await super().passed(context, state)

    def repairs(self, state: FixState) -> bool:
        """It samples one new file, or the fix of a bug that tests show and nobody else has begun to mend."""
        if state["job"]["repo"] is None:
            return False
        fresh = all(attempt["by_model"] and attempt["score"] < 1 for attempt in state["attempts"])
        return not (state["symptom"] and fresh and not state["mend"])

    def best(self, state: FixState) -> Attempt | None:
        """Among equals, the one that most others agree with, and then the first, which is the likeliest."""
        if self.repairs(state):
            return super().best(state)
        votes = agreement.votes(state["attempts"])
        return max(
            state["attempts"],
            key=lambda each: (each["score"], votes[each.get("behaviour", "")]),
            default=None,
        )
