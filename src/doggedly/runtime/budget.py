"""Budgets: the most that a call could cost is set aside before it is made.

A call is noted before it is sent, at the most that it could cost. If no reply ever replaces the note, as
after a kill, the budget goes on counting it. Any thread's event loop may use this.
"""

import asyncio
import json
import threading
import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage, message_to_dict, messages_from_dict

from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Settings
from doggedly.base.text import Json, digest, storable_json
from doggedly.models.model import NOTICE, ModelInfo, Reply, Request, Tokens
from doggedly.runtime.run import Approval, Run
from doggedly.runtime.storage import events, ledger, records
from doggedly.runtime.storage.approvals import Question
from doggedly.runtime.storage.backend import Database, Sql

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
    """Carries the question that raises the limit. Parallel tasks ask the same one."""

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
    """One process drives a run, so reservations can live in memory. What is spent is in the ledger."""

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
        """Waits for calls in flight to return what they did not use; then tries down to `least_output`."""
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


# Writes each model call to the ledger, the budget and the log.


class Accounts:
    def __init__(self, database: Database, run_id: str, budget_tracker: BudgetTracker) -> None:
        self._database = database
        self._run_id = run_id
        self._budget_tracker = budget_tracker

    async def charge_unfinished(self) -> None:
        """Once, before any call: what earlier drives sent and never saw the end of."""
        for entry in await self._database.read(lambda sql: ledger.pending(sql, self._run_id)):
            self._budget_tracker.charge(_tokens(entry), entry.cost)

    async def find(self, key: str) -> Reply | None:
        entry = await self._database.read(lambda sql: ledger.find(sql, self._run_id, key))
        return _reply(entry) if entry else None

    async def begin(
        self, request: Request, info: ModelInfo, held: Reservation, checkpoint: str
    ) -> ledger.Entry:
        # Prompts are cut to fit the model, so a replay must know its limits.
        limits = {"window": info.window, "max_output": info.max_output, "tools": info.tools}
        limits |= {"parameters": info.parameters} if info.parameters else {}
        shape: Json = {"tools": list(request.tools), "schema": request.schema, "model": limits}
        shape |= {"seat": request.seat} if request.seat else {}
        pending = ledger.Entry(
            key=uuid.uuid4().hex,
            checkpoint=checkpoint,
            role=request.role,
            task=request.task,
            model=info.name,
            prompt=request.prompt,
            shape=digest(shape),
            reply=_stored(AIMessage("")),
            finish="pending",
            input_tokens=held.input,
            output_tokens=held.output,
            cached_tokens=0,
            cost=held.cost,
        )

        def note(sql: Sql) -> None:
            records.put(sql, shape)
            # Nobody bills for a recording, and a replay's budget is exactly the recorded calls.
            if not info.name.startswith("replay:"):
                ledger.add(sql, self._run_id, pending)

        await self._database.write(note)
        return pending

    async def finish(self, pending: ledger.Entry, key: str, reply: Reply, cost: float | None) -> Reply:
        entry = replace(
            pending,
            key=key,
            reply=_stored(reply.message),
            finish=reply.finish,
            input_tokens=reply.tokens.input,
            output_tokens=reply.tokens.output,
            cached_tokens=reply.tokens.cache_read,
            cost=cost,
        )
        ending = "" if reply.finish == "stop" else f" ({reply.finish})"
        await self._close(pending, entry, f"{_amounts(entry)}{ending}")
        if notice := reply.message.response_metadata.get(NOTICE):
            await self.notice(str(notice))
        return _reply(entry)

    async def abandon(self, pending: ledger.Entry) -> None:
        """The provider may bill it, and does not say for how much."""
        entry = replace(pending, finish="abandoned")
        await self._close(pending, entry, f"abandoned, and counted at its limit of {_amounts(entry)}")

    async def discard(self, pending: ledger.Entry) -> None:
        """It was refused, or never arrived."""
        await self._database.write(lambda sql: ledger.remove(sql, self._run_id, pending.key))

    async def notice(self, message: str) -> None:
        await self._database.write(lambda sql: events.notice(sql, self._run_id, message))

    async def _close(self, pending: ledger.Entry, entry: ledger.Entry, message: str) -> None:
        def record(sql: Sql) -> None:
            ledger.remove(sql, self._run_id, pending.key)
            ledger.add(sql, self._run_id, entry)
            data = {"role": entry.role, "model": entry.model, "checkpoint": entry.checkpoint}
            events.add(sql, self._run_id, "call", f"{entry.role}: {message}", task=entry.task, data=data)

        self._budget_tracker.charge(_tokens(entry), entry.cost)
        await self._database.write(record, flush=True)


def _amounts(entry: ledger.Entry) -> str:
    return f"{entry.input_tokens:,} tokens in, {entry.output_tokens:,} out"


def _stored(message: AIMessage) -> Json:
    def encode(value: object) -> object:
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)

    stored: Json = storable_json(json.loads(json.dumps(message_to_dict(message), default=encode)))
    return stored


def _tokens(entry: ledger.Entry) -> Tokens:
    return Tokens(input=entry.input_tokens, output=entry.output_tokens, cache_read=entry.cached_tokens)


def _reply(entry: ledger.Entry) -> Reply:
    """Fresh replies pass through here too, so that a replay sees exactly what the first pass saw."""
    (message,) = messages_from_dict([entry.reply])
    assert isinstance(message, AIMessage) and entry.finish != "pending" and entry.finish != "abandoned"
    return Reply(message=message, finish=entry.finish, tokens=_tokens(entry))
