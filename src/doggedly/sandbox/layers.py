"""Giving a command a build cache that it can write to without changing it."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from doggedly.base.disk import remove
from doggedly.sandbox.environment import BuildCache

_DATES = "dates.json"
_LINK = "link to "


def sources(cache: BuildCache, tree: Path, *, same_place: bool) -> dict[str, Path | None]:
    """Map each cache place to its host folder, or None for an empty one, and set the tree's file times.

    Without `same_place`, the cache was built at another path, which a program may have compiled in.
    """
    folder, fill = Path(cache["folder"]), cache.get("fill", False)
    usable = not cache["dated"] or _date_files(cache, tree, same_place)
    found: dict[str, Path | None] = {}
    for name, place in cache["places"].items():
        if fill:
            if not usable:
                remove(folder / name)
            (folder / name).mkdir(parents=True, exist_ok=True)
        found[place] = folder / name if (usable or fill) and (folder / name).is_dir() else None
    return found


def _date_files(cache: BuildCache, tree: Path, same_place: bool) -> bool:
    """Make the tree look like a checkout that was built and then edited. False if the cache cannot serve.

    An export's own times say nothing: a changed file may be older than the cache, and would not be built.
    """
    record = Path(cache["folder"], _DATES)
    known: dict[str, tuple[str, int]] = json.loads(record.read_bytes()) if record.exists() else {}
    now = time.time_ns()
    dates, changed = {}, []
    for name, content in _contents(tree):
        if name in known and known[name][0] == content and same_place:
            dates[name] = known[name]
        else:
            dates[name] = (content, now)
            changed.append(name)
        os.utime(tree / name, ns=(now, dates[name][1]), follow_symlinks=False)
    if cache.get("fill"):
        record.write_text(json.dumps(dates))
    # Tools look at the time of a link's target, which may be an old file.
    if any(name in known and dates[name][0] != known[name][0] for name in changed if _LINK in dates[name][0]):
        return False
    if cache["settings"] and known.keys() - dates.keys():
        return False
    return not any(fnmatchcase(name, pattern) for name in changed for pattern in cache["settings"])


def _contents(tree: Path) -> Iterator[tuple[str, str]]:
    """Yield each file, link and folder, with a text that changes when it does."""
    for parent, folders, files in os.walk(tree):
        listing = "/".join(sorted(folders + files))
        yield os.path.relpath(parent, tree), hashlib.sha256(os.fsencode(listing)).hexdigest()
        for path in (os.path.join(parent, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                yield os.path.relpath(path, tree), _LINK + os.readlink(path)
            elif stat.S_ISREG(mode) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    yield os.path.relpath(path, tree), hashlib.file_digest(file, "sha256").hexdigest()
