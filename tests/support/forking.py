"""The real command line in a process of its own, forked from one that has done the imports."""

import json
import multiprocessing
import os
import signal
import tempfile
from pathlib import Path

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.support.preloaded"])


class Command:
    """`doggedly ARGUMENTS`, started at once. `before` runs first in the new process, and must pickle."""

    def __init__(self, *arguments, before=None):
        self._folder = tempfile.TemporaryDirectory()
        job = ([str(word) for word in arguments], dict(os.environ), self._folder.name, before)
        self._process = _PROCESSES.Process(target=_main, args=job, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def running(self):
        return self._process.is_alive()

    def signal(self, number):
        os.kill(self.pid, number)

    def wait(self, seconds=600):
        """The exit code, or minus the signal that ended it. Sets `out` and `err`."""
        self._process.join(seconds)
        hung = self._process.is_alive()
        if hung:
            self.signal(signal.SIGKILL)
        with self._folder as folder:
            self.out, self.err = (Path(folder, name).read_text() for name in ("out", "err"))
        assert not hung, f"It hung.\n{self.err}"
        return self._process.exitcode

    @property
    def json(self):
        return json.loads(self.out)


def _main(arguments, environment, folder, before):
    from doggedly.cli.main import cli

    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # and nohup ignores this
    os.environ.clear()
    os.environ.update(environment)
    for number, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), number)
    if before:
        before()
    cli(arguments, prog_name="doggedly")
