"""Deletes from the home folder what no unfinished run needs."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from doggedly.base import locks
from doggedly.base.disk import disk_errors
from doggedly.base.errors import UnknownRun
from doggedly.base.home import FOLDERS, empty_trash, made, private_folder, set_aside
from doggedly.base.text import Json
from doggedly.git import folder
from doggedly.git.store import is_orphan
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import ENDED
from doggedly.runtime.storage import runs
from doggedly.testrun.build_cache import IDLE_SECONDS
from doggedly.testrun.session import SCRATCH, SCRATCH_LOCK


@dataclass(frozen=True, kw_only=True)
class Pruned:
    runs: list[str]
    """Those whose work trees went."""
    paths: list[str]
    """What else went, relative to the home folder."""
    bytes: int


async def prune(client: InternalClient, *, days: float) -> Pruned:
    """Delete the work trees of ended runs, and the shared files that have been unused for `days`."""
    with disk_errors():
        private_folder(client.home)
        async with locks.hold(client.home / SCRATCH_LOCK, timeout=0) as alone:
            return await _prune(client, days, scratch_in_use=alone is None)


async def _prune(client: InternalClient, days: float, *, scratch_in_use: bool) -> Pruned:
    home, owners = client.home, folder.tree_owners(client.home)
    scratch = [owner for owner in owners if owner.startswith(SCRATCH)]
    ended, has_foreign_runs = [], scratch_in_use
    for run_id in (owner for owner in owners if owner not in scratch):
        try:
            ended += [run_id] if (await client.get(run_id)).status in ENDED else []
        except UnknownRun:
            has_foreign_runs = True  # of another database that shares this home: we cannot know what it needs
    needs = None if has_foreign_runs else await client.backend.database.read(runs.unended_inputs)

    def sweep() -> Pruned:
        freed = sum(
            folder.remove_trees(home, run_id) for run_id in (ended if scratch_in_use else ended + scratch)
        )
        with disk_errors():
            unneeded = list(_unneeded(home, needs, time.time() - days * 86_400))
            for path in unneeded:
                set_aside(path, home / path.relative_to(home).parts[0])
            freed += sum(empty_trash(home / folder) for folder in FOLDERS)
        return Pruned(runs=ended, paths=[str(path.relative_to(home)) for path in unneeded], bytes=freed)

    return await asyncio.to_thread(sweep)


def _unneeded(home: Path, needs: list[Json] | None, since: float) -> Iterator[Path]:
    """Yield the paths to delete. `needs` are the inputs of unended runs, or None if those are unknown."""

    def unused(folder: str, inside: str = "") -> list[Path]:
        found = [path for ours in made(home, folder) for path in (ours.glob(inside) if inside else [ours])]
        return [path for path in sorted(found) if _last_used(path) <= since]

    # A run rebuilds an index that it misses. One that has a write-ahead log is open, or holds unmerged work.
    yield from (each for each in unused("index") if each.suffix == ".db" and not Path(f"{each}-wal").exists())
    yield from unused("reports")
    # A run makes these again too, but they must not go from under a command.
    busy = needs is None or any("repo" in request for request in needs)
    for path in [*unused("caches", "*-*"), *unused("caches", "draft"), *unused("repos", "history/*")]:
        if not busy or _last_used(path) < time.time() - IDLE_SECONDS:
            yield path
    if needs is None:
        return
    if not any(request.get("setup") for request in needs):
        yield from unused("setups")
    repos = [Path(request["repo"]).resolve() for request in needs if isinstance(request.get("repo"), str)]
    samples = [path for path in unused("demo") if not any(r.is_relative_to(path.resolve()) for r in repos)]
    yield from samples
    # A store holds the diffs of ended runs, so it stays for as long as its repository does.
    if all(repo.exists() for repo in repos):
        yield from (store for store in unused("repos") if is_orphan(store, [s.resolve() for s in samples]))


def _last_used(path: Path) -> float:
    return max(each.lstat().st_mtime for each in (path, *path.glob("*")))
