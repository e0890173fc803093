"""Runs, events, the call ledger and checkpoints."""

from pathlib import Path

from doggedly.base.errors import DoggedlyError, missing_extra
from doggedly.runtime.storage.backend import Backend


async def open_backend(home: Path, url: str | None) -> Backend:
    """Open the database, and migrate it to this version's schema."""
    if not url:
        from doggedly.runtime.storage.sqlite import SqliteBackend

        return await SqliteBackend.open(home)
    if not url.startswith(("postgresql://", "postgres://")):
        raise DoggedlyError("The database URL must start with postgresql://. Leave it out to use SQLite.")
    try:
        from doggedly.runtime.storage.postgres import PostgresBackend
    except ImportError:
        raise missing_extra("postgres", "A Postgres database") from None
    return await PostgresBackend.open(url)
