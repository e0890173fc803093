"""A home and a repository as one file, in their stored form, with this machine's paths taken out."""

import base64
import gzip
import json
import sqlite3
import sys
from contextlib import closing
from itertools import groupby

import ormsgpack

from doggedly.base.text import digest
from doggedly.runtime.migrations.schema import MIGRATIONS
from tests.support.repos import write_files

_KEPT = ("repo/.git", "home/repos")
_LEFT_OUT = ("alternates", "index")


def _places(folder):
    """Stand-ins, and what they stand for here. A repository's store is named after its path."""
    store = digest([str(folder / "repo"), "sha1"])
    return {"/@folder": str(folder), "/@python": sys.prefix, "/@base": sys.base_prefix, "@store": store}


def without_paths(value, folder):
    return _moved(value, [(real, name) for name, real in _places(folder).items()])


def exported(file, name, folder):
    """Write one of the exports in this file to the folder, and return its path."""
    data = _moved(json.loads(gzip.decompress(file.read_bytes()))[name], list(_places(folder).items()))
    (path := folder / f"{name}.json").write_text(json.dumps(data))
    return path


def pack(folder, file):
    pairs = [(real, name) for name, real in _places(folder).items()]
    with closing(sqlite3.connect(folder / "home" / "doggedly.db")) as database:
        schema = database.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        tables = {
            name: [
                [_out(_moved(cell, pairs)) for cell in row]
                for row in database.execute(f"SELECT * FROM {name}")
            ]
            for kind, name, _ in schema
            if kind == "table"
        }
    files = {
        _moved(str(path.relative_to(folder)), pairs): _out(path.read_bytes())
        for top in _KEPT
        for path in sorted((folder / top).rglob("*"))
        if path.is_file() and path.name not in _LEFT_OUT
    }
    data = {"schema": [sql for *_, sql in schema], "tables": tables, "files": files}
    file.write_bytes(gzip.compress(json.dumps(data).encode(), mtime=0))


def unpack(file, folder):
    pairs, data = list(_places(folder).items()), json.loads(gzip.decompress(file.read_bytes()))
    write_files(folder, {_moved(name, pairs): _in(content) for name, content in data["files"].items()})
    with closing(sqlite3.connect(folder / "home" / "doggedly.db")) as database, database:
        for statement in data["schema"]:
            database.execute(statement)
        for name, rows in data["tables"].items():
            for row in rows:
                cells = [_moved(_in(cell), pairs) for cell in row]
                database.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(cells))})", cells)


def move_to_postgres(folder, url):
    """Give an empty Postgres database the tables of an unpacked home, at the schema that they have."""
    import psycopg
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.sqlite import SqliteSaver

    file = folder / "home" / "doggedly.db"
    with closing(sqlite3.connect(file)) as old, psycopg.connect(url, autocommit=True) as new:
        (version,) = old.execute("SELECT MAX(version) FROM schema_version").fetchone()
        new.execute(";".join(["CREATE TABLE schema_version (version INTEGER)", *MIGRATIONS[:version]]))
        for (name,) in new.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        ).fetchall():
            for row in old.execute(f"SELECT * FROM {name}"):
                new.execute(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(row))})", row)
        (saver := PostgresSaver(new)).setup()
        for point in [*SqliteSaver(old).list(None)]:
            parent = point.parent_config or {
                "configurable": {**point.config["configurable"], "checkpoint_id": None}
            }
            saver.put(parent, point.checkpoint, point.metadata, point.checkpoint["channel_versions"])
            for task, writes in groupby(point.pending_writes, lambda write: write[0]):
                saver.put_writes(point.config, [write[1:] for write in writes], task)
    file.unlink()


def _out(cell):
    return {"base64": base64.b64encode(cell).decode()} if isinstance(cell, bytes) else cell


def _in(cell):
    return base64.b64decode(cell["base64"]) if isinstance(cell, dict) else cell


def _moved(value, pairs):
    """Checkpoints are MessagePack, whose strings carry their lengths."""
    if isinstance(value, str):
        for old, new in pairs:
            value = value.replace(old, new)
    elif isinstance(value, bytes) and any(old.encode() in value for old, _ in pairs):
        inner = ormsgpack.unpackb(value, ext_hook=lambda code, data: ormsgpack.Ext(code, _moved(data, pairs)))
        return ormsgpack.packb(_moved(inner, pairs))
    elif isinstance(value, list):
        return [_moved(item, pairs) for item in value]
    elif isinstance(value, dict):
        return {_moved(key, pairs): _moved(item, pairs) for key, item in value.items()}
    return value
