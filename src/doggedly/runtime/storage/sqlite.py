"""The embedded database: one file in the home folder, shared by any number of processes."""

from __future__ import annotations

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from doggedly.base import locks
from doggedly.base.disk import DISK_FULL, is_full, lacks_room
from doggedly.base.errors import Broken, DoggedlyError, RunBusy
from doggedly.base.home import private_database, private_folder
from doggedly.runtime.migrations.schema import migrate
from doggedly.runtime.storage.backend import Lease, Sql

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

T = TypeVar("T")

_BUSY_SECONDS = 120


class SqliteBackend:
    def __init__(self, home: Path) -> None:
        self._file = home / "doggedly.db"
        self._locks = home / "locks"
        self._thread = ThreadPoolExecutor(1, "doggedly-sqlite")
        self._connection: sqlite3.Connection | None = None
        self._saver: AsyncSqliteSaver | None = None
        self._opening = asyncio.Lock()

    @classmethod
    async def open(cls, home: Path) -> Self:
        backend = cls(home)
        try:
            # Private: it holds prompts, and so the user's code.
            private_folder(backend._locks)
            # Switching a new file to WAL does not wait for other processes, so they take turns.
            async with locks.hold(backend._locks / ".setup", timeout=_BUSY_SECONDS):
                private_database(backend._file)
                await backend.write(migrate)
        except OSError as error:
            if is_full(error):
                raise Broken(f"Cannot use {home}. {DISK_FULL}") from None
            raise DoggedlyError(
                f"Cannot use {home}: {error.strerror}. Set DOGGEDLY_HOME to a writable folder with room."
            ) from None
        except BaseException:
            await backend.close()
            raise
        return backend

    @property
    def database(self) -> Self:
        return self

    @property
    def description(self) -> str:
        return f"SQLite at {self._file}"

    async def read(self, work: Callable[[Sql], T]) -> T:
        return await self._in_thread(work, "BEGIN", False)

    async def write(self, work: Callable[[Sql], T], *, flush: bool = False) -> T:
        # IMMEDIATE waits for its turn; a reader that turns writer would fail at once as "locked".
        return await self._in_thread(work, "BEGIN IMMEDIATE", flush)

    async def _in_thread(self, work: Callable[[Sql], T], begin: str, flush: bool) -> T:
        loop = asyncio.get_running_loop()
        with self._explained():
            return await loop.run_in_executor(self._thread, self._transact, work, begin, flush)

    def _transact(self, work: Callable[[Sql], T], begin: str, flush: bool) -> T:
        if self._connection is None:
            connection = sqlite3.connect(self._file, timeout=_BUSY_SECONDS, isolation_level=None)
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA journal_mode=WAL")
            self._connection = connection
        self._connection.execute(f"PRAGMA synchronous={'FULL' if flush else 'NORMAL'}")
        with self._connection:
            self._connection.execute(begin)
            return work(self._connection)

    async def saver(self) -> BaseCheckpointSaver[Any]:
        async with self._opening:
            if self._saver is None:
                with self._explained():
                    await self._open_saver()
        assert self._saver
        return self._saver

    async def _open_saver(self) -> None:
        import aiosqlite

        from doggedly.runtime.storage.sqlite_saver import ExplainedSaver, SaverConnection

        # Autocommit: a write that is cancelled before its commit must not keep the file locked.
        connection = await aiosqlite.connect(
            self._file, timeout=_BUSY_SECONDS, isolation_level=None, factory=SaverConnection
        )
        self._saver = ExplainedSaver(connection, self._explained)
        await connection.execute("PRAGMA synchronous=NORMAL")
        async with locks.hold(self._locks / ".setup", timeout=_BUSY_SECONDS):
            await self._saver.setup()

    @asynccontextmanager
    async def lease(self, run_id: str, *, take_over: bool = False) -> AsyncIterator[Lease]:
        # Patient, because `driven` holds the lock for an instant.
        async with locks.hold(self._locks / run_id, timeout=1) as lock:
            if lock is None:
                raise RunBusy(run_id)
            yield Lease(database=self, saver=await self.saver())

    async def driven(self, run_ids: Sequence[str]) -> set[str]:
        return {run_id for run_id in run_ids if locks.is_held(self._locks / run_id)}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) or error from None

    def _explain(self, error: sqlite3.Error) -> Broken | None:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return Broken(
                f"The database {self._file} is damaged ({error}), and was left as it is. Restore a backup, "
                f"salvage it with `sqlite3 {self._file} .recover`, or move it away to start an empty one."
            )
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            if is_full(error) or lacks_room(self._file.parent):
                return Broken(f"Cannot write the database {self._file}. {DISK_FULL}")
            return Broken(
                f"Cannot write the database {self._file} ({error}). Check that the disk is writable "
                "and has room. What was stored is safe."
            )
        if name.startswith("SQLITE_BUSY"):
            return Broken(f"Another program has held {self._file} for {_BUSY_SECONDS} seconds. Close it.")
        return None

    async def close(self) -> None:
        if self._saver:
            await self._saver.conn.close()
        if self._connection:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._connection.close)
        self._thread.shutdown()
