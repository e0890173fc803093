"""Getting a stored run driven: in this process, unless workers are given the job.

The command line shares the database, so a run's status is not enough. A claim is made when a caller starts
or steers a run, and notes the run's last event. It lapses when anyone else moves the run on, which is how a
run that a person stopped with Ctrl-C stays stopped.
"""

import asyncio
import logging
import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Protocol

from doggedly.base import config
from doggedly.base.errors import Broken, Conflict, DoggedlyError, RunBusy
from doggedly.base.text import Json, one_line
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import ENDED
from doggedly.runtime.storage import events, runs
from doggedly.runtime.storage.backend import Sql
from doggedly.runtime.storage.runs import Standing

# Seconds before each new try. A finished model call starts the list again.
BACK_OFF = (10, 60, 300, 1500, 3600)
_CLAIM_KEY = "served"

log = logging.getLogger("doggedly.server")

SWEEP_SECONDS = 5.0
# A queued run that workers were told of is only waiting its turn, unless their queue was lost.
_REMIND_SECONDS = 300


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A stored note that the server must drive a run. Each function on claims is one transaction."""

    run: str
    """A fork inherits its parent's origin, but not its claim."""
    event: int = 0
    calls: int = 0
    tries: int = 0
    due: float = 0


def claim_of(run: Standing) -> Claim | None:
    """Return the run's claim, or None if it has none or the claim has lapsed."""
    stored = run.origin.get(_CLAIM_KEY)
    if not stored or stored["run"] != run.id:
        return None
    claim = Claim(**stored)
    if run.status != "running" and claim.event < run.moved:
        return None
    return claim if claim.calls == run.calls else replace(claim, tries=0)


def is_claim_due(sql: Sql, run_id: str) -> bool:
    """Tell whether a run's claim is due. It is not if somebody else took the run while it was queued."""
    run = runs.standing(sql, run_id)
    claim = claim_of(run)
    return claim is not None and claim.due <= time.time()


def make_claim(sql: Sql, run_id: str) -> None:
    runs.lock(sql, run_id)
    _write_claim(sql, Claim(run=run_id))


def resume(sql: Sql, run_id: str, settings: Json) -> None:
    stored = runs.lock(sql, run_id)
    if stored.run.status in ENDED:
        raise Conflict(f"`{run_id}` has ended ({stored.run.status}), so there is nothing to resume. Fork it.")
    runs.update(sql, run_id, settings=config.replace(stored.settings, settings).model_dump())
    _queue(sql, Claim(run=run_id))


def requeue(sql: Sql, seen: Standing, claim: Claim) -> bool:
    """Queue a run that was cut short, unless it has moved since it was seen."""
    runs.lock(sql, seen.id)
    if runs.standing(sql, seen.id) != seen:
        return False
    if seen.status == "running" and claim.tries >= len(BACK_OFF):
        reason = f"Its process died {claim.tries + 1} times with no progress. Resume it to try again."
        runs.set_status(sql, seen.id, "interrupted", reason)
        return False
    _queue(sql, replace(claim, tries=claim.tries + 1, due=0))
    return True


def record_drive_end(sql: Sql, run_id: str, *, error: str | None, closing: bool) -> None:
    """Schedule a retry if a drive was cut short, and store its `error`, which the driver may not have."""
    stored = runs.lock(sql, run_id).run
    if error and stored.status not in ENDED and (stored.status, stored.reason) != ("interrupted", error):
        runs.set_status(sql, run_id, "interrupted", error)
    run = runs.standing(sql, run_id)
    if run.status != "interrupted" or _CLAIM_KEY not in run.origin:
        return
    claim = Claim(**run.origin[_CLAIM_KEY])
    tries = 0 if closing or claim.calls != run.calls else claim.tries
    delay = 0 if closing else BACK_OFF[min(tries, len(BACK_OFF) - 1)]
    if closing:
        note = "The server stopped. It carries this run on when it starts again."
    elif tries < len(BACK_OFF):
        note = f"The server tries again in {delay:,} s."
    else:
        note = "The server has stopped trying. Mend the cause, then resume the run or restart the server."
    events.add(sql, run_id, "notice", note)
    _write_claim(sql, Claim(run=run_id, tries=tries, due=time.time() + delay))


def _queue(sql: Sql, claim: Claim) -> None:
    if runs.status(sql, claim.run) != "queued":
        runs.set_status(sql, claim.run, "queued")
    _write_claim(sql, claim)


def _write_claim(sql: Sql, claim: Claim) -> None:
    run = runs.standing(sql, claim.run)
    claim = replace(claim, event=run.events, calls=run.calls)
    runs.update(sql, run.id, origin=run.origin | {_CLAIM_KEY: asdict(claim)})


class Dispatcher(Protocol):
    async def dispatch(self, run_id: str) -> None:
        """Have this run driven soon. Saying so twice is harmless."""

    async def cancel(self, run_id: str) -> None:
        """Let go of a run that is already marked as cancelled."""


class LocalDispatcher:
    """Drives up to `concurrency` runs at once, in order of arrival. A waiting run holds no place."""

    def __init__(self, client: InternalClient, concurrency: int) -> None:
        self._client = client
        self._slots = asyncio.Semaphore(concurrency)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._wanted: set[str] = set()

    def holds(self, run_id: str) -> bool:
        return run_id in self._tasks

    async def dispatch(self, run_id: str) -> None:
        # An answer can arrive just as a drive ends, so a run in hand goes round once more.
        self._wanted.add(run_id)
        if run_id not in self._tasks:
            self._tasks[run_id] = asyncio.create_task(self._hold(run_id))

    async def cancel(self, run_id: str) -> None:
        """Drop a run from the queue. Its driver, if it has one, stops at the next heartbeat."""
        self._wanted.discard(run_id)

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _hold(self, run_id: str) -> None:
        try:
            async with self._slots:
                while run_id in self._wanted:
                    self._wanted.discard(run_id)
                    await self._drive(run_id)
        except DoggedlyError as error:
            log.warning("%s is left for the next sweep: %s", run_id, error)
        finally:
            del self._tasks[run_id]

    async def _drive(self, run_id: str) -> None:
        database = self._client.backend.database
        if not await database.read(lambda sql: is_claim_due(sql, run_id)):
            return
        error, closing = None, False
        try:
            run = await self._client.work(run_id)
            error = run.reason if run.status == "interrupted" else None
        except RunBusy:
            return
        except DoggedlyError as refusal:
            error = str(refusal)
        except Exception as fault:
            log.exception("Driving %s failed.", run_id)
            error = f"{type(fault).__name__}: {one_line(str(fault), 500)} (The server's log has the trace.)"
        except asyncio.CancelledError:
            closing = True
            self._wanted.discard(run_id)
        if run_id in self._wanted:
            error = None  # a caller may have resumed it already
        await database.write(lambda sql: record_drive_end(sql, run_id, error=error, closing=closing))


class Sweeper:
    """Finds claimed runs that nobody drives: a run is stored before it is dispatched, and processes die."""

    def __init__(self, client: InternalClient, dispatcher: Dispatcher) -> None:
        self._backend = client.backend
        self._dispatcher = dispatcher
        self._restarted = True
        self._dispatched_at: dict[str, float] = {}
        self.queued = 0
        """How many claimed runs were queued at the last sweep."""

    async def dispatch(self, run_id: str) -> bool:
        """Hand a run to the dispatcher. It is stored and claimed, so a failure here only delays it."""
        try:
            await self._dispatcher.dispatch(run_id)
        except Broken as error:
            log.warning("%s is left for the next sweep: %s", run_id, error)
            self._dispatched_at.pop(run_id, None)
            return False
        self._dispatched_at[run_id] = time.monotonic()
        return True

    async def keep_sweeping(self) -> None:
        while True:
            try:
                await self._sweep()
            except Exception as error:
                log.warning("Could not look for runs to pick up: %s", error)
            await asyncio.sleep(SWEEP_SECONDS)

    async def _sweep(self) -> None:
        found = await self._backend.database.read(runs.unfinished)
        claimed = [(run, claim) for run in found if (claim := claim_of(run))]
        self.queued = sum(run.status == "queued" for run, _ in claimed)
        self._dispatched_at = {
            key: at for key, at in self._dispatched_at.items() if time.monotonic() - at < _REMIND_SECONDS
        }
        if isinstance(local := self._dispatcher, LocalDispatcher):
            unheld = [(run, claim) for run, claim in claimed if not local.holds(run.id)]
        else:
            # Temporal itself retries runs and takes them over.
            unheld = [
                (run, claim)
                for run, claim in claimed
                if run.status == "queued" and run.id not in self._dispatched_at
            ]
        driven = await self._backend.driven([run.id for run, _ in unheld]) if unheld else set()
        for run, claim in unheld:
            if run.id not in driven and await self._ready(run, claim) and not await self.dispatch(run.id):
                break
        self._restarted = False

    async def _ready(self, run: Standing, claim: Claim) -> bool:
        if run.status == "queued":
            return True
        # A restart earns one more try: the operator may have mended the key.
        due = self._restarted or (claim.due <= time.time() and claim.tries < len(BACK_OFF))
        if run.status == "interrupted" and not due:
            return False
        return await self._backend.database.write(partial(requeue, seen=run, claim=claim))
