"""What a run is doing: a live view in a terminal, plain lines anywhere else."""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Self

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import hanging
from doggedly.cli.output import tell
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import Event, Run

if TYPE_CHECKING:
    from doggedly.cli.board import Board

_POLL_SECONDS = 0.25
_QUIET_SECONDS = 15
# The report at the end says the first two, and a download prints its own lines.
_QUIET = ("status", "question", "download")


def line(event: Event) -> str:
    return hanging(f"[{event.task}] {event.message}" if event.task else event.message)


class Progress:
    def __init__(self, client: InternalClient, run: Run) -> None:
        self._client = client
        self._run_id = run.id
        self._seen = 0
        self._last: Event | None = None
        self._reminded = (0, 0)
        self._board: Board | None = None
        if sys.stderr.isatty():
            from doggedly.cli import board

            self._board = board.Board(run)

    @classmethod
    async def of(cls, client: InternalClient, run: Run) -> Self:
        """Start showing a run's progress, without what an earlier drive has printed."""
        progress = cls(client, run)
        past = [event async for event in client.events(run.id)]
        if any(event.kind == "status" for event in past):
            progress._seen = past[-1].id
            if progress._board:
                for event in past:
                    progress._board.note(event)
        else:
            tell(f"Run {run.id}")
        return progress

    @asynccontextmanager
    async def showing(self) -> AsyncIterator[None]:
        finished = asyncio.Event()
        following = asyncio.create_task(self._follow(finished))
        with self._board.live if self._board else nullcontext():
            try:
                yield
            finally:
                finished.set()
                await following

    async def _follow(self, finished: asyncio.Event) -> None:
        last = False
        while not last:
            with suppress(TimeoutError):
                await asyncio.wait_for(finished.wait(), _POLL_SECONDS)
            last = finished.is_set()
            # Trouble with the database is the driver's to report; a closed pipe must not stop the run.
            with suppress(DoggedlyError, OSError):
                await self._catch_up()

    async def _catch_up(self) -> None:
        async for event in self._client.events(self._run_id, after=self._seen):
            self._seen = event.id
            if self._board:
                self._board.note(event)
                if event.kind not in (*_QUIET, "call", "progress"):
                    self._board.print(line(event), faint=event.kind == "tool")
            elif event.kind not in _QUIET:
                tell(line(event))
            self._last = event
        if self._board:
            self._board.run = await self._client.get(self._run_id)
        elif self._last and self._last.kind == "progress":
            self._still_running(self._last)

    def _still_running(self, event: Event) -> None:
        seconds = time.time() - event.time
        if (mark := (event.id, int(seconds // _QUIET_SECONDS))) != self._reminded and mark[1]:
            self._reminded = mark
            tell(f"  … still running, {seconds:.0f} s")
