"""Running one job under the supervisor, with limits on time and output."""

import asyncio
import marshal
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from doggedly.sandbox import supervisor

HEAD_BYTES = 256 << 10
TAIL_BYTES = 768 << 10
MAX_OUTPUT_BYTES = 256 << 20
_GRACE_SECONDS = 30


@dataclass(kw_only=True)
class Job:
    argv: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    stop: list[str] = field(default_factory=list)
    """Ends work that a daemon does for `argv`."""
    litter: list[str] = field(default_factory=list)
    """Made for this job, and removed after it."""
    parents: list[str] = field(default_factory=list)
    """Folders made to hold litter. They stay if the command put something in them."""
    held: ExitStack = field(default_factory=ExitStack)
    """What doggedly itself keeps open while the job runs."""


class Capture(asyncio.SubprocessProtocol):
    """Keeps both ends of a process's output, in bounded memory."""

    def __init__(self) -> None:
        self.exit_code = 0
        self.timed_out = False
        self.flooded = False
        self.over = asyncio.Event()
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._size += len(data)
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-TAIL_BYTES]
        if self._size > MAX_OUTPUT_BYTES:
            self.flooded = True
            self.over.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.over.set()

    def text(self) -> str:
        missing = self._size - len(self._head) - len(self._tail)
        gap = f"\n[... {missing:,} bytes left out ...]\n" if missing else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


async def supervise(job: Job, folder: Path, timeout: float) -> Capture:
    transport, capture = await asyncio.get_running_loop().subprocess_exec(
        Capture,
        *(sys.executable, "-I", "-S", supervisor.__file__),
        stderr=asyncio.subprocess.STDOUT,
        cwd=folder,
        env={"LC_ALL": "C.UTF-8"},
        start_new_session=True,  # a signal to our process group must leave it alive to clean up
    )
    lifeline = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
    try:
        lifeline.write(marshal.dumps(vars(job) | {"held": None}))
        capture.timed_out = not await _wait_for(capture.over, timeout)
    finally:
        lifeline.close()
        await _wait_for(capture.exited, _GRACE_SECONDS)
        # Where daemons cannot be adopted, one may hold the pipe open for ever.
        await _wait_for(capture.drained, 2)
        code = transport.get_returncode()
        transport.close()
    capture.exit_code = 137 if code is None or code < 0 else code
    return capture


async def _wait_for(event: asyncio.Event, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            return await event.wait()
    except TimeoutError:
        return False
