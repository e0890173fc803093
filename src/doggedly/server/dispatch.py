"""Getting a stored run driven: in this process, unless workers are given the job."""

import asyncio
import logging
from typing import Protocol

from doggedly.client.internal import InternalClient
from doggedly.core.errors import DoggedlyError, RunBusy
from doggedly.core.text import one_line
from doggedly.server import claims

log = logging.getLogger("doggedly.server")


class Dispatcher(Protocol):
    async def dispatch(self, run_id: str) -> None:
        """Have this run driven soon. Saying so twice is harmless."""

    async def cancel(self, run_id: str) -> None:
        """The run is already marked as cancelled: let go of it."""


class LocalDispatcher:
    """Drives up to `concurrency` runs at once, in order of arrival. A waiting run holds no place."""

    def __init__(self, client: InternalClient, concurrency: int) -> None:
        self._client = client
        self._places = asyncio.Semaphore(concurrency)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._wanted: set[str] = set()

    def holds(self, run_id: str) -> bool:
        return run_id in self._tasks

    async def dispatch(self, run_id: str) -> None:
        # An answer can arrive just as a drive ends, so a run in hand goes round once more.
        self._wanted.add(run_id)
        if run_id not in self._tasks:
            self._tasks[run_id] = asyncio.create_task(self._hold(run_id))

    async def cancel(self, run_id: str) -> None:
        """Its driver, if it has one, stops at the next heartbeat."""
        self._wanted.discard(run_id)

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _hold(self, run_id: str) -> None:
        try:
            async with self._places:
                while run_id in self._wanted:
                    self._wanted.discard(run_id)
                    await self._drive(run_id)
        except DoggedlyError as error:
            log.warning("%s is left for the next sweep: %s", run_id, error)
        finally:
            del self._tasks[run_id]

    async def _drive(self, run_id: str) -> None:
        database = self._client.backend.database
        if not await database.read(lambda sql: claims.holds(sql, run_id)):
            return
        error, closing = None, False
        try:
            run = await self._client.work(run_id)
            error = run.reason if run.status == "interrupted" else None
        except RunBusy:
            return
        except DoggedlyError as refusal:
            error = str(refusal)
        except Exception as fault:
            log.exception("Driving %s failed.", run_id)
            error = f"{type(fault).__name__}: {one_line(str(fault), 500)} (The server's log has the trace.)"
        except asyncio.CancelledError:
            closing = True
            self._wanted.discard(run_id)
        if run_id in self._wanted:
            error = None  # a caller may have resumed it already
        await database.write(lambda sql: claims.settle(sql, run_id, error=error, closing=closing))
