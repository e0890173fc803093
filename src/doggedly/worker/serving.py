"""A worker process, which takes runs from Temporal, drives them, and hands them back when it stops."""

import asyncio
import importlib
import logging
import threading
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from doggedly.base.errors import DoggedlyError
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import Run
from doggedly.runtime.storage import runs
from doggedly.runtime.storage.backend import Sql
from doggedly.worker.queue import connect
from doggedly.worker.workflow import DRIVE, QUEUE, RunWorkflow

T = TypeVar("T")

log = logging.getLogger("doggedly.worker")

HEARTBEAT = timedelta(seconds=1)
_MAX_ATTEMPTS = 10
_FIRST_WAIT = timedelta(seconds=2)
_LONGEST_WAIT = timedelta(minutes=2)

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class _Drive:
    drain: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)


class ActiveRuns:
    """The runs that this worker drives, on the client's event loop. Temporal's thread uses `call`."""

    def __init__(self, client: InternalClient, grace: float) -> None:
        self._client = client
        self._grace = grace
        self._loop = asyncio.get_running_loop()
        self._drives: dict[str, _Drive] = {}
        self._ending = False

    def call(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def drive(self, run_id: str) -> Run | None:
        """Drive a run and return it, or None if we let go of it before it had ended."""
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
            await self._store_failure(run_id, str(error))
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

    async def _store_failure(self, run_id: str, reason: str) -> None:
        """Store why a run could not start. Otherwise it would stay queued without a word."""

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


class Activities:
    def __init__(self, active: ActiveRuns) -> None:
        self.active = active

    @activity.defn(name=DRIVE)
    async def drive(self, run_id: str) -> bool:
        """Drive a run until it ends or waits. Returns whether another worker should go on at once."""
        await _confirm_ours()
        driving = self.active.call(self.active.drive(run_id))
        try:
            while not (await asyncio.wait([driving], timeout=HEARTBEAT.total_seconds()))[0]:
                activity.heartbeat()
        except asyncio.CancelledError:
            # Either a person cancelled the workflow, or Temporal gave up on us and tries elsewhere.
            why = activity.cancellation_details()
            wanted = bool(why and why.cancel_requested)
            stop = self.active.cancel if wanted else self.active.let_go
            await asyncio.gather(self.active.call(stop(run_id)), driving, return_exceptions=True)
            if wanted:
                raise
            raise _stale() from None
        try:
            run = driving.result()
        except DoggedlyError:
            raise _try_later(run_id) from None
        if run and run.status == "interrupted":
            raise _try_later(run_id)
        return run is None


async def _confirm_ours() -> None:
    """Raises if this task timed out while we were frozen: we must not evict the worker that has it now."""
    handle = activity.client().get_async_activity_handle(task_token=activity.info().task_token)
    try:
        await handle.heartbeat()
    except (RPCError, AsyncActivityCancelledError):
        raise _stale() from None


def _stale() -> ApplicationError:
    return ApplicationError("This worker no longer has the task.", category=ApplicationErrorCategory.BENIGN)


def _try_later(run_id: str) -> ApplicationError:
    """Make the error that asks for a retry.

    It omits the reason, which can quote the user's code. Temporal holds nothing but ids.
    """
    attempt = activity.info().attempt
    return ApplicationError(
        f"The run was interrupted. `doggedly show {run_id}` says why.",
        next_retry_delay=min(_FIRST_WAIT * 2 ** min(attempt - 1, _MAX_ATTEMPTS), _LONGEST_WAIT),
        non_retryable=attempt >= _MAX_ATTEMPTS,
        category=ApplicationErrorCategory.BENIGN,
    )


async def serve(
    client: InternalClient, address: str, *, jobs: int, grace: float, stop: asyncio.Event
) -> None:
    """Drive runs until `stop` is set. Each then has `grace` seconds to finish its step."""
    # The slow part of starting comes before we take a run that a ready worker could have had.
    importlib.import_module("doggedly.runtime.driver")
    await client.backend.saver()
    active = ActiveRuns(client, grace)
    stopping = threading.Event()
    # On a loop of its own, so that a slow import or a blocking node cannot hold up the heartbeats.
    polling = asyncio.create_task(
        asyncio.to_thread(lambda: asyncio.run(_poll(address, active, jobs, grace, stopping)))
    )
    waiting, upkeep = asyncio.create_task(stop.wait()), asyncio.create_task(client.keep_up())
    try:
        await asyncio.wait([polling, waiting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
        upkeep.cancel()
        stopping.set()
        active.end()
        await asyncio.wait([upkeep])
        await polling


async def _poll(address: str, active: ActiveRuns, jobs: int, grace: float, stopping: threading.Event) -> None:
    async with Worker(
        await connect(address),
        task_queue=QUEUE,
        workflows=[RunWorkflow],
        activities=[Activities(active).drive],
        max_concurrent_activities=jobs,
        # A frozen worker's open polls still receive tasks, and each such task must time out.
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        max_cached_workflows=0,  # else a workflow's next step is kept for the worker that ran its last
        disable_eager_activity_execution=True,
        max_heartbeat_throttle_interval=HEARTBEAT,
        graceful_shutdown_timeout=timedelta(seconds=grace + 30),
    ):
        log.info("Ready: up to %d runs at once, from Temporal at %s.", jobs, address)
        while not stopping.is_set():
            await asyncio.sleep(_POLL_SECONDS)
