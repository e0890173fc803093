"""The shared database: a Postgres server that any number of machines use.

A row gives each driven run a random token. The row is the right to write: every transaction of a driver
checks it. An advisory lock on the token only shows that its holder lives. So a restart of the server,
which frees the locks, takes nobody's run away, and all of a process's locks share one connection.
"""

from __future__ import annotations

import asyncio
import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import psycopg

from doggedly.base.errors import Broken, DoggedlyError, RunBusy
from doggedly.runtime.migrations import schema
from doggedly.runtime.storage.backend import Lease
from doggedly.runtime.storage.postgres import transactions
from doggedly.runtime.storage.postgres.transactions import (
    Address,
    Connection,
    Pool,
    PostgresDatabase,
    SharedSql,
    transaction,
)

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

TABLE = """
CREATE TABLE IF NOT EXISTS leases (
    run_id TEXT PRIMARY KEY, token BIGINT NOT NULL, holder TEXT NOT NULL, taken TIMESTAMPTZ NOT NULL
)
"""
# After a restart, holders have a few seconds to come back for their locks. We know which leases are ours.
_HELD = """(
    token IN (SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory')
    OR (taken < pg_postmaster_start_time() AND now() < pg_postmaster_start_time() + interval '5 seconds'
        AND (holder <> current_setting('application_name') OR token = ANY(%s::bigint[])))
)"""
# A holder that froze inside a transaction keeps rows locked. One that lives just tries again.
_END_TRANSACTIONS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = %s AND usename = current_user AND backend_xid IS NOT NULL AND pid <> pg_backend_pid()
"""
_TAKE = """
INSERT INTO leases VALUES (%s, %s, %s, now()) ON CONFLICT (run_id)
DO UPDATE SET token = excluded.token, holder = excluded.holder, taken = excluded.taken WHERE leases.token = %s
"""
_CHECK_SECONDS = 0.5
# The server takes a moment to notice that a holder died.
_TRIES, _PAUSE = 10, 0.1

_MIGRATION_LOCK = int.from_bytes(b"doggedly")
_MIGRATION_PAUSE = 0.05


class Leases:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._database = PostgresDatabase(pool)
        self._tokens: set[int] = set()
        self._locked: set[int] = set()
        self._connection: Connection | None = None
        self._connection_lock = threading.Lock()
        self._closing = threading.Event()
        threading.Thread(target=self._keep_locks, name="doggedly-leases", daemon=True).start()

    @asynccontextmanager
    async def hold(self, run_id: str, *, take_over: bool) -> AsyncIterator[PostgresDatabase]:
        """Yields a database that works only while the lease is ours."""
        token = secrets.randbits(63)
        self._tokens.add(token)
        try:
            await asyncio.wrap_future(self._pool.submit(self._match_locks))
            take = partial(self._take, run_id=run_id, token=token, take_over=take_over)
            for _ in range(_TRIES):
                if await asyncio.wrap_future(self._database.writing(take)):
                    break
                await asyncio.sleep(_PAUSE)
            else:
                raise RunBusy(run_id)
            yield PostgresDatabase(self._pool, (run_id, token))
        finally:
            self._tokens.discard(token)
            await asyncio.to_thread(self._release, run_id, token)

    async def driven(self, run_ids: Sequence[str]) -> set[str]:
        query = f"SELECT run_id FROM leases WHERE run_id = ANY(%s) AND {_HELD}"
        values = (list(run_ids), list(self._tokens))
        rows = self._database.reading(lambda connection: connection.execute(query, values).fetchall())
        return {row["run_id"] for row in await asyncio.wrap_future(rows)}

    def _take(self, connection: Connection, *, run_id: str, token: int, take_over: bool) -> bool:
        query = f"SELECT token, holder, {_HELD} AS held FROM leases WHERE run_id = %s"
        earlier = connection.execute(query, (list(self._tokens), run_id)).fetchone()
        if earlier:
            if earlier["held"] and not take_over:
                return False
            connection.execute(_END_TRANSACTIONS, (earlier["holder"],))
        values = (run_id, token, self._pool.address.client, earlier and earlier["token"])
        return connection.execute(_TAKE, values).rowcount == 1

    def _release(self, run_id: str, token: int) -> None:
        # Not worth waiting for a server that is away: the lock went with it.
        with suppress(psycopg.Error):
            self._match_locks()
            with self._pool.connection() as connection:
                connection.execute("DELETE FROM leases WHERE run_id = %s AND token = %s", (run_id, token))

    def _match_locks(self) -> None:
        """Hold a lock for each token and no other, on a new connection if the old one broke."""
        with self._connection_lock:
            if self._closing.is_set():
                return
            if self._connection is None or self._connection.closed:
                self._connection, self._locked = self._pool.address.connect(), set()
            wanted = self._tokens.copy()
            # Shared, because the server may not have noticed yet that our old connection is gone.
            self._connection.execute(
                "SELECT (SELECT count(pg_advisory_lock_shared(t)) FROM unnest(%s::bigint[]) t), "
                "(SELECT count(pg_advisory_unlock_shared(t)) FROM unnest(%s::bigint[]) t)",
                (list(wanted - self._locked), list(self._locked - wanted)),
            )
            self._locked = wanted

    def _keep_locks(self) -> None:
        while not self._closing.wait(_CHECK_SECONDS):
            if self._tokens or self._locked:
                with suppress(psycopg.Error):
                    self._match_locks()

    def close(self) -> None:
        self._closing.set()
        with self._connection_lock:
            if self._connection:
                self._connection.close()


class PostgresBackend:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._pool = Pool(address)
        self._leases = Leases(self._pool)
        self._saver: BaseCheckpointSaver[Any] | None = None
        self._opening = asyncio.Lock()
        self.database = PostgresDatabase(self._pool)
        self.description = address.description

    @classmethod
    async def open(cls, url: str) -> Self:
        """Connect and migrate, without waiting for a server that is down: the URL may simply be wrong."""
        address = Address(url)
        try:
            await asyncio.to_thread(_with_migration_lock, address, _migrate)
        except psycopg.Error as error:
            raise address.explain(error) or error from None
        return cls(address)

    async def saver(self) -> BaseCheckpointSaver[Any]:
        from doggedly.runtime.storage.postgres import saver

        async with self._opening:
            if self._saver is None:
                await asyncio.wrap_future(
                    self._pool.submit(lambda: _with_migration_lock(self._address, saver.migrate))
                )
                self._saver = saver.Saver(self.database)
        return self._saver

    @asynccontextmanager
    async def lease(self, run_id: str, *, take_over: bool = False) -> AsyncIterator[Lease]:
        from doggedly.runtime.storage.postgres.saver import Saver

        await self.saver()
        async with self._leases.hold(run_id, take_over=take_over) as database:
            yield Lease(database=database, saver=Saver(database))

    async def driven(self, run_ids: Sequence[str]) -> set[str]:
        return await self._leases.driven(run_ids)

    async def close(self) -> None:
        await asyncio.to_thread(self._pool.close)
        await asyncio.to_thread(self._leases.close)


def _with_migration_lock(address: Address, work: Callable[[Connection], None]) -> None:
    """Run `work` under the migration lock. It polls, as an index build would wait for a blocked session."""
    with address.connect() as connection:
        # A process that freezes here must not keep the others from starting.
        connection.execute("SET idle_session_timeout = '10s'")
        for _ in range(int(transactions.PATIENCE_SECONDS / _MIGRATION_PAUSE)):
            if connection.execute("SELECT 1 WHERE pg_try_advisory_lock(%s)", (_MIGRATION_LOCK,)).fetchone():
                return work(connection)
            time.sleep(_MIGRATION_PAUSE)
    raise Broken(f"Another process is still migrating {address.description}. Let it finish, and try again.")


def _migrate(connection: Connection) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise DoggedlyError(
            f"The database is in {encoding}, which cannot hold all text. "
            "Create one with `createdb --encoding UTF8 --template template0`."
        )
    with transaction(connection):
        schema.migrate(SharedSql(connection))
        for statement in (TABLE, transactions.TABLE, transactions.SWEEP):
            connection.execute(statement)
