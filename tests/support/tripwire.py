"""Kills the process that it is in at a chosen moment, and leaves a note of what was under way."""

import mmap
import os
import signal
import struct
import threading
import time
from dataclasses import dataclass
from functools import wraps
from pathlib import Path

KINDS = ("model call", "test", "git", "merge", "checkpoint write", "other write")
# For each kind: how many are under way, how many have begun, and the seconds that they took.
_ROW = struct.Struct("qqd")


@dataclass(frozen=True)
class Activity:
    under_way: int
    begun: int
    seconds: float


@dataclass(frozen=True)
class Tripwire:
    """SIGKILL, `delay` seconds after the `nth` start of `kind`. With no kind it only takes notes."""

    notes: Path
    kind: str | None = None
    nth: int = 0
    delay: float = 0
    group: bool = False

    def __call__(self):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        from doggedly.coding.build import tasks
        from doggedly.git import command, repository
        from doggedly.models.chat import ChatModel
        from doggedly.runtime.storage.sqlite import SqliteBackend
        from doggedly.sandbox.base import BaseSandbox

        self.notes.write_bytes(bytes(_ROW.size * len(KINDS)))
        with self.notes.open("r+b") as file:
            memory = mmap.mmap(file.fileno(), 0)
        for kind, owner, name in (
            ("model call", ChatModel, "send"),
            ("test", BaseSandbox, "run"),
            ("git", command, "execute"),
            ("merge", tasks, "merge"),
            ("merge", repository.Repository, "merge"),
            ("merge", repository.Repository, "publish"),
            ("checkpoint write", AsyncSqliteSaver, "aput"),
            ("checkpoint write", AsyncSqliteSaver, "aput_writes"),
            ("other write", SqliteBackend, "write"),
        ):
            setattr(owner, name, self._watched(getattr(owner, name), kind, memory))

    def _watched(self, function, kind, memory):
        place = _ROW.size * KINDS.index(kind)

        def note(*change):
            row = [old + more for old, more in zip(_ROW.unpack_from(memory, place), change, strict=True)]
            _ROW.pack_into(memory, place, *row)
            return row[1]

        @wraps(function)
        async def watched(*arguments, **options):
            started = time.monotonic()
            if note(1, 1, 0) == self.nth and kind == self.kind:
                kill = os.killpg if self.group else os.kill
                timer = threading.Timer(self.delay, kill, (os.getpid(), signal.SIGKILL))
                timer.start()
            try:
                return await function(*arguments, **options)
            finally:
                note(-1, 0, time.monotonic() - started)

        return watched

    def read(self):
        rows = _ROW.iter_unpack(self.notes.read_bytes())
        return {kind: Activity(*row) for kind, row in zip(KINDS, rows, strict=True)}
