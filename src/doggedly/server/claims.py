"""Which runs a server owes a drive. Each function is one transaction.

The command line shares the database, so a run's status is not enough. A claim is made when a caller starts
or steers a run, and notes the run's last event. It lapses when anyone else moves the run on, which is how a
run that a person stopped with Ctrl-C stays stopped.
"""

import time
from dataclasses import asdict, dataclass, replace

from doggedly.core.errors import Conflict
from doggedly.core.run import ENDED, Json
from doggedly.engine import config
from doggedly.storage import events, runs
from doggedly.storage.backend import Sql
from doggedly.storage.runs import Standing

# Seconds before each new try. A finished model call starts the list again.
BACK_OFF = (10, 60, 300, 1500, 3600)
_KEY = "served"


@dataclass(frozen=True, kw_only=True)
class Claim:
    run: str
    """A fork inherits its parent's origin, but not its claim."""
    event: int = 0
    calls: int = 0
    tries: int = 0
    due: float = 0


def of(run: Standing) -> Claim | None:
    stored = run.origin.get(_KEY)
    if not stored or stored["run"] != run.id:
        return None
    claim = Claim(**stored)
    if run.status != "running" and claim.event < run.moved:
        return None
    return claim if claim.calls == run.calls else replace(claim, tries=0)


def holds(sql: Sql, run_id: str) -> bool:
    """False when, while it stood in line, somebody else took the run."""
    run = runs.standing(sql, run_id)
    claim = of(run)
    return claim is not None and claim.due <= time.time()


def make(sql: Sql, run_id: str) -> None:
    runs.lock(sql, run_id)
    _write(sql, Claim(run=run_id))


def resume(sql: Sql, run_id: str, settings: Json) -> None:
    stored = runs.lock(sql, run_id)
    if stored.run.status in ENDED:
        raise Conflict(f"`{run_id}` has ended ({stored.run.status}), so there is nothing to resume. Fork it.")
    runs.update(sql, run_id, settings=config.replace(stored.settings, settings).model_dump())
    _queue(sql, Claim(run=run_id))


def pick_up(sql: Sql, seen: Standing, claim: Claim) -> bool:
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


def settle(sql: Sql, run_id: str, *, error: str | None, closing: bool) -> None:
    """After a drive. `error` is why it was cut short, which the driver may not have been able to store."""
    stored = runs.lock(sql, run_id).run
    if error and stored.status not in ENDED and (stored.status, stored.reason) != ("interrupted", error):
        runs.set_status(sql, run_id, "interrupted", error)
    run = runs.standing(sql, run_id)
    if run.status != "interrupted" or _KEY not in run.origin:
        return
    claim = Claim(**run.origin[_KEY])
    tries = 0 if closing or claim.calls != run.calls else claim.tries
    delay = 0 if closing else BACK_OFF[min(tries, len(BACK_OFF) - 1)]
    if closing:
        note = "The server stopped. It carries this run on when it starts again."
    elif tries < len(BACK_OFF):
        note = f"The server tries again in {delay:,} s."
    else:
        note = "The server has stopped trying. Mend the cause, then resume the run or restart the server."
    events.add(sql, run_id, "notice", note)
    _write(sql, Claim(run=run_id, tries=tries, due=time.time() + delay))


def _queue(sql: Sql, claim: Claim) -> None:
    if runs.status(sql, claim.run) != "queued":
        runs.set_status(sql, claim.run, "queued")
    _write(sql, claim)


def _write(sql: Sql, claim: Claim) -> None:
    run = runs.standing(sql, claim.run)
    claim = replace(claim, event=run.events, calls=run.calls)
    runs.update(sql, run.id, origin=run.origin | {_KEY: asdict(claim)})
