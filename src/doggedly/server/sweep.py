"""Finds claimed runs that nobody is driving: a run is stored before it is dispatched, and processes die."""

import asyncio
import logging
import time
from functools import partial

from doggedly.client.internal import InternalClient
from doggedly.core.errors import Broken
from doggedly.server import claims
from doggedly.server.claims import Claim
from doggedly.server.dispatch import Dispatcher, LocalDispatcher
from doggedly.storage import runs
from doggedly.storage.runs import Standing

log = logging.getLogger("doggedly.server")

SECONDS = 5.0
# A queued run that workers were told of is only waiting its turn, unless their queue was lost.
_REMIND_SECONDS = 300


class Sweeper:
    def __init__(self, client: InternalClient, dispatcher: Dispatcher) -> None:
        self._backend = client.backend
        self._dispatcher = dispatcher
        self._restarted = True
        self._told: dict[str, float] = {}
        self.queued = 0
        """How many claimed runs were queued at the last sweep."""

    async def dispatch(self, run_id: str) -> bool:
        """The run is stored and claimed, so a failure here only delays it."""
        try:
            await self._dispatcher.dispatch(run_id)
        except Broken as error:
            log.warning("%s is left for the next sweep: %s", run_id, error)
            self._told.pop(run_id, None)
            return False
        self._told[run_id] = time.monotonic()
        return True

    async def keep_sweeping(self) -> None:
        while True:
            try:
                await self._sweep()
            except Exception as error:
                log.warning("Could not look for runs to pick up: %s", error)
            await asyncio.sleep(SECONDS)

    async def _sweep(self) -> None:
        found = await self._backend.database.read(runs.unfinished)
        claimed = [(run, claim) for run in found if (claim := claims.of(run))]
        self.queued = sum(run.status == "queued" for run, _ in claimed)
        self._told = {key: at for key, at in self._told.items() if time.monotonic() - at < _REMIND_SECONDS}
        if isinstance(local := self._dispatcher, LocalDispatcher):
            loose = [(run, claim) for run, claim in claimed if not local.holds(run.id)]
        else:
            # Temporal itself retries runs and takes them over.
            loose = [
                (run, claim) for run, claim in claimed if run.status == "queued" and run.id not in self._told
            ]
        driven = await self._backend.driven([run.id for run, _ in loose]) if loose else set()
        for run, claim in loose:
            if run.id not in driven and await self._ready(run, claim) and not await self.dispatch(run.id):
                break
        self._restarted = False

    async def _ready(self, run: Standing, claim: Claim) -> bool:
        if run.status == "queued":
            return True
        # A restart earns one more try: the operator may have mended the key.
        due = self._restarted or (claim.due <= time.time() and claim.tries < len(claims.BACK_OFF))
        if run.status == "interrupted" and not due:
            return False
        return await self._backend.database.write(partial(claims.pick_up, seen=run, claim=claim))
