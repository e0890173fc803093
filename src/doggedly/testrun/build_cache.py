"""Build caches that the code under test cannot poison.

Only a run on the base commit writes to one. A new base starts from the cache of one of its ancestors, so
whatever wrote to a cache is in the history of the commit that it serves. Other commands get a layer
over it, which is thrown away.
"""

import asyncio
import os
import posixpath
import re
import time
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Protocol, runtime_checkable

from doggedly.base import locks
from doggedly.base.disk import copy_folder, remove
from doggedly.base.errors import Broken
from doggedly.base.home import private_folder
from doggedly.base.text import digest
from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.common.provision import Provision
from doggedly.ecosystems.common.report import Report
from doggedly.ecosystems.common.runner import Job
from doggedly.git.repository import Repository
from doggedly.sandbox.environment import BuildCache
from doggedly.testrun.reports import nothing_loaded

KEPT = 3
"""This many caches are kept for each project. Older ones go once no command can still be reading them."""
IDLE_SECONDS = 6 * 3600
_MAX_TARGETS = 8
_MAX_ANCESTORS = 1000


@runtime_checkable
class SeedsCache(Protocol):
    """A runner that can give an empty cache a start, before any of the project's code runs."""

    async def seed_cache(self, job: Job) -> None: ...


@runtime_checkable
class BuildsAlone(Protocol):
    """A runner that can fill a cache without running the tests."""

    no_test: str
    """Selecting this id builds every test and runs none."""


def plan(provision: Provision, script: str) -> BuildCache | None:
    """Choose what to keep for the tools that the script calls. The caller names the folder."""
    cache = BuildCache(folder="", places={}, dated=False, settings=[])
    for tool in (tool for each in ECOSYSTEMS for tool in each.caches if re.search(tool.calls, script)):
        places = {tool.name: tool.place}
        if tool.beside:
            tops = _workspaces(provision.tracked, provision.folder, tool.beside)
            places = {f"{tool.name}-{digest(t)[:8]}": posixpath.join("{tree}", t, tool.place) for t in tops}
        if tool.variable:
            provision.variables[tool.variable] = tool.place
        cache["places"] |= places
        cache["dated"] |= tool.dated and bool(places)
        cache["settings"] += tool.settings
    return cache if cache["places"] else None


def _workspaces(files: Collection[str], folder: str, manifest: str) -> list[str]:
    """List the outermost folders with the manifest, and the project's own, which may be a workspace apart."""
    tops = {posixpath.dirname(file) for file in files if posixpath.basename(file) == manifest}
    outermost = [top for top in sorted(tops) if not any(str(p).strip(".") in tops for p in Path(top).parents)]
    return list(dict.fromkeys([*tops & {folder}, *outermost]))[:_MAX_TARGETS]


async def fill(
    cache: BuildCache, repository: Repository, base: str, run: Callable[[BuildCache], Awaitable[Report]]
) -> Report | None:
    """Run the base commit's tests to make the cache, and return their report, unless it exists."""
    folder = Path(cache["folder"])
    draft = folder.with_name("draft")
    try:
        private_folder(folder.parent)
        if folder.exists():
            os.utime(folder)  # eviction and `gc` go by the last use
            return None
        async with locks.hold(folder.with_name("lock")):
            if folder.exists():
                return None
            fingerprint = folder.name.partition("-")[0]
            ancestors = await repository.log(base, limit=_MAX_ANCESTORS)
            earlier = [folder.with_name(f"{fingerprint}-{commit.id}") for commit in ancestors]
            await asyncio.to_thread(_start, draft, next(filter(Path.exists, earlier), None))
            report = await run(cache | {"folder": str(draft), "fill": True})
            await asyncio.to_thread(_finish, draft, folder, report)
            return report
    except OSError as error:
        raise Broken(
            f"Cannot keep a build cache in {folder.parent}: {error}. Free some space with `doggedly gc`, "
            "or mend the permissions, and try again."
        ) from None


def _start(draft: Path, earlier: Path | None) -> None:
    remove(draft)
    draft.mkdir()
    if earlier:
        os.utime(earlier)
        copy_folder(earlier, draft)


def _finish(draft: Path, folder: Path, report: Report) -> None:
    """A run in which nothing compiled may lack a package, and the next one may do better."""
    if not report["problem"] and not nothing_loaded(report):
        draft.rename(folder)
        os.utime(folder)
    remove(draft)
    by_age = sorted(folder.parent.glob("*-*"), key=lambda path: path.stat().st_mtime, reverse=True)
    for old in by_age[KEPT:]:
        if old.stat().st_mtime < time.time() - IDLE_SECONDS:
            remove(old.rename(draft))  # moved first, so that a kill cannot leave half of it in use
