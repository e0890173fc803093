"""Budgets: the most that a call could cost is set aside before it is made."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from doggedly.core.ports.models import Tokens
from doggedly.core.run import Approval, Json, Run
from doggedly.core.settings import Settings
from doggedly.core.text import digest
from doggedly.storage.approvals import Question

# With less room than this for a reply, a call is not worth making.
_LEAST_OUTPUT = 256
_UNITS = {"max_calls": "calls", "max_tokens": "tokens", "max_cost": "dollars", "max_time": "seconds"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Reservation:
    input: int
    output: int
    cost: float


def _question_id(setting: str, limit: float) -> str:
    return digest([setting, float(limit)])[:10]


def is_current_limit(approval: Approval, settings: Json) -> bool:
    """Whether the limit that a budget question is about is the run's limit now."""
    (setting,) = approval.value
    return approval.id == _question_id(setting, settings[setting])


class OverBudget(Exception):
    """Carries the question that raises the limit. Parallel tasks ask the same one."""

    def __init__(self, setting: str, limit: float, needed: float) -> None:
        larger = max(2 * limit, 2 * needed if needed > 2 * limit else 0, 0.01 if setting == "max_cost" else 1)
        larger = round(larger, 4) if setting in ("max_cost", "max_time") else int(larger)
        flag = "--" + setting.replace("_", "-")
        spent = f"The budget of {limit:,.10g} {_UNITS[setting]} is spent."
        self.question = Question(
            approval=Approval(
                id=_question_id(setting, limit),
                kind="budget",
                question=f"{spent} Raise it to {larger:,.10g}?",
                detail=f"To choose another limit, resume the run with {flag}.",
                value={setting: larger},
                schema={"properties": {setting: {"type": "number", "exclusiveMinimum": limit}}},
            )
        )


class BudgetTracker:
    """One process drives a run, so reservations can live in memory. What is spent is in the ledger."""

    def __init__(self, settings: Settings, run: Run) -> None:
        self._settings = settings
        self._calls = run.usage.calls
        self._tokens = run.usage.input_tokens + run.usage.output_tokens
        self._cost = run.usage.cost_usd or 0.0
        self._started = time.monotonic() - run.seconds
        self._held: set[Reservation] = set()
        self._released = asyncio.Event()

    @property
    def seconds(self) -> float:
        """Time spent working, over all drives. Waiting for a person is free."""
        return time.monotonic() - self._started

    def out_of_time(self) -> OverBudget | None:
        limit = self._settings.max_time
        return OverBudget("max_time", limit, self.seconds) if self.seconds >= limit else None

    async def reserve(
        self, prompt: int, output: int, price: Callable[[Tokens], float | None], *, may_shorten: bool
    ) -> Reservation:
        """Waits for calls in flight to return what they did not use; then tries a shorter reply."""
        while True:
            cost = 0.0
            if self._settings.max_cost is not None:
                cost = price(Tokens(input=prompt, cache_write=prompt, output=output)) or 0.0
            wanted = Reservation(input=prompt, output=output, cost=cost)
            over = self.out_of_time() or self._over(wanted)
            if over is None:
                self._held.add(wanted)
                return wanted
            if self._held:
                self._released.clear()
                await self._released.wait()
            elif may_shorten and output > _LEAST_OUTPUT:
                output = max(output * 3 // 4, _LEAST_OUTPUT)
            else:
                raise over

    def _over(self, wanted: Reservation) -> OverBudget | None:
        held = [*self._held, wanted]
        needs = {
            "max_calls": self._calls + len(held),
            "max_tokens": self._tokens + sum(each.input + each.output for each in held),
            "max_cost": self._cost + sum(each.cost for each in held),
        }
        for setting, needed in needs.items():
            limit = getattr(self._settings, setting)
            if limit is not None and needed > limit:
                return OverBudget(setting, limit, needed)
        return None

    def charge(self, tokens: Tokens, cost: float | None) -> None:
        self._calls += 1
        self._tokens += tokens.input + tokens.output
        self._cost += cost or 0.0

    def release(self, reservation: Reservation) -> None:
        self._held.discard(reservation)
        self._released.set()
