"""The runs that one worker drives, and how it lets go of them."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from doggedly.client.internal import InternalClient
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Run
from doggedly.storage import runs
from doggedly.storage.backend import Sql

T = TypeVar("T")

log = logging.getLogger("doggedly.worker")


@dataclass(frozen=True)
class _Drive:
    drain: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Shift:
    """Lives on the client's event loop. Temporal's thread reaches it through `call`."""

    def __init__(self, client: InternalClient, grace: float) -> None:
        self._client = client
        self._grace = grace
        self._loop = asyncio.get_running_loop()
        self._drives: dict[str, _Drive] = {}
        self._ending = False

    def call(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def drive(self, run_id: str) -> Run | None:
        """None if we let go of it before it had ended."""
        # Temporal can give us again a run that we still have. Its call in flight is worth waiting for.
        while earlier := self._drives.get(run_id):
            earlier.drain.set()
            await earlier.over.wait()
        if self._ending:
            return None
        drive = self._drives[run_id] = _Drive()
        try:
            log.info("%s: taken", run_id)
            run = await self._drive(run_id, drive.drain)
        except DoggedlyError as error:
            log.warning("%s: %s", run_id, error)
            await self._explain(run_id, str(error))
            raise
        finally:
            del self._drives[run_id]
            drive.over.set()
        if run is None or run.status == "queued":
            log.info("%s: handed back", run_id)
            return None
        log.info("%s: %s", run_id, f"{run.status}. {run.reason}" if run.reason else run.status)
        return run

    async def _drive(self, run_id: str, drain: asyncio.Event) -> Run | None:
        working = asyncio.create_task(self._client.take_over(run_id, drain=drain))

        async def stop_after_grace() -> None:
            await drain.wait()
            await asyncio.sleep(self._grace)
            working.cancel()

        stopping = asyncio.create_task(stop_after_grace())
        try:
            return await working
        except asyncio.CancelledError:
            if not stopping.done():
                raise
            return None
        finally:
            stopping.cancel()

    async def _explain(self, run_id: str, reason: str) -> None:
        """Else a run that no worker can start would stay queued without a word."""

        def note(sql: Sql) -> None:
            run = runs.lock(sql, run_id).run
            if run.status in ("queued", "running", "interrupted") and run.reason != reason:
                runs.set_status(sql, run_id, "interrupted", reason)

        with suppress(DoggedlyError):
            if not await self._client.backend.driven([run_id]):
                await self._client.backend.database.write(note)

    async def let_go(self, run_id: str) -> None:
        if drive := self._drives.get(run_id):
            drive.drain.set()

    async def cancel(self, run_id: str) -> None:
        with suppress(DoggedlyError):  # it has ended already
            await self._client.cancel(run_id, note="It was cancelled in Temporal.")

    def end(self) -> None:
        self._ending = True
        for drive in self._drives.values():
            drive.drain.set()
