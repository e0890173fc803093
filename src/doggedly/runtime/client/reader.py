"""The half of the client that only reads. It needs no settings, so it starts quickly."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from doggedly.base.errors import DoggedlyError
from doggedly.base.home import all_made, database_url, is_open, restrict
from doggedly.base.home import home as default_home
from doggedly.base.secrets import Secrets
from doggedly.base.text import map_text, storable
from doggedly.runtime.run import Event, Moment, Run, Spend, Status, Step
from doggedly.runtime.storage import events, handovers, ledger, open_backend, runs
from doggedly.runtime.storage.backend import Backend, Sql
from doggedly.runtime.storage.runs import StoredRun

_EVENT_PAGE = 500
_POLL_SECONDS = 0.2


class Reader:
    def __init__(self, *, home: str | os.PathLike[str] | None = None, db: str | None = None) -> None:
        self._home = Path(home or default_home()).expanduser().absolute()
        self._db = db
        self._open: Backend | None = None

    async def __aenter__(self) -> Self:
        self._open = await open_backend(self._home, database_url() if self._db is None else self._db)
        if is_open(self._home):
            await self._open.database.read(self._restrict)
        return self

    def _restrict(self, sql: Sql) -> None:
        """Close to other users what doggedly has made in a home folder that is open to them."""
        for path in all_made(self._home):
            restrict(path)
        for path in filter(is_open, self._home.glob("out/*")):
            if storable(path.name) == path.name and runs.exists(sql, path.name):
                output = runs.get(sql, path.name).run.as_accepted().output
                if Path(str(output.get("out"))).is_relative_to(path):
                    restrict(path)

    async def __aexit__(self, *_: object) -> None:
        backend, self._open = self._backend, None
        await backend.close()

    async def get(self, run_id: str) -> Run:
        (run,) = await self._with_live_status([(await self._stored(run_id)).run])
        return run

    async def runs(
        self,
        *,
        status: Status | None = None,
        before: str | None = None,
        limit: int = 50,
        needs_person: bool = False,
    ) -> list[Run]:
        """List runs, newest first. For the next page, pass the last run's id as `before`.

        With `needs_person`, those that wait, were interrupted or have handed a ticket over, by priority and
        then the oldest first.
        """
        if needs_person:
            return await self._queue(status, before, limit)
        stored = ["running", "interrupted"] if status == "interrupted" else [status] if status else []
        found: list[Run] = []
        while len(found) < limit:
            page = await self._page(stored, before, limit)
            found += [run for run in await self._with_live_status(page) if status in (None, run.status)]
            if len(page) < limit:
                break
            before = page[-1].id
        return found[:limit]

    async def events(self, run_id: str, *, after: int = 0, follow: bool = False) -> AsyncIterator[Event]:
        """The log after event `after`. With `follow`, it goes on while the run is queued or running."""
        while True:
            active = (await self.get(run_id)).status in ("queued", "running")
            while page := await self._events(run_id, after):
                for event in page:
                    yield event
                after = page[-1].id
            if not (follow and active):
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def history(self, run_id: str) -> list[Step]:
        from doggedly.runtime import timeline

        return await timeline.steps(self._backend, (await self._stored(run_id)).run.id)

    async def moment(self, run_id: str, *, at: int) -> Moment:
        """The state before a step, and the exact prompts and replies of that step."""
        from doggedly.runtime import timeline

        run = (await self._stored(run_id)).run
        moment = await timeline.moment(self._backend, run.id, at)
        return replace(moment, state=map_text(Secrets([run.input, moment.state]).mask, moment.state))

    async def spend(self, run_id: str) -> list[Spend]:
        """The run's usage, by role and task."""
        await self._stored(run_id)
        return await self._backend.database.read(lambda sql: ledger.spend(sql, run_id))

    @property
    def _backend(self) -> Backend:
        if self._open is None:
            raise DoggedlyError("The client is not open. Use it as `async with doggedly.Client() as client`.")
        return self._open

    async def _stored(self, run_id: str) -> StoredRun:
        return await self._backend.database.read(lambda sql: runs.get(sql, run_id))

    async def _page(self, statuses: Sequence[str], before: str | None, limit: int) -> list[Run]:
        return await self._backend.database.read(
            lambda sql: runs.page(sql, statuses=statuses, before=before, limit=limit)
        )

    async def _queue(self, status: Status | None, before: str | None, limit: int) -> list[Run]:
        ids = await self._backend.database.read(handovers.queue)
        found: list[Run] = []
        # If `before` has left the queue meanwhile, it is better to see a run twice than to miss one.
        for run_id in ids[ids.index(before) + 1 if before in ids else 0 :]:
            if len(found) == limit:
                break
            run = await self.get(run_id)
            if (run.handed_over or run.status in ("waiting", "interrupted")) and status in (None, run.status):
                found.append(run)
        return found

    async def _events(self, run_id: str, after: int) -> list[Event]:
        return await self._backend.database.read(lambda sql: events.after(sql, run_id, after, _EVENT_PAGE))

    async def _with_live_status(self, found: list[Run]) -> list[Run]:
        """Show a running run as interrupted if its lease is free, since a killed process cannot say so."""
        running = [run.id for run in found if run.status == "running"]
        free = set(running) - await self._backend.driven(running) if running else set()
        seen = []
        for run in found:
            # Read again: it may have ended, and freed its lease, since the first reading.
            if run.id in free and (run := (await self._stored(run.id)).run).status == "running":
                run = replace(run, status="interrupted", reason="The process that drove it died.")
            seen.append(run)
        return seen
