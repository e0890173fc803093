"""Postgres connections, and transactions that outlast a restart of the server and take effect once."""

import asyncio
import logging
import secrets
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import DictRow, dict_row
from psycopg_pool import ConnectionPool
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.text import one_line, storable
from doggedly.runtime.storage.backend import Cursor, Sql

Connection = psycopg.Connection[DictRow]

# So that we notice a server that vanished without closing its sockets. The URL may override them.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
# So that a client that vanished loses its leases, and one that froze cannot keep rows locked.
_SESSION = """
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '3s'
"""
_FIXES = {
    "password": "Check the user and password in the URL, or in PGPASSWORD.",
    'database "': "Create it with `createdb`, or mend its name in the URL.",
    'role "': "Create it with `createuser`, or mend the user in the URL.",
    "too many": "Raise the server's max_connections, or run fewer processes.",
    "connection slots": "Raise the server's max_connections, or run fewer processes.",
}

T = TypeVar("T")

CONNECTIONS = 8
PATIENCE_SECONDS = 120.0
# Failures further apart than this belong to different outages.
_OUTAGE_GAP_SECONDS = 15

# The last commit of each thread. pg_xact_status would not do: after a crash an id can be given out again.
TABLE = "CREATE TABLE IF NOT EXISTS commits (writer TEXT PRIMARY KEY, id UUID NOT NULL, day DATE NOT NULL)"
_LEASE = "SELECT 1 FROM leases WHERE run_id = %s AND token = %s"
# One round trip. The lease's row stays locked, so nobody can take the run between this check and the commit.
_MARK = f"""
WITH marked AS (
    INSERT INTO commits VALUES (%s, %s, current_date)
    ON CONFLICT (writer) DO UPDATE SET id = excluded.id, day = excluded.day WHERE commits.id <> excluded.id
    RETURNING 1
)
SELECT EXISTS (SELECT 1 FROM marked) AS new, EXISTS ({_LEASE} FOR SHARE) AS held
"""
SWEEP = """
DELETE FROM commits WHERE writer IN
(SELECT writer FROM commits WHERE day < current_date - 7 FOR UPDATE SKIP LOCKED)
"""


class Address:
    """A server's URL. It connects, and explains errors without showing the password."""

    def __init__(self, url: str) -> None:
        try:
            parts = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            parts = None  # libpq's complaint quotes the URL
        # An @ or / in the password pushes the rest of it into the parts that we show.
        if parts is None or any("@" in str(parts.get(key, "")) for key in ("host", "port", "dbname")):
            raise DoggedlyError(
                "The database URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
                "any @ / % or space in the password percent-encoded, or put the password in PGPASSWORD."
            )
        place = ":".join(str(parts[key]) for key in ("host", "port") if key in parts) or "the default socket"
        self.description = f"Postgres at {place}/{parts.get('dbname', '')}".rstrip("/")
        self.client = f"doggedly-{secrets.token_hex(8)}"
        """Marks this process's sessions in pg_stat_activity."""
        ours = {"application_name": self.client, "client_encoding": "utf8"}
        self.conninfo = make_conninfo("", **{**_DEFAULTS, **parts, **ours})

    def connect(self) -> Connection:
        connection = Connection.connect(self.conninfo)
        configure(connection)
        return connection

    def explain(self, error: Exception) -> Broken | None:
        if isinstance(error, errors.InsufficientPrivilege):
            fix = "Make this user the database's owner."
        elif isinstance(error, errors.DiskFull):
            fix = "Make room on the server. What was stored is safe."
        elif isinstance(error, errors.ReadOnlySqlTransaction):
            fix = "Give the URL of the primary server, not a replica."
        elif isinstance(error, errors.DuplicateTable):
            fix = "Give doggedly a database of its own."
        elif isinstance(error, psycopg.OperationalError | errors.IdleInTransactionSessionTimeout):
            fix = next(
                (fix for sign, fix in _FIXES.items() if sign in str(error)),
                "Check that the server is running and that the URL names it. What was stored is safe.",
            )
        else:
            return None
        cause = one_line(str(error).partition("\n")[0].rpartition("failed: ")[2], 200).rstrip(".")
        return Broken(f"Cannot use {self.description} ({cause.removeprefix('FATAL: ')}). {fix}")


def configure(connection: psycopg.Connection[DictRow]) -> None:
    connection.autocommit = True
    connection.row_factory = dict_row
    connection.execute(_SESSION)


# It would print each broken connection and failed attempt to reconnect; we report the one that matters.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class Pool:
    """Connections, and as many threads to use them."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._connections: ConnectionPool[Connection] = ConnectionPool(
            address.conninfo,
            min_size=1,
            max_size=CONNECTIONS,
            configure=configure,
            timeout=2,
            reconnect_timeout=0.5,  # else its back-off grows, and it finds the server late
            open=True,
        )
        self._threads = ThreadPoolExecutor(CONNECTIONS, "doggedly-postgres")
        self._closing = threading.Event()
        self._outage = (0.0, 0.0)

    def submit(self, attempt: Callable[[], T]) -> Future[T]:
        """Run it in a thread, again and again while the server is away."""
        return self._threads.submit(self._with_retries, attempt)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        connection = self._connections.getconn()
        try:
            yield connection
        finally:
            self._connections.putconn(connection)

    def _with_retries(self, attempt: Callable[[], T]) -> T:
        retrying = Retrying(
            retry=retry_if_exception(_is_transient),
            stop=self._has_waited_enough,
            wait=wait_exponential(0.02, max=0.5),
            reraise=True,
        )
        try:
            result = retrying(attempt)
        except psycopg.Error as error:
            raise self.address.explain(error) or error from None
        self._outage = (0.0, 0.0)
        return result

    def _has_waited_enough(self, state: RetryCallState) -> bool:
        """Decide whether to give up. Transactions queued behind an outage share one time limit."""
        now = time.monotonic()
        first, last = self._outage
        if not last or now - last > _OUTAGE_GAP_SECONDS:
            first = now
        self._outage = (first, now)
        own = state.idle_for  # not the clock, which also counts the time that we were frozen
        return self._closing.is_set() or max(now - first, own) > PATIENCE_SECONDS

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)
        self._connections.close()


def _is_transient(error: BaseException) -> bool:
    lasting = errors.DiskFull | errors.ProgramLimitExceeded
    transient = psycopg.OperationalError | errors.IdleInTransactionSessionTimeout
    return isinstance(error, transient) and not isinstance(error, lasting)


@contextmanager
def transaction(connection: Connection, mode: str = "ISOLATION LEVEL READ COMMITTED") -> Iterator[None]:
    connection.execute(f"BEGIN {mode}")
    try:
        yield
    except BaseException:
        with suppress(psycopg.Error):
            connection.rollback()
        raise
    connection.commit()


@dataclass(frozen=True)
class SharedSql:
    """Adapts to psycopg the SQL that is written for both databases."""

    connection: Connection

    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Cursor:
        values = [storable(value) if isinstance(value, str) else value for value in parameters]
        return self.connection.execute(query.replace("%", "%%").replace("?", "%s"), values)


@dataclass(frozen=True)
class PostgresDatabase:
    """Runs transactions with retries. `work` may run more than once, but only one run is committed."""

    pool: Pool
    lease: tuple[str, int] | None = None
    """A run and its token. Every transaction fails once another process has taken the run."""

    async def read(self, work: Callable[[Sql], T]) -> T:
        return await asyncio.wrap_future(self.reading(lambda connection: work(SharedSql(connection))))

    async def write(self, work: Callable[[Sql], T], *, flush: bool = False) -> T:
        """Commit, always flushed: the server can crash while we go on, and must not forget what we use."""
        return await asyncio.wrap_future(self.writing(lambda connection: work(SharedSql(connection))))

    def reading(self, work: Callable[[Connection], T]) -> Future[T]:
        def attempt() -> T:
            with (
                self.pool.connection() as connection,
                transaction(connection, "ISOLATION LEVEL REPEATABLE READ READ ONLY"),
            ):
                self._fence(not self.lease or bool(connection.execute(_LEASE, self.lease).fetchone()))
                return work(connection)

        return self.pool.submit(attempt)

    def writing(self, work: Callable[[Connection], T]) -> Future[T]:
        mark = uuid.uuid4()
        results: list[T] = []

        def attempt() -> T:
            writer = f"{self.pool.address.client}/{threading.get_ident()}"
            with self.pool.connection() as connection, transaction(connection):
                # If the mark is there, the last attempt was committed though its answer never came.
                (found,) = connection.execute(_MARK, (writer, mark, *(self.lease or ("", 0))))
                if found["new"]:
                    self._fence(found["held"])
                    results.append(work(connection))
            return results[-1]

        return self.pool.submit(attempt)

    def _fence(self, held: bool) -> None:
        if self.lease and not held:
            run_id = self.lease[0]
            raise Broken(
                f"Another process took `{run_id}` over. Watch it with `doggedly logs {run_id} --follow`."
            )
