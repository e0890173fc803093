"""A worker process."""

import asyncio
import importlib
import threading
from datetime import timedelta

from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from doggedly.client.internal import InternalClient
from doggedly.worker.active_runs import Shift, log
from doggedly.worker.activity import HEARTBEAT, Activities
from doggedly.worker.queue import connect
from doggedly.worker.workflow import QUEUE, RunWorkflow

_POLL_SECONDS = 0.1


async def serve(
    client: InternalClient, address: str, *, jobs: int, grace: float, stop: asyncio.Event
) -> None:
    """Drive runs until `stop` is set. Each then has `grace` seconds to finish its step."""
    # The slow part of starting comes before we take a run that a ready worker could have had.
    importlib.import_module("doggedly.engine.driver")
    await client.backend.saver()
    shift = Shift(client, grace)
    stopping = threading.Event()
    # On a loop of its own, so that a slow import or a blocking node cannot hold up the heartbeats.
    polling = asyncio.create_task(
        asyncio.to_thread(lambda: asyncio.run(_poll(address, shift, jobs, grace, stopping)))
    )
    waiting, upkeep = asyncio.create_task(stop.wait()), asyncio.create_task(client.keep_up())
    try:
        await asyncio.wait([polling, waiting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
        upkeep.cancel()
        stopping.set()
        shift.end()
        await asyncio.wait([upkeep])
        await polling


async def _poll(address: str, shift: Shift, jobs: int, grace: float, stopping: threading.Event) -> None:
    async with Worker(
        await connect(address),
        task_queue=QUEUE,
        workflows=[RunWorkflow],
        activities=[Activities(shift).drive],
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
