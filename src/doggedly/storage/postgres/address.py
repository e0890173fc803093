"""Connecting to the server, and saying what is wrong without showing the password."""

import secrets

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import DictRow, dict_row

from doggedly.core.errors import Broken, DoggedlyError
from doggedly.core.text import one_line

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


class Address:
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
