import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from doggedly.runtime.client.internal import InternalClient
from doggedly.worker import queue as queues
from doggedly.worker import serving
from tests.support.postgres import Postgres
from tests.support.temporal import temporal_server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def temporal():
    with temporal_server() as address:
        yield address


@pytest.fixture
def db(postgres):
    return postgres.new_database()


@pytest.fixture
async def queue(temporal):
    async with queues.open_queue(temporal) as opened:
        yield opened


@pytest.fixture
async def open_client(db):
    async with AsyncExitStack() as stack:
        yield lambda **options: stack.enter_async_context(InternalClient(db=db, **options))


@pytest.fixture
def working(temporal):
    """A worker in this process, which drains when the block ends."""

    @asynccontextmanager
    async def work(client, *, jobs=1, grace=60):
        stop = asyncio.Event()
        task = asyncio.create_task(serving.serve(client, temporal, jobs=jobs, grace=grace, stop=stop))
        try:
            yield stop
        finally:
            stop.set()
            await task

    return work
