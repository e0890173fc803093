"""A throwaway Postgres server on a free loopback port.

with Postgres() as server:
    url = server.new_database()
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _programs():
    """Debian keeps the server's programs off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else pytest.skip("needs PostgreSQL's initdb")


class Postgres:
    """`durable` leaves fsync on. Without it the data still survives a crash of the server alone."""

    def __init__(self, *, durable=False):
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self._programs = _programs()
        self._durable = durable
        # Postgres refuses to run as root.
        self._user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        self._process = None

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="doggedly-postgres-"))
        (self._folder / "password").write_text(self.password)
        if self._user:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, "nobody")
        options = ["-U", "doggedly", "--pwfile=password", "-A", "password", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run(
            [self._programs / "initdb", *options, "data"],
            cwd=self._folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._user,
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://doggedly:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty schema, which serves as well and costs far less to make and remove."""
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"{self.url('postgres')}?options=-csearch_path%3D{name}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", *([] if self._durable else ["-F"])]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [self._programs / "postgres", "-D", "data", *options],
                cwd=self._folder,
                stderr=log,
                **self._user,
            )
        while self._process.poll() is None:
            try:
                return psycopg.connect(self.url("postgres")).close()
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError((self._folder / "log").read_text())

    def stop(self, *, crash=False):
        """After a crash, the next start recovers from the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait()
