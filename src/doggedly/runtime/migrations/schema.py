"""Numbered migrations, each SQL or a function. Add to the end; never change one that has been released."""

from collections.abc import Callable

from doggedly.base.errors import DoggedlyError
from doggedly.runtime.migrations import v0_3
from doggedly.runtime.storage.backend import Sql

# JSON is kept as ASCII text, which both databases hold whatever characters it encodes.
_FIRST = """
CREATE TABLE runs (
    id TEXT PRIMARY KEY, agent TEXT NOT NULL, version INTEGER NOT NULL, origin TEXT NOT NULL,
    status TEXT NOT NULL, reason TEXT, created DOUBLE PRECISION NOT NULL,
    request TEXT NOT NULL, input TEXT NOT NULL, settings TEXT NOT NULL, output TEXT NOT NULL DEFAULT '{}',
    turn INTEGER NOT NULL DEFAULT 0, turn_input TEXT NOT NULL,
    seconds DOUBLE PRECISION NOT NULL DEFAULT 0, events INTEGER NOT NULL DEFAULT 0,
    calls INTEGER NOT NULL DEFAULT 0, unpriced INTEGER NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0, output_tokens BIGINT NOT NULL DEFAULT 0,
    cached_tokens BIGINT NOT NULL DEFAULT 0, cost DOUBLE PRECISION NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_age ON runs (created, id);
CREATE INDEX runs_by_status ON runs (status, created, id);
CREATE TABLE events (
    run_id TEXT NOT NULL, id INTEGER NOT NULL, key TEXT, time DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL, message TEXT NOT NULL, task TEXT, data TEXT NOT NULL,
    PRIMARY KEY (run_id, id), UNIQUE (run_id, key)
);
CREATE TABLE approvals (
    run_id TEXT NOT NULL, id TEXT NOT NULL, asked DOUBLE PRECISION NOT NULL, checkpoint TEXT NOT NULL,
    kind TEXT NOT NULL, task TEXT, body TEXT NOT NULL, answer TEXT,
    PRIMARY KEY (run_id, id)
);
CREATE TABLE calls (
    run_id TEXT NOT NULL, key TEXT NOT NULL, time DOUBLE PRECISION NOT NULL, checkpoint TEXT NOT NULL,
    role TEXT NOT NULL, task TEXT, model TEXT NOT NULL, prompt TEXT NOT NULL, shape TEXT NOT NULL,
    reply TEXT NOT NULL, finish TEXT NOT NULL, input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL, cost DOUBLE PRECISION, inherited INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run_id, key)
);
CREATE TABLE effects (
    run_id TEXT NOT NULL, key TEXT NOT NULL, time DOUBLE PRECISION NOT NULL,
    name TEXT NOT NULL, task TEXT, outcome TEXT,
    PRIMARY KEY (run_id, key)
);
CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE messages (key TEXT PRIMARY KEY, parent TEXT, body TEXT NOT NULL)
"""

_DESK = """
ALTER TABLE runs ADD COLUMN handovers INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN announced TEXT NOT NULL DEFAULT '';
CREATE TABLE handovers (
    run_id TEXT NOT NULL, line INTEGER NOT NULL, priority INTEGER NOT NULL,
    since DOUBLE PRECISION NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (run_id, line)
);
CREATE TABLE turns (
    run_id TEXT NOT NULL, turn INTEGER NOT NULL, input TEXT NOT NULL,
    status TEXT NOT NULL, reason TEXT, output TEXT NOT NULL,
    PRIMARY KEY (run_id, turn)
)
"""

_NOTIFICATIONS = """
CREATE TABLE notifications (
    id TEXT PRIMARY KEY, run_id TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,
    folder TEXT NOT NULL, UNIQUE (run_id, number)
)
"""

MIGRATIONS: list[str | Callable[[Sql], None]] = [_FIRST, _DESK, _NOTIFICATIONS, v0_3.convert_tables]


def migrate(sql: Sql) -> None:
    """Apply the migrations that are due. The caller holds a lock that keeps other processes out."""
    sql.execute("CREATE TABLE IF NOT EXISTS schema_version (version INTEGER PRIMARY KEY)")
    current = sql.execute("SELECT MAX(version) AS version FROM schema_version").fetchone()["version"] or 0
    if current > len(MIGRATIONS):
        raise DoggedlyError(
            f"The database has schema {current}, from a newer doggedly; this one knows {len(MIGRATIONS)}. "
            "Upgrade doggedly. Nothing was changed."
        )
    for version, migration in enumerate(MIGRATIONS[current:], current + 1):
        if callable(migration):
            migration(sql)
        else:
            for statement in migration.split(";"):
                sql.execute(statement)
        sql.execute("INSERT INTO schema_version (version) VALUES (?)", (version,))
