"""LangGraph's SQLite saver, with atomic writes and the same clear errors as our own tables."""

import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from typing import Any, Self

import aiosqlite
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from doggedly.runtime.storage.serializer import Serializer, kept_checkpoint, kept_writes


class _AllOrNothing(sqlite3.Cursor):
    def executemany(self, *args: Any) -> Self:
        """Write all rows or none. With only some of a node's writes, LangGraph would take it for the last."""
        with self.connection:
            self.execute("BEGIN IMMEDIATE")
            return super().executemany(*args)


class SaverConnection(sqlite3.Connection):
    """An autocommit connection. Each transaction is one call, so a cancelled task cannot leave it open."""

    def cursor(self, factory: Any = _AllOrNothing) -> Any:
        return super().cursor(factory)


class ExplainedSaver(AsyncSqliteSaver):
    """A saver that explains its own errors, so none is confused with one from a database of the user's."""

    def __init__(
        self, connection: aiosqlite.Connection, explained: Callable[[], AbstractContextManager[None]]
    ) -> None:
        super().__init__(connection, serde=Serializer())
        self._explained = explained

    async def aget_tuple(self, *args: Any, **kwargs: Any) -> CheckpointTuple | None:
        with self._explained():
            return await super().aget_tuple(*args, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        with self._explained():
            async for point in super().alist(*args, **kwargs):
                yield point

    async def aput(self, config: Any, checkpoint: Any, *args: Any, **kwargs: Any) -> Any:
        with self._explained():
            return await super().aput(config, kept_checkpoint(self.serde, checkpoint), *args, **kwargs)

    async def aput_writes(self, config: Any, writes: Any, *args: Any, **kwargs: Any) -> None:
        with self._explained():
            await super().aput_writes(config, kept_writes(self.serde, writes), *args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        with self._explained():
            await super().adelete_thread(thread_id)

    async def adelete_writes(self, thread_id: str, checkpoint_id: str) -> None:
        """Forget what a step's nodes wrote, so that they run again."""
        query = "DELETE FROM writes WHERE thread_id = ? AND checkpoint_id = ?"
        with self._explained():
            async with self.lock:
                await self.conn.execute(query, (thread_id, checkpoint_id))
