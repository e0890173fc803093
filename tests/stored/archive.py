"""A home and a repository as one file, in their stored form, with this machine's paths taken out."""

import base64
import gzip
import json
import sqlite3
import sys
from contextlib import closing

import ormsgpack

from doggedly.base.text import digest
from tests.support.repos import write_files

_KEPT = ("repo/.git", "home/repos")
_LEFT_OUT = ("alternates", "index")


def _places(folder):
    """Stand-ins, and what they stand for here. A repository's store is named after its path."""
    store = digest([str(folder / "repo"), "sha1"])
    return {"/@folder": str(folder), "/@python": sys.prefix, "/@base": sys.base_prefix, "@store": store}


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
