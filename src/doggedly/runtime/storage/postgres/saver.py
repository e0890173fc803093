"""LangGraph's Postgres saver, run inside our transactions so that it is fenced and retried like the rest."""

from asyncio import wrap_future
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.base import BasePostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol

from doggedly.base.text import storable, storable_json
from doggedly.runtime.storage.postgres.transactions import Connection, PostgresDatabase
from doggedly.runtime.storage.serializer import Serializer, kept_checkpoint, kept_writes

T = TypeVar("T")
Writes = Sequence[tuple[str, Any]]

_PLACE = ("thread_id", "checkpoint_ns", "checkpoint_id")


@dataclass(frozen=True)
class _Boxed:
    """Wraps a value so that the saver stores it as bytes, since it stores plain values as JSONB."""

    value: Any


def _fit_for_jsonb(value: Any) -> Any:
    """Box a value that JSONB would change: NUL, a lone surrogate, an enum, or a float such as NaN or 1.0."""
    fits = storable(value) == value if type(value) is str else type(value) in (int, bool)
    return _Boxed(value) if isinstance(value, str | int | float) and not fits else value


@dataclass(frozen=True)
class _Unboxing:
    inner: SerializerProtocol

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return self.inner.dumps_typed(obj.value if isinstance(obj, _Boxed) else obj)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self.inner.loads_typed(data)


class Saver(BasePostgresSaver):
    """Saves checkpoints in Postgres. The blocking methods serve subgraphs that a blocking node invokes."""

    def __init__(self, database: PostgresDatabase) -> None:
        super().__init__(serde=Serializer())
        self._database = database

    def _on(self, connection: Connection) -> PostgresSaver:
        return PostgresSaver(connection, serde=_Unboxing(self.serde))

    def _read(self, work: Callable[[PostgresSaver], T]) -> Future[T]:
        return self._database.reading(lambda connection: work(self._on(connection)))

    def _write(self, work: Callable[[PostgresSaver], T]) -> Future[T]:
        return self._database.writing(lambda connection: work(self._on(connection)))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._read(lambda saver: saver.get_tuple(config)).result()

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await wrap_future(self._read(lambda saver: saver.get_tuple(config)))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        yield from self._read(lambda saver: [*saver.list(config, **options)]).result()

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for point in await wrap_future(self._read(lambda saver: [*saver.list(config, **options)])):
            yield point

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self._put(config, checkpoint, metadata, new_versions).result()

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await wrap_future(self._put(config, checkpoint, metadata, new_versions))

    def _put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> Future[RunnableConfig]:
        fit = kept_checkpoint(self.serde, checkpoint)
        fit["channel_values"] = {name: _fit_for_jsonb(value) for name, value in fit["channel_values"].items()}
        # The saver would add the config's own metadata, uncleaned.
        clean = storable_json(get_serializable_checkpoint_metadata(config, metadata))
        given = config["configurable"]
        place: RunnableConfig = {"configurable": {key: given[key] for key in _PLACE if key in given}}
        return self._write(lambda saver: saver.put(place, fit, clean, new_versions))

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        kept = kept_writes(self.serde, writes)
        self._write(lambda saver: saver.put_writes(config, kept, task_id, task_path)).result()

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        kept = kept_writes(self.serde, writes)
        await wrap_future(self._write(lambda saver: saver.put_writes(config, kept, task_id, task_path)))

    async def adelete_thread(self, thread_id: str) -> None:
        await wrap_future(self._write(lambda saver: saver.delete_thread(thread_id)))

    async def adelete_writes(self, thread_id: str, checkpoint_id: str) -> None:
        """Forget what a step's nodes wrote, so that they run again."""
        query = "DELETE FROM checkpoint_writes WHERE thread_id = %s AND checkpoint_id = %s"
        await wrap_future(
            self._database.writing(lambda on: on.execute(query, (thread_id, checkpoint_id)).rowcount)
        )


def migrate(connection: Connection) -> None:
    """Create the saver's tables.

    Call it outside a transaction: it builds indexes concurrently, which waits for others' transactions.
    """
    connection.execute("SET lock_timeout = 0")
    PostgresSaver(connection).setup()
