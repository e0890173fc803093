"""What our own front ends need beyond the public Client. None of it is a promise to users."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from doggedly.base.text import Json
from doggedly.runtime.client import client
from doggedly.runtime.client.client import Client
from doggedly.runtime.registry import Registry
from doggedly.runtime.run import Answer, Call, Run, Usage
from doggedly.runtime.storage import approvals, checkpoints, events, ledger, records, runs
from doggedly.runtime.storage.backend import Backend, Sql


class InternalClient(Client):
    @property
    def home(self) -> Path:
        return self._home

    @property
    def backend(self) -> Backend:
        return self._backend

    @property
    def registry(self) -> Registry:
        return self._registry

    async def settings_of(self, run_id: str) -> Json:
        return (await self._stored(run_id)).settings

    async def require_own(self, run_id: str) -> None:
        """Refuse a run that was imported."""
        await self._own(run_id)

    async def is_imported(self, run_id: str) -> bool:
        return bool((await self._stored(run_id)).imported)

    async def imported(self, run_id: str, part: Literal["file", "patches"]) -> Json | None:
        """Return the `file` or the `patches` that an imported run came with, or None for any other run."""
        keys = (await self._stored(run_id)).imported
        return await self._backend.database.read(lambda sql: records.get(sql, keys[part])) if keys else None

    async def amend(self, run_id: str, inputs: Json) -> Run:
        """Change how a run tests its repository, while it is still in its first step. `work` carries on."""
        from doggedly.runtime.intake import amend

        agent = self._agent_of(await self._own(run_id))
        async with self._backend.lease(run_id, take_over=False) as lease:
            await amend(lease, agent, run_id, inputs)
        return await self.get(run_id)

    async def settle(self, run_id: str) -> Run:
        """Do what `work` would have done after the run stopped, had it not been cancelled itself."""
        return await self._settled(run_id)

    async def keep_up(self) -> None:
        """Send what any run owes, and remove the work trees of ended ones, until cancelled."""
        await client.keep_up(self._backend, self._home)

    async def counts(self) -> dict[str, int]:
        """Count the runs by their stored status."""
        return await self._backend.database.read(runs.counts)

    async def totals(self) -> Usage:
        return await self._backend.database.read(runs.totals)

    async def event_counts(self, run_ids: Sequence[str]) -> dict[str, int]:
        return await self._backend.database.read(lambda sql: runs.event_counts(sql, run_ids))

    async def answer_to(self, run_id: str, approval_id: str) -> Answer | None:
        found = await self._backend.database.read(lambda sql: approvals.answered(sql, run_id))
        return next((question.answer for question in found if question.approval.id == approval_id), None)

    async def position(self, run_id: str) -> tuple[list[str], list[str]]:
        """The `path` and `nodes` of the run's last step, without reading its history."""
        await self._stored(run_id)
        saver = await self._backend.saver()
        last = [point async for point in saver.alist({"configurable": {"thread_id": run_id}}, limit=1)]
        return (checkpoints.path(last[0]), checkpoints.next_nodes(last[0])) if last else ([], [])

    async def calls_at(self, run_id: str, checkpoint: str) -> list[Call]:
        """List the model calls made at a checkpoint, whose id `call` events carry."""
        from doggedly.runtime.timeline import call_of

        await self._stored(run_id)
        return await self._backend.database.read(
            lambda sql: [call_of(sql, entry) for entry in ledger.entries(sql, run_id, checkpoint)]
        )

    async def test_report(self, run_id: str, event_id: int) -> Json | None:
        """The Report behind a `tests` event."""

        def find(sql: Sql) -> Json | None:
            found = [event for event in events.after(sql, run_id, event_id - 1, 1) if event.kind == "tests"]
            key = found[0].data.get("log") if found else None
            return records.get(sql, key) if isinstance(key, str) and records.has(sql, key) else None

        await self._stored(run_id)
        return await self._backend.database.read(find)

    async def take_over(self, run_id: str, *, drain: asyncio.Event | None = None) -> Run:
        """Drive a run as `work` does, evicting a driver that is known to be dead or frozen.

        Once `drain` is set, the run finishes its step and comes back as `queued`.
        """
        return await self._drive(run_id, self._given, take_over=True, drain=drain)
