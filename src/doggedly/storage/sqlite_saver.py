"""LangGraph's SQLite saver, raising the same clear errors as our own tables."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from typing import Any

import aiosqlite
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from doggedly.storage.backend import strict_serializer


class ExplainedSaver(AsyncSqliteSaver):
    """Explained here, an error of ours cannot be confused with one from a database of the user's."""

    def __init__(
        self, connection: aiosqlite.Connection, explained: Callable[[], AbstractContextManager[None]]
    ) -> None:
        super().__init__(connection, serde=strict_serializer())
        self._explained = explained

    async def aget_tuple(self, *args: Any, **kwargs: Any) -> CheckpointTuple | None:
        with self._explained():
            return await super().aget_tuple(*args, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        with self._explained():
            async for point in super().alist(*args, **kwargs):
                yield point

    async def aput(self, *args: Any, **kwargs: Any) -> Any:
        with self._explained():
            return await super().aput(*args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        with self._explained():
            await super().aput_writes(*args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        with self._explained():
            await super().adelete_thread(thread_id)
