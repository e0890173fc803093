"""Every model call: the ledger first, then the budget, then the provider, with the only retries there are."""

import asyncio
import json
from collections import Counter
from collections.abc import Sequence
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

from doggedly.core.errors import Broken, ProviderError, WindowOverflow
from doggedly.core.ports.models import ModelInfo, Reply, Request, RoleProfile, Tokens
from doggedly.core.ports.records import Conversation
from doggedly.core.run import Json
from doggedly.core.settings import Settings
from doggedly.core.text import CHARS_PER_TOKEN, storable_json
from doggedly.engine.budget import BudgetTracker, OverBudget, Reservation
from doggedly.engine.hints import HintedRecords
from doggedly.engine.idempotency import IdempotencyKeys, checkpoint
from doggedly.engine.journal import pause
from doggedly.engine.profiles import profile_of
from doggedly.engine.role_models import RoleModels
from doggedly.storage import events, ledger, records
from doggedly.storage.backend import Database, Sql

# Told to wait longer than this, the run waits for a person instead of holding a process.
_LONGEST_WAIT = 300
_BACK_OFF = wait_exponential(0.5, max=60) + wait_random(0, 0.5)


class RunGateway:
    def __init__(
        self,
        *,
        database: Database,
        run_id: str,
        role_models: RoleModels,
        budget_tracker: BudgetTracker,
        keys: IdempotencyKeys,
        records: HintedRecords,
        settings: Settings,
    ) -> None:
        self._database = database
        self._run_id = run_id
        self._role_models = role_models
        self._budget_tracker = budget_tracker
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
    ) -> Reply:
        conversation = await self._records.with_hint(conversation)
        key = self._keys.next("call", role, conversation.head, tools, schema)
        if entry := await self._database.read(lambda sql: ledger.find(sql, self._run_id, key)):
            return _reply(entry)
        info = await self._model_info(role)
        request = Request(
            role=role,
            task=task,
            messages=conversation.messages,
            prompt=conversation.head,
            tools=tools,
            schema=schema,
            max_output=min(max_output or info.max_output, info.max_output),
            temperature=temperature,
        )
        size = (conversation.chars + len(json.dumps([tools, schema]))) // CHARS_PER_TOKEN
        held = await self._reserve(request, size, may_shorten=True)
        reply = await self._send(key, request, held, info)
        if _cut_by_budget(reply, request, held):
            held = await self._reserve(request, size, may_shorten=False)
            reply = await self._send(key, request, held, info)
        return reply

    async def _reserve(self, request: Request, size: int, *, may_shorten: bool) -> Reservation:
        price = self._role_models.for_role(request.role).cost
        try:
            return await self._budget_tracker.reserve(
                size, request.max_output, price, may_shorten=may_shorten
            )
        except OverBudget as over:
            pause(over.question.approval.question, over.question)

    async def _send(self, key: str, request: Request, held: Reservation, info: ModelInfo) -> Reply:
        """Shielded: when another branch fails, this reply is still paid for, so it must reach the ledger."""
        task = asyncio.create_task(self._send_and_record(key, request, held, info))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        # If its node has gone, as after a takeover, asyncio would print an unread error.
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        task.add_done_callback(lambda _: self._budget_tracker.release(held))
        try:
            return await asyncio.shield(task)
        except ProviderError as error:
            if error.action == "shrink":
                raise WindowOverflow(f"The {request.role}'s prompt does not fit its model: {error}") from None
            if error.action == "wait_for_quota" or (error.retry_after or 0) > _LONGEST_WAIT:
                pause(str(error))
            raise Broken(str(error)) from None

    async def _send_and_record(self, key: str, request: Request, held: Reservation, info: ModelInfo) -> Reply:
        model = self._role_models.for_role(request.role)
        if self._made is None:
            made = await self._database.read(lambda sql: ledger.tally(sql, self._run_id, "role", "task"))
            self._made = made if self._made is None else self._made
        index = self._made[request.role, request.task]
        self._made[request.role, request.task] += 1
        reply: Reply = await self._retrying(request.task)(
            model.send, replace(request, max_output=held.output, index=index)
        )
        cost = model.cost(reply.tokens)
        self._budget_tracker.charge(reply.tokens, cost)
        if _cut_by_budget(reply, request, held):
            key = f"{key}:cut:{held.output}"
        place = checkpoint()
        entry = await self._database.write(
            lambda sql: self._record(sql, key, place, request, reply, info, cost), flush=True
        )
        return _reply(entry)

    def _retrying(self, task: str | None) -> AsyncRetrying:
        async def report(state: RetryCallState) -> None:
            message = f"{_error(state)} Trying again in {state.upcoming_sleep:.1f} s."
            await self._database.write(lambda sql: events.add(sql, self._run_id, "retry", message, task=task))

        return AsyncRetrying(
            retry=retry_if_exception(_is_transient),
            stop=stop_after_attempt(self._settings.retries + 1),
            wait=lambda state: _error(state).retry_after or _BACK_OFF(state),
            before_sleep=report,
            reraise=True,
        )

    def _record(
        self,
        sql: Sql,
        key: str,
        place: str,
        request: Request,
        reply: Reply,
        info: ModelInfo,
        cost: float | None,
    ) -> ledger.Entry:
        # Prompts are cut to fit the model, so a replay must know its limits.
        limits = {"window": info.window, "max_output": info.max_output, "tools": info.tools}
        entry = ledger.Entry(
            key=key,
            checkpoint=place,
            role=request.role,
            task=request.task,
            model=info.name,
            prompt=request.prompt,
            shape=records.put(sql, {"tools": list(request.tools), "schema": request.schema, "model": limits}),
            reply=storable_json(json.loads(json.dumps(message_to_dict(reply.message), default=str))),
            finish=reply.finish,
            input_tokens=reply.tokens.input,
            output_tokens=reply.tokens.output,
            cached_tokens=reply.tokens.cache_read,
            cost=cost,
        )
        ledger.add(sql, self._run_id, entry)
        tokens = f"{entry.input_tokens:,} tokens in, {entry.output_tokens:,} out"
        ending = "" if reply.finish == "stop" else f" ({reply.finish})"
        data = {"role": entry.role, "model": info.name, "checkpoint": place}
        events.add(sql, self._run_id, "call", f"{entry.role}: {tokens}{ending}", task=entry.task, data=data)
        return entry

    async def finish_calls(self, *, abandon: bool) -> None:
        for task in self._in_flight if abandon else ():
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)


def _is_transient(error: BaseException) -> bool:
    return (
        isinstance(error, ProviderError)
        and error.action == "retry"
        and (error.retry_after or 0) <= _LONGEST_WAIT
    )


def _error(state: RetryCallState) -> ProviderError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ProviderError)
    return error


def _cut_by_budget(reply: Reply, request: Request, held: Reservation) -> bool:
    return reply.finish == "length" and held.output < request.max_output


def _reply(entry: ledger.Entry) -> Reply:
    """Fresh replies pass through here too, so that a replay sees exactly what the first pass saw."""
    (message,) = messages_from_dict([entry.reply])
    assert isinstance(message, AIMessage)
    tokens = Tokens(input=entry.input_tokens, output=entry.output_tokens, cache_read=entry.cached_tokens)
    return Reply(message=message, finish=entry.finish, tokens=tokens)
