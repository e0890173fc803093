"""Makes every model call: it checks the ledger, reserves budget, and calls the provider with retries."""

import asyncio
import json
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, message_to_dict, messages_from_dict
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from doggedly.base.errors import Broken, ProviderError, WindowOverflow
from doggedly.base.settings import Settings, role_of
from doggedly.base.text import CHARS_PER_TOKEN, Json, digest, storable_json
from doggedly.models.model import NOTICE, Model, ModelInfo, Reply, Request, RoleProfile, Tokens
from doggedly.models.normalize import normalized
from doggedly.runtime.budget import BudgetTracker, OverBudget, Reservation
from doggedly.runtime.idempotency import IdempotencyKeys, checkpoint
from doggedly.runtime.journal import pause
from doggedly.runtime.masking import HintedRecords
from doggedly.runtime.native.hooks import counted
from doggedly.runtime.role_models import RoleModels, profile_of
from doggedly.runtime.storage import events, ledger, records
from doggedly.runtime.storage.backend import Database, Sql
from doggedly.runtime.storage.records import Conversation

LONGEST_WAIT = 300
"""Told to wait longer than this, the run waits for a person instead of holding a process."""
_BACK_OFF = wait_exponential(0.5, max=60) + wait_random(0, 0.5)
# An overload or a rate limit lasts minutes. Five retries wait 2, 7, 25, 86 and 120 seconds.
_BACK_OFF_WHEN_BUSY = wait_exponential(2, exp_base=3.5, max=120) + wait_random(0, 1)

# With less room than this for a reply, a call is not worth making. Thinking comes out of the same room.
_LEAST_OUTPUT = 256
_LEAST_OUTPUT_WHEN_THINKING = 16_000


class Accounts:
    """Writes each model call to the ledger, the budget and the log.

    A call is noted before it is sent, at the most that it could cost. If no reply ever replaces the note, as
    after a kill, the budget goes on counting it. Any thread's event loop may use this.
    """

    def __init__(self, database: Database, run_id: str, budget_tracker: BudgetTracker) -> None:
        self._database = database
        self._run_id = run_id
        self._budget_tracker = budget_tracker

    async def charge_unfinished(self) -> None:
        """Charge the calls that earlier drives sent and never saw end. Call it once, before any new call."""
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
        shape |= {"seat": request.model_role} if request.model_role else {}
        pending = ledger.Entry(
            key=uuid.uuid4().hex,
            checkpoint=checkpoint,
            role=request.role,
            task=request.task,
            model=info.name,
            prompt=request.prompt,
            shape=digest(shape),
            reply=_message_json(AIMessage("")),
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
            reply=_message_json(reply.message),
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
        """Count a call with no reply at its highest cost, as the provider may bill it an unknown amount."""
        entry = replace(pending, finish="abandoned")
        await self._close(pending, entry, f"abandoned, and counted at its limit of {_amounts(entry)}")

    async def discard(self, pending: ledger.Entry) -> None:
        """Remove a call that the provider refused or never received."""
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


def _message_json(message: AIMessage) -> Json:
    def encode(value: object) -> object:
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)

    stored: Json = storable_json(json.loads(json.dumps(message_to_dict(message), default=encode)))
    return stored


def _tokens(entry: ledger.Entry) -> Tokens:
    return Tokens(input=entry.input_tokens, output=entry.output_tokens, cache_read=entry.cached_tokens)


def _reply(entry: ledger.Entry) -> Reply:
    """Rebuild a reply from the ledger. Fresh ones are rebuilt too, so a replay sees exactly the same."""
    (message,) = messages_from_dict([entry.reply])
    assert isinstance(message, AIMessage) and entry.finish != "pending" and entry.finish != "abandoned"
    return Reply(message=message, finish=entry.finish, tokens=_tokens(entry))


def retrying(
    retries: int, seconds_left: Callable[[], float], report: Callable[[str], Awaitable[None]]
) -> AsyncRetrying:
    """Build the policy that says when a failed request to a model is sent again, and after how long."""

    def wait(state: RetryCallState) -> float:
        error = _error(state)
        back_off = _BACK_OFF_WHEN_BUSY if error.busy else _BACK_OFF
        return min(back_off(state) if error.retry_after is None else error.retry_after, seconds_left())

    async def before_sleep(state: RetryCallState) -> None:
        await report(f"{_error(state)} Trying again in {state.upcoming_sleep:.1f} s.")

    return AsyncRetrying(
        retry=retry_if_exception(_is_transient),
        stop=stop_after_attempt(retries + 1),
        wait=wait,
        before_sleep=before_sleep,
        reraise=True,
    )


def _is_transient(error: BaseException) -> bool:
    return (
        isinstance(error, ProviderError)
        and error.action == "retry"
        and (error.retry_after or 0) <= LONGEST_WAIT
    )


def _error(state: RetryCallState) -> ProviderError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ProviderError)
    return error


class Gateway:
    def __init__(
        self,
        *,
        database: Database,
        run_id: str,
        role_models: RoleModels,
        budget_tracker: BudgetTracker,
        accounts: Accounts,
        keys: IdempotencyKeys,
        records: HintedRecords,
        settings: Settings,
    ) -> None:
        self._database = database
        self._run_id = run_id
        self._role_models = role_models
        self._budget_tracker = budget_tracker
        self._accounts = accounts
        self._keys = keys
        self._records = records
        self._settings = settings
        self._made: Counter[tuple[Any, ...]] | None = None
        self._in_flight: set[asyncio.Task[Reply]] = set()

    async def info(self, role: str) -> RoleProfile:
        return profile_of(role, await self._model_info(role), self._settings)

    async def _model_info(self, role: str) -> ModelInfo:
        try:
            return await self._retrying(None)(self._role_models.for_role(role).info)
        except ProviderError as error:
            raise Broken(str(error)) from None

    async def call(
        self,
        role: str,
        conversation: Conversation,
        *,
        task: str | None,
        tools: Sequence[Json],
        schema: Json | None,
        max_output: int | None,
        temperature: float | None,
        stop: Sequence[str] = (),
    ) -> Reply:
        conversation = await self._records.with_hint(conversation)
        key = self._keys.next("call", role, conversation.head, tools, schema)
        if stored := await self._accounts.find(key):
            return stored
        info = await self._model_info(role)
        self._role_models.check_price(self._settings.model_for(role) or "")
        request = Request(
            role=role_of(role),
            model_role="" if role == role_of(role) else role,
            task=task,
            messages=conversation.messages,
            prompt=conversation.head,
            tools=tools,
            schema=schema,
            max_output=min(max_output or info.max_output, info.max_output),
            temperature=temperature,
            stop=stop,
            effort=self._settings.effort_for(role),
            index=await self.next_index(role_of(role), task),
        )
        size = (conversation.chars + len(json.dumps([tools, schema]))) // CHARS_PER_TOKEN
        try:
            reply: Reply = await self._retrying(task)(self._attempt, key, request, info, size)
        except OverBudget as over:
            pause(over.question.approval.question, over.question)
        except ProviderError as error:
            if error.action == "shrink":
                raise WindowOverflow(f"The {role}'s prompt does not fit its model: {error}") from None
            if error.action == "wait_for_quota" or (error.retry_after or 0) > LONGEST_WAIT:
                pause(str(error))
            raise Broken(str(error)) from None
        return reply

    async def next_index(self, role: str, task: str | None) -> int:
        if self._made is None:
            made = await self._database.read(lambda sql: ledger.tally(sql, self._run_id, "role", "task"))
            self._made = made if self._made is None else self._made
        self._made[role, task] += 1
        return self._made[role, task] - 1

    async def _attempt(self, key: str, request: Request, info: ModelInfo, size: int) -> Reply:
        """Reserve budget and send the request. Each try reserves anew, as the last may have been billed."""
        model = self._role_models.for_role(request.model_role or request.role)
        thinks = info.thinks and request.effort != "none"
        least = _LEAST_OUTPUT_WHEN_THINKING if thinks else _LEAST_OUTPUT
        held = await self._budget_tracker.reserve(size, request.max_output, model.cost, least_output=least)
        reply = await self._send(model, key, request, held, info)
        if _cut_by_budget(reply, request, held):
            held = await self._budget_tracker.reserve(size, request.max_output, model.cost)
            reply = await self._send(model, key, request, held, info)
        return reply

    async def _send(
        self, model: Model, key: str, request: Request, held: Reservation, info: ModelInfo
    ) -> Reply:
        """Send a request, shielded so that its paid reply reaches the ledger even if another branch fails."""
        sending = self._send_and_record(model, key, request, held, info, checkpoint())
        with counted():
            task = asyncio.create_task(sending)
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        # If its node has gone, as after a takeover, asyncio would print an unread error.
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        task.add_done_callback(lambda _: self._budget_tracker.release(held))
        return await asyncio.shield(task)

    async def _send_and_record(
        self, model: Model, key: str, request: Request, held: Reservation, info: ModelInfo, place: str
    ) -> Reply:
        pending = await self._accounts.begin(request, info, held, place)
        try:
            async with self._budget_tracker.deadline():
                reply = normalized(await model.send(replace(request, max_output=held.output)), request)
        except Exception as error:
            billed = isinstance(error, OverBudget) or (isinstance(error, ProviderError) and error.billed)
            await (self._accounts.abandon if billed else self._accounts.discard)(pending)
            raise
        if _cut_by_budget(reply, request, held):
            key = f"{key}:cut:{pending.key}"
        return await self._accounts.finish(pending, key, reply, model.cost(reply.tokens))

    def _retrying(self, task: str | None) -> AsyncRetrying:
        async def report(message: str) -> None:
            await self._database.write(lambda sql: events.add(sql, self._run_id, "retry", message, task=task))

        return retrying(self._settings.retries, self._budget_tracker.seconds_left, report)

    async def finish_calls(self, *, abandon: bool) -> None:
        for task in self._in_flight if abandon else ():
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)


def _cut_by_budget(reply: Reply, request: Request, held: Reservation) -> bool:
    return reply.finish == "length" and held.output < request.max_output
