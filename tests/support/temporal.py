"""A throwaway Temporal dev server on a free loopback port, and workers for it."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import need
from tests.support.postgres import free_port

_ROOT = Path(__file__).parents[2]


@contextmanager
def temporal_server():
    """Yields its HOST:PORT."""
    port = free_port()
    command = [need("temporal"), "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            # It prints its address once the default namespace is ready.
            if not any(str(port).encode() in line for line in server.stdout):
                raise RuntimeError("Temporal's dev server did not start.")
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


class WorkerProcess:
    """`doggedly worker` with a home of its own, in which it also writes `log`."""

    def __init__(self, temporal, db, home, *options, **variables):
        home.mkdir(parents=True, exist_ok=True)
        self._log = home / "log"
        outside = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
        own = {"DOGGEDLY_HOME": str(home), "DOGGEDLY_DB": db, "PYTHONPATH": str(_ROOT)}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "doggedly", "worker", "--temporal", temporal, *options],
                env=outside | own | variables,
                cwd=home,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return self._log.read_text()

    def wait_until_ready(self):
        while "Ready" not in self.log:
            if self.process.poll() is not None:
                raise RuntimeError(self.log)
            time.sleep(0.1)
        return self

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()


async def reaches(client, run_id, *statuses):
    """The run, once it has one of these statuses."""
    for _ in range(3000):
        if (run := await client.get(run_id)).status in statuses:
            return run
        await asyncio.sleep(0.1)
    raise AssertionError(f"It is still {run.status}: {run.reason}")
