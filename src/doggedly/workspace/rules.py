"""What a commit's .gitignore and .gitattributes files say, and the conversions that they ask for.

Git does the converting, with the store's configuration, which names no filter program.
"""

import os
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from doggedly.core.errors import ToolError
from doggedly.workspace.disk import disk_errors, put
from doggedly.workspace.git import Git, join, split
from doggedly.workspace.paths import ancestors
from doggedly.workspace.store import Listing, Store

ATTRIBUTES = ".gitattributes"


async def ignored(store: Store, commit: str, paths: Sequence[str]) -> list[str]:
    """Those that a pattern matches, whether or not they are tracked."""
    async with _only(".gitignore", store, commit, paths) as git:
        # "./" keeps a leading colon from being read as pathspec magic.
        feed = join([f"./{path}" for path in paths])
        found = await git.attempt("check-ignore", "--no-index", "--stdin", "-z", feed=feed)
    return [path.removeprefix("./") for path in split(found.output)]


async def normalised(store: Store, commit: str, files: Mapping[str, bytes | None]) -> dict[str, bytes]:
    """Those of these files that git would store with other line endings, as it would store them."""
    with_crlf = {path: data for path, data in files.items() if data and b"\r\n" in data and b"\0" not in data}
    if not with_crlf:
        return {}
    old = await store.entries(commit, list(with_crlf))
    stored = await store.contents(entry.id for entry in old.values() if entry.is_file)
    paths = [path for path in with_crlf if path not in old or b"\r\n" not in stored.get(old[path].id, b"")]
    if not paths:
        return {}
    async with _only(ATTRIBUTES, store, commit, paths) as git:
        values = split(await git("check-attr", "-z", "--stdin", "text", "eol", feed=join(paths)))[2::3]
    return {
        path: with_crlf[path].replace(b"\r\n", b"\n")
        for path, text, eol in zip(paths, values[::2], values[1::2], strict=True)
        if text in ("set", "auto") or (text != "unset" and eol in ("lf", "crlf"))
    }


async def checked_in(
    store: Store, folder: Path, paths: Sequence[str], old: Listing, config: Mapping[str, str]
) -> dict[str, str]:
    """The ids that `git add` would give these regular files. Nothing if it would convert none."""
    above = {parent for path in paths for parent in ancestors(path)}
    if not paths or not (config or any(os.path.isfile(folder / parent / ATTRIBUTES) for parent in above)):
        return {}
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as scratch:
        git = Git(folder, store.git.variables, config)
        git = git.using(GIT_WORK_TREE=str(folder), GIT_INDEX_FILE=f"{scratch}/index")
        # `text=auto` leaves alone a file that is stored with CRLF, and looks for that in the index.
        rows = [f"{entry.mode} {entry.id}\t{path}" for path, entry in old.items()]
        await git("update-index", "-z", "--index-info", feed=join(rows))
        added = await git.attempt("update-index", "--add", "-z", "--stdin", feed=join(paths))
        if added.code:
            raise ToolError(f"Nothing was recorded, as git cannot store a file: {added.complaint}.")
        listed = (row.partition("\t") for row in split(await git("ls-files", "-z", "--stage")))
    return {path: head.split()[1] for head, _, path in listed}


@asynccontextmanager
async def _only(name: str, store: Store, commit: str, paths: Sequence[str]) -> AsyncIterator[Git]:
    """Git in a folder that holds just the commit's files of this name that lie above `paths`."""
    folders = await store.folders(commit, paths)
    found = {
        folder: files[name].id for folder, files in folders.items() if name in files and files[name].is_file
    }
    contents = await store.contents(found.values())
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as scratch:
        for folder, blob in found.items():
            put(Path(scratch, folder, name), contents[blob])
        yield Git(Path(scratch), store.git.variables).using(GIT_WORK_TREE=scratch)
