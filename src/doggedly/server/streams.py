"""Following runs' events. However many streams are open, one query tells which have news."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from doggedly.base.errors import DoggedlyError
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import Event
from doggedly.server.errors import Overloaded

MAX_STREAMS = 500
_POLL_SECONDS = 0.2
# A driver that is killed writes no event, so a quiet stream looks at its run now and then.
_QUIET_SECONDS = 10


class Streams:
    def __init__(self, client: InternalClient) -> None:
        self._client = client
        self._waiting: dict[asyncio.Event, tuple[str, int]] = {}
        self.open = 0

    def check_room(self) -> None:
        if self.open >= MAX_STREAMS:
            raise Overloaded(f"{MAX_STREAMS} event streams are open. Close one, or poll with follow=false.")

    async def events(self, run_id: str, after: int, *, follow: bool) -> AsyncIterator[Event]:
        """Yield a run's events. With `follow`, it goes on while the run is queued or running."""
        self.open += 1
        try:
            while True:
                active = follow and (await self._client.get(run_id)).status in ("queued", "running")
                async for event in self._client.events(run_id, after=after):
                    yield event
                    after = event.id
                if not active:
                    return
                await self._wait_for_events(run_id, after)
        finally:
            self.open -= 1

    async def _wait_for_events(self, run_id: str, after: int) -> None:
        woken = asyncio.Event()
        self._waiting[woken] = (run_id, after)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUIET_SECONDS):
                    await woken.wait()
        finally:
            del self._waiting[woken]

    async def keep_watching(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if watched := list({run_id for run_id, _ in self._waiting.values()}):
                with suppress(DoggedlyError):  # the database is away; the streams wait for it
                    counts = await self._client.event_counts(watched)
                    for woken, (run_id, after) in self._waiting.items():
                        if counts.get(run_id, 0) > after:
                            woken.set()
