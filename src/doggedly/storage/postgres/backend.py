"""The Postgres backend, and its migrations."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, Self

import psycopg

from doggedly.core.errors import Broken, DoggedlyError
from doggedly.storage import schema
from doggedly.storage.backend import Lease
from doggedly.storage.postgres import leases, transactions
from doggedly.storage.postgres.address import Address, Connection
from doggedly.storage.postgres.transactions import Pool, PostgresDatabase, SharedSql, transaction

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

_MIGRATION_LOCK = int.from_bytes(b"doggedly")
_PAUSE = 0.05


class PostgresBackend:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._pool = Pool(address)
        self._leases = leases.Leases(self._pool)
        self._saver: BaseCheckpointSaver[Any] | None = None
        self._opening = asyncio.Lock()
        self.database = PostgresDatabase(self._pool)
        self.description = address.description

    @classmethod
    async def open(cls, url: str) -> Self:
        """Does not wait for a server that is away: the URL may simply be wrong."""
        address = Address(url)
        try:
            await asyncio.to_thread(_alone, address, _migrate)
        except psycopg.Error as error:
            raise address.explain(error) or error from None
        return cls(address)

    async def saver(self) -> BaseCheckpointSaver[Any]:
        from doggedly.storage.postgres import saver

        async with self._opening:
            if self._saver is None:
                await asyncio.wrap_future(self._pool.submit(lambda: _alone(self._address, saver.migrate)))
                self._saver = saver.Saver(self.database)
        return self._saver

    @asynccontextmanager
    async def lease(self, run_id: str, *, take_over: bool = False) -> AsyncIterator[Lease]:
        from doggedly.storage.postgres.saver import Saver

        await self.saver()
        async with self._leases.hold(run_id, take_over=take_over) as database:
            yield Lease(database=database, saver=Saver(database))

    async def driven(self, run_ids: Sequence[str]) -> set[str]:
        return await self._leases.driven(run_ids)

    async def close(self) -> None:
        await asyncio.to_thread(self._pool.close)
        await asyncio.to_thread(self._leases.close)


def _alone(address: Address, work: Callable[[Connection], None]) -> None:
    """Processes take turns. They poll, because an index being built would wait for one that blocks."""
    with address.connect() as connection:
        # A process that freezes here must not keep the others from starting.
        connection.execute("SET idle_session_timeout = '10s'")
        for _ in range(int(transactions.PATIENCE_SECONDS / _PAUSE)):
            if connection.execute("SELECT 1 WHERE pg_try_advisory_lock(%s)", (_MIGRATION_LOCK,)).fetchone():
                return work(connection)
            time.sleep(_PAUSE)
    raise Broken(f"Another process is still migrating {address.description}. Let it finish, and try again.")


def _migrate(connection: Connection) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise DoggedlyError(
            f"The database is in {encoding}, which cannot hold all text. "
            "Create one with `createdb --encoding UTF8 --template template0`."
        )
    with transaction(connection):
        schema.migrate(SharedSql(connection))
        for statement in (leases.TABLE, transactions.TABLE, transactions.SWEEP):
            connection.execute(statement)
