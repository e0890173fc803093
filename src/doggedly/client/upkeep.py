"""What is left to do when a run stops: sending its notifications, and removing its work trees."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path

from doggedly.core.errors import DoggedlyError
from doggedly.core.home import empty_trash
from doggedly.core.run import ENDED
from doggedly.engine import notify
from doggedly.storage import approvals, events, notifications, runs
from doggedly.storage.backend import Backend, Sql

log = logging.getLogger("doggedly")

SECONDS = 2.0
_TREE_SECONDS = 60
_LONGEST_WAIT = 3600
_AT_ONCE = 16


async def tidy(backend: Backend, home: Path, run_id: str) -> None:
    """Remove the work trees of a run that has ended. What cannot be removed now is left for `gc`."""
    if not (home / "trees" / run_id).exists():
        return
    from doggedly.workspace import trees

    def ended(sql: Sql) -> bool:
        return runs.status(sql, run_id) in ENDED

    with suppress(DoggedlyError, OSError):
        # A driver that is still stopping tidies up after itself.
        if not trees.has_trees(home, run_id) or await backend.driven([run_id]):
            return
        if not await backend.database.read(ended):
            return
        offered = await backend.database.read(lambda sql: _offered_a_tree(sql, run_id))
        edited = await asyncio.to_thread(trees.edited_trees, home, run_id) if offered else []
        # The lease keeps a reply's driver out, and is held only for the instant that renaming takes.
        async with backend.lease(run_id) as lease:
            if await lease.database.read(ended):
                await asyncio.to_thread(trees.set_trees_aside, home, run_id, spare=edited)
        await asyncio.to_thread(empty_trash, home / "trees")
        if edited:
            kept = (
                f"Your edits in {', '.join(map(str, edited))} were not used. They stay until a reply or `gc`."
            )
            await backend.database.write(lambda sql: events.notice(sql, run_id, kept))


def _offered_a_tree(sql: Sql, run_id: str) -> bool:
    """Tell whether a person was invited to edit a work tree, and did not have the run take their edits."""
    refused = [
        each.approval
        for each in approvals.answered(sql, run_id)
        if not (each.answer and each.answer.approved)
    ]
    return any(approval.kind == "attempt" for approval in [*refused, *approvals.open_ones(sql, run_id)])


async def keep_up(backend: Backend, home: Path) -> None:
    """Do this for every run, until cancelled. Servers and workers make up for processes that died."""
    await asyncio.gather(_keep_notifying(backend), _keep_tidying(backend, home))


async def _keep_notifying(backend: Backend) -> None:
    """A run is passed over when first seen, so that the process which has the news gets to send it."""
    waits: dict[str, tuple[float, float]] = {}
    while True:
        try:
            owing, now = await backend.database.read(notifications.owing), time.monotonic()
            waits = {run_id: waits.get(run_id, (now, SECONDS)) for run_id in owing}
            due = sorted(
                (since + wait, run_id) for run_id, (since, wait) in waits.items() if since + wait <= now
            )
            chosen = [run_id for _, run_id in due[:_AT_ONCE]]
            waits |= {run_id: (now, min(waits[run_id][1] * 4, _LONGEST_WAIT)) for run_id in chosen}
            await asyncio.gather(*(notify.deliver(backend, run_id) for run_id in chosen))
        except Exception as error:
            log.warning("Could not send the notifications that are owed: %s", error)
        await asyncio.sleep(SECONDS)


async def _keep_tidying(backend: Backend, home: Path) -> None:
    """A run may have ended on another machine, or been cancelled from one."""
    from doggedly.workspace.trees import tree_owners

    while True:
        with suppress(DoggedlyError):
            for run_id in await asyncio.to_thread(tree_owners, home):
                await tidy(backend, home, run_id)
        await asyncio.sleep(_TREE_SECONDS)
