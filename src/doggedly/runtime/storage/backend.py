"""What a database must provide. The tables' SQL is written once, in the subset that both dialects share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

T = TypeVar("T")


class Cursor(Protocol):
    """A query's result, whose rows are read by column name."""

    @property
    def rowcount(self) -> int: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...


class Sql(Protocol):
    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Cursor:
        """Run a query, whose placeholders are `?`."""


class Database(Protocol):
    """Runs `work` in a thread, as one transaction. A database in trouble raises Broken."""

    async def read(self, work: Callable[[Sql], T]) -> T: ...

    async def write(self, work: Callable[[Sql], T], *, flush: bool = False) -> T:
        """Commit a transaction that survives kill -9. With `flush` it survives a power cut too."""


@dataclass(frozen=True, kw_only=True)
class Lease:
    """The right to drive a run. The driver writes only through it, so a lost lease can write nothing."""

    database: Database
    saver: BaseCheckpointSaver[Any]


class Backend(Protocol):
    @property
    def database(self) -> Database: ...

    @property
    def description(self) -> str:
        """Where the data is, without any password."""

    async def saver(self) -> BaseCheckpointSaver[Any]:
        """Return a saver for reading checkpoints."""

    def lease(self, run_id: str, *, take_over: bool = False) -> AbstractAsyncContextManager[Lease]:
        """Hold a run's lease, which ends with this process.

        Raise RunBusy if it is held, unless `take_over` can evict the holder.
        """

    async def driven(self, run_ids: Sequence[str]) -> set[str]:
        """Return the ids, among these, of the runs whose lease somebody holds."""

    async def close(self) -> None: ...
