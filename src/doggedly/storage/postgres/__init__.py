"""The shared database: a Postgres server that any number of machines use."""

from doggedly.storage.postgres.backend import PostgresBackend

__all__ = ["PostgresBackend"]
