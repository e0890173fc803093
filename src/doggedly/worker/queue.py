"""Handing runs to the workers."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import cache

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.text import one_line
from doggedly.worker.workflow import QUEUE, RunWorkflow

_TIMEOUT = timedelta(seconds=10)
# How long a step of the workflow can be stuck on a worker that died or froze.
_STEP_TIMEOUT = timedelta(seconds=5)


class Queue:
    def __init__(self, temporal: Client, address: str) -> None:
        self._temporal = temporal
        self._address = address

    async def dispatch(self, run_id: str) -> None:
        """Have a worker look at the run as it is now. Call it after each change; a repeat is harmless."""
        try:
            await self._temporal.start_workflow(
                RunWorkflow.run,
                args=[run_id, False],
                id=workflow_id(run_id),
                task_queue=QUEUE,
                task_timeout=_STEP_TIMEOUT,
                start_signal="wake",
                rpc_timeout=_TIMEOUT,
            )
        except RPCError as error:
            raise _unusable(self._address, error) from None

    async def cancel(self, run_id: str) -> None:
        """Take a run off the queue. Cancel it in the database first: that is what stops its driver."""
        try:
            await self._temporal.get_workflow_handle(workflow_id(run_id)).cancel(rpc_timeout=_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise _unusable(self._address, error) from None


def workflow_id(run_id: str) -> str:
    return f"doggedly/{run_id}"


@asynccontextmanager
async def open_queue(address: str) -> AsyncIterator[Queue]:
    yield Queue(await connect(address), address)


async def connect(address: str) -> Client:
    """Connect to Temporal. The namespace, TLS and API key come from its own TEMPORAL_* variables."""
    if not re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}", address, re.ASCII):
        raise DoggedlyError(f"`{one_line(address)}` is not Temporal's address. Write it as HOST:PORT.")
    try:
        options = ClientConfig.load_client_connect_config(disable_file=True)
        options["target_host"] = address
        async with asyncio.timeout(_TIMEOUT.total_seconds()):
            temporal = await Client.connect(**options, runtime=_runtime())
            namespace = DescribeNamespaceRequest(namespace=temporal.namespace)
            await temporal.workflow_service.describe_namespace(namespace)
    except (RuntimeError, ValueError, OSError, RPCError) as error:
        raise _unusable(address, error) from None
    return temporal


@cache
def _runtime() -> Runtime:
    """Make a runtime that logs only errors. The default prints a warning for each task lost to a takeover."""
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="ERROR")))


def _unusable(address: str, error: Exception) -> Broken:
    cause = "connection refused" if "refused" in str(error) else one_line(str(error), 200) or "no answer"
    return Broken(
        f"Cannot use Temporal at {address} ({cause.rstrip('.')}). "
        "Check that it is running there, and any TEMPORAL_* variables."
    )
