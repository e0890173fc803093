"""Writes each model call to the ledger, the budget and the log.

A call is noted before it is sent, at the most that it could cost. If no reply ever replaces the note, as
after a kill, the budget goes on counting it. Any thread's event loop may use this.
"""

import json
import uuid
from dataclasses import replace

from langchain_core.messages import AIMessage, message_to_dict, messages_from_dict

from doggedly.base.text import Json, digest, storable_json
from doggedly.models.model import NOTICE, ModelInfo, Reply, Request, Tokens
from doggedly.runtime.budget import BudgetTracker, Reservation
from doggedly.runtime.storage import events, ledger, records
from doggedly.runtime.storage.backend import Database, Sql


class Accounts:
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
