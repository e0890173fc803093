"""Budgets: the most that a call could cost is set aside before it is made."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Settings
from doggedly.base.text import Json, digest
from doggedly.models.model import Tokens
from doggedly.runtime.run import Approval, Run
from doggedly.runtime.storage.approvals import Question

_POLL_SECONDS = 0.02
_UNITS = {"max_calls": "calls", "max_tokens": "tokens", "max_cost": "dollars", "max_time": "seconds"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Reservation:
    input: int
    output: int
    cost: float | None


def _question_id(setting: str, limit: float) -> str:
    return digest([setting, float(limit)])[:10]


def is_current_limit(approval: Approval, settings: Json) -> bool:
    """Whether the limit that a budget question is about is the run's limit now."""
    (setting,) = approval.value
    return approval.id == _question_id(setting, settings[setting])


class OverBudget(Exception):
    """The budget is spent. It carries the question that raises the limit, which parallel tasks share."""

    def __init__(self, setting: str, limit: float, needed: float) -> None:
        larger = max(2 * limit, 2 * needed if needed > 2 * limit else 0, 0.01 if setting == "max_cost" else 1)
        larger = round(larger, 4) if setting in ("max_cost", "max_time") else int(larger)
        flag = "--" + setting.replace("_", "-")
        spent = f"The budget of {limit:,.10g} {_UNITS[setting]} is spent."
        why = ""
        if setting in ("max_tokens", "max_cost"):
            spent = f"The budget of {limit:,.10g} {_UNITS[setting]} does not cover the next call."
            why = f"With its longest reply, the run would reach {round(needed, 4):,.10g} {_UNITS[setting]}. "
        self.question = Question(
            approval=Approval(
                id=_question_id(setting, limit),
                kind="budget",
                question=f"{spent} Raise it to {larger:,.10g}?",
                detail=f"{why}To choose another limit, resume the run with {flag}.",
                value={setting: larger},
                schema={"properties": {setting: {"type": "number", "exclusiveMinimum": limit}}},
            )
        )


class BudgetTracker:
    """Tracks a run's spending. Reservations are only in memory, since one process drives a run."""

    def __init__(self, settings: Settings, run: Run) -> None:
        self._settings = settings
        self._calls = run.usage.calls
        self._tokens = run.usage.input_tokens + run.usage.output_tokens
        self._cost = run.usage.cost_usd or 0.0
        self._started = time.monotonic() - run.seconds
        self._held: set[Reservation] = set()
        self._lock = threading.Lock()  # a user's node may call its model from a thread

    @property
    def seconds(self) -> float:
        """Time spent working, over all drives. Waiting for a person is free."""
        return time.monotonic() - self._started

    @property
    def in_flight(self) -> bool:
        return bool(self._held)

    def out_of_time(self) -> OverBudget | None:
        limit = self._settings.max_time
        return OverBudget("max_time", limit, self.seconds) if self.seconds >= limit else None

    def seconds_left(self) -> float:
        return max(self._settings.max_time - self.seconds, 0)

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        """Ends what runs inside it, with OverBudget, when the run's time is up."""
        timeout = asyncio.timeout(self.seconds_left())
        try:
            async with timeout:
                yield
        except TimeoutError:
            if not timeout.expired():
                raise
            raise OverBudget("max_time", self._settings.max_time, self.seconds) from None

    async def reserve(
        self,
        prompt: int,
        output: int,
        price: Callable[[Tokens], float | None],
        *,
        least_output: int | None = None,
        wait: bool = True,
    ) -> Reservation:
        """Reserve budget for a call, or raise OverBudget.

        If there is no room, wait for calls in flight to return what they did not use, and then try shorter
        outputs down to `least_output`.
        """
        while True:
            cost = price(Tokens(input=prompt, cache_write=prompt, output=output))
            wanted = Reservation(input=prompt, output=output, cost=cost)
            with self._lock:
                over = self.out_of_time() or self._over(wanted)
                if over is None:
                    self._held.add(wanted)
                    return wanted
                in_flight = bool(self._held)
            if in_flight and wait:
                await asyncio.sleep(_POLL_SECONDS)  # not an event, which would belong to one thread's loop
            elif least_output and output > least_output:
                output = max(output * 3 // 4, least_output)
            else:
                raise over

    def _over(self, wanted: Reservation) -> OverBudget | None:
        held = [*self._held, wanted]
        needs = {
            "max_calls": self._calls + len(held),
            "max_tokens": self._tokens + sum(each.input + each.output for each in held),
            "max_cost": self._cost + sum(each.cost or 0.0 for each in held),
        }
        for setting, needed in needs.items():
            limit = getattr(self._settings, setting)
            if limit is not None and needed > limit:
                return OverBudget(setting, limit, needed)
        return None

    def charge(self, tokens: Tokens, cost: float | None) -> None:
        with self._lock:
            self._calls += 1
            self._tokens += tokens.input + tokens.output
            self._cost += cost or 0.0

    def release(self, reservation: Reservation) -> None:
        with self._lock:
            self._held.discard(reservation)


def unpriced(model: str) -> DoggedlyError:
    return DoggedlyError(
        f"The price of {model} is unknown, so a dollar cap cannot hold. Give it, in dollars for a million "
        f"input and output tokens, as --price {model}=2,10 (the `prices` setting), or use --max-tokens."
    )
