"""Making a child commit, as its .gitignore and .gitattributes ask, at a cost set by the changed paths alone.

Git does the converting, with the store's configuration, which names no filter program.
"""

import os
import stat
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from io import BufferedReader
from pathlib import Path

from doggedly.base.disk import disk_errors, in_thread, put
from doggedly.base.errors import ToolError
from doggedly.git.changes import LARGE_BYTES
from doggedly.git.command import Git, join, split
from doggedly.git.paths import ancestors, require_valid
from doggedly.git.store import EXECUTABLE, FILE, FOLDER, LINK, SUBMODULE, Entry, Listing, Store, look_up

ATTRIBUTES = ".gitattributes"

MAX_FILE_BYTES = 100 << 20
MAX_STEP_BYTES = 500 << 20
MAX_STEP_FILES = 20_000

Edit = Callable[[str, Entry | None], Entry | None]
"""From a path and what is there now, to what should be there."""


async def ignored(store: Store, commit: str, paths: Sequence[str]) -> list[str]:
    """List the paths that the commit's .gitignore files match, whether or not they are tracked."""
    async with _git_with_rule_files(".gitignore", store, commit, paths) as git:
        # "./" keeps a leading colon from being read as pathspec magic.
        feed = join([f"./{path}" for path in paths])
        found = await git.attempt("check-ignore", "--no-index", "--stdin", "-z", feed=feed)
    return [path.removeprefix("./") for path in split(found.output)]


async def with_stored_line_endings(
    store: Store, commit: str, files: Mapping[str, bytes | None]
) -> dict[str, bytes]:
    """Return the files whose line endings git would convert, as it would store them."""
    with_crlf = {path: data for path, data in files.items() if data and b"\r\n" in data and b"\0" not in data}
    if not with_crlf:
        return {}
    old = await store.entries(commit, list(with_crlf))
    stored = await store.contents(entry.id for entry in old.values() if entry.is_file)
    paths = [path for path in with_crlf if path not in old or b"\r\n" not in stored.get(old[path].id, b"")]
    if not paths:
        return {}
    async with _git_with_rule_files(ATTRIBUTES, store, commit, paths) as git:
        values = split(await git("check-attr", "-z", "--stdin", "text", "eol", feed=join(paths)))[2::3]
    return {
        path: with_crlf[path].replace(b"\r\n", b"\n")
        for path, text, eol in zip(paths, values[::2], values[1::2], strict=True)
        if text in ("set", "auto") or (text != "unset" and eol in ("lf", "crlf"))
    }


async def converted_blob_ids(
    store: Store, folder: Path, paths: Sequence[str], old: Listing, config: Mapping[str, str]
) -> dict[str, str]:
    """Return the ids that `git add` would give these regular files, or nothing if it would convert none."""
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
async def _git_with_rule_files(
    name: str, store: Store, commit: str, paths: Sequence[str]
) -> AsyncIterator[Git]:
    """Yield a Git in a folder that holds just the commit's files of this name that lie above `paths`."""
    folders = await store.folders(commit, paths)
    found = {
        folder: files[name].id for folder, files in folders.items() if name in files and files[name].is_file
    }
    contents = await store.contents(found.values())
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as scratch:
        for folder, blob in found.items():
            put(Path(scratch, folder, name), contents[blob])
        yield Git(Path(scratch), store.git.variables).using(GIT_WORK_TREE=scratch)


async def edit(store: Store, commit: str, paths: Sequence[str], change: Edit) -> str:
    """Make a child of `commit` by applying `change` to each path. Returns `commit` if nothing changes."""
    if not paths:
        return commit
    for path in paths:
        require_valid(path)
    folders = await store.folders(commit, paths)

    def make() -> str:
        old = {path: look_up(folders, path) for path in paths}
        new = {path: entry for path in old if (entry := change(path, old[path])) != old[path]}
        return store.add_commit(_rebuild(store, folders, new), commit) if new else commit

    return await in_thread(make)


def _rebuild(store: Store, folders: dict[str, Listing], new: Mapping[str, Entry | None]) -> str:
    """Write the changed folders and return the root. Deletions go first, so a file and a folder can swap."""
    for path in new:
        folder, _, name = path.rpartition("/")
        folders.get(folder, {}).pop(name, None)
    for path, entry in sorted(new.items()):
        if entry:
            _insert(folders, path, entry)
    for path in sorted(folders.keys() - {""}, reverse=True):
        folder, _, name = path.rpartition("/")
        if path in new and not any(new[other] for other in new if other.startswith(path + "/")):
            continue
        if new.get(path):
            raise ToolError(f"{path} cannot be both a file and a folder.")
        if folders[path]:
            folders[folder][name] = Entry(FOLDER, store.add_folder(folders[path]))
        else:
            folders[folder].pop(name, None)
    return store.add_folder(folders[""])


def _insert(folders: dict[str, Listing], path: str, entry: Entry) -> None:
    for folder in ancestors(path):
        above = look_up(folders, folder)
        if above and above.mode != FOLDER:
            kind = {SUBMODULE: "a submodule", LINK: "a link"}.get(above.mode, "a file")
            raise ToolError(f"{path} cannot be written, because {folder} is {kind}.")
        folders.setdefault(folder, {})
    folder, _, name = path.rpartition("/")
    folders[folder][name] = entry


async def write(store: Store, commit: str, files: Mapping[str, bytes | None]) -> str:
    def change(path: str, old: Entry | None) -> Entry | None:
        content = converted.get(path, files[path])
        if content is None:
            return None
        if old and old.mode in (FOLDER, SUBMODULE) and not any(p.startswith(path + "/") for p in files):
            raise ToolError(f"{path} is a folder. Name a file.")
        return Entry(old.mode if old and old.is_file else FILE, store.add("blob", content))

    _check_sizes({path: len(content) for path, content in files.items() if content})
    for path in files:
        require_valid(path)
    converted = await with_stored_line_endings(store, commit, files)
    return await edit(store, commit, list(files), change)


async def restore(store: Store, commit: str, paths: Sequence[str], entries: Listing) -> str:
    """Make a child of `commit` with `paths` as in `entries`, removing what blocks their folders."""
    above = {folder for path in entries for folder in ancestors(path)[1:]}

    def change(path: str, old: Entry | None) -> Entry | None:
        if path in above:
            return old if old and old.mode == FOLDER else None
        return entries.get(path)

    return await edit(store, commit, sorted({*paths, *above}), change)


async def record(
    store: Store, commit: str, folder: Path, paths: Sequence[str], config: Mapping[str, str] | None = None
) -> str:
    """Make a child of `commit` with these paths as git, with `config`, would take them from `folder`."""
    for path in paths:
        require_valid(path)
    found = await in_thread(lambda: {path: status for path in paths if (status := _status(folder, path))})
    _check_sizes({path: status.st_size for path, status in found.items()})
    regular = [path for path, status in found.items() if stat.S_ISREG(status.st_mode)]
    stored = await store.entries(commit, regular) if regular else {}
    stored = {path: entry for path, entry in stored.items() if entry.is_file}
    converted = await converted_blob_ids(store, folder, regular, stored, config or {})
    for path in regular:
        if found[path].st_size > LARGE_BYTES and path not in converted:
            with disk_errors(), _open_file(folder, path):  # only to name one that cannot be read
                converted[path] = await store.git.line(
                    "hash-object", "-w", "--no-filters", str(folder / path)
                )

    def change(path: str, old: Entry | None) -> Entry | None:
        mode = found[path].st_mode if path in found else 0
        if old and (old.mode == SUBMODULE or (old.mode == FOLDER and stat.S_ISDIR(mode))):
            return old
        if stat.S_ISLNK(mode) and os.path.basename(path).lower() != ".gitmodules":  # git refuses that
            return Entry(LINK, store.add("blob", os.fsencode(os.readlink(folder / path))))
        if not stat.S_ISREG(mode):
            return None
        with _open_file(folder, path) as file:
            if path not in converted:
                blob = store.add("blob", file.read())
            elif old and old.id == store.name_of(file, found[path].st_size):
                # It was stored against its own attributes, and is not rewritten for having been looked at.
                blob = old.id
            else:
                blob = converted[path]
        return Entry(EXECUTABLE if mode & stat.S_IXUSR else FILE, blob)

    return await edit(store, commit, paths, change)


def _status(folder: Path, path: str) -> os.stat_result | None:
    """Return a path's `lstat`, or None if it is absent. What lies beyond a link is not in the folder."""
    try:
        if any((folder / above).is_symlink() for above in ancestors(path)[1:]):
            return None
        return (folder / path).lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except PermissionError:
        raise _unreadable(path) from None


def _open_file(folder: Path, path: str) -> BufferedReader:
    try:
        return open(os.open(folder / path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
    except PermissionError:
        raise _unreadable(path) from None


def _unreadable(path: str) -> ToolError:
    return ToolError(f"Nothing was recorded: {path} cannot be read. Leave files readable by their owner.")


def _check_sizes(sizes: Mapping[str, int]) -> None:
    largest = max(sizes, key=sizes.__getitem__, default="")
    if sizes.get(largest, 0) > MAX_FILE_BYTES:
        problem = f"{largest} is larger than {MAX_FILE_BYTES >> 20} MiB"
    elif len(sizes) > MAX_STEP_FILES or sum(sizes.values()) > MAX_STEP_BYTES:
        problem = f"over {MAX_STEP_FILES:,} files or {MAX_STEP_BYTES >> 20} MiB changed, such as {largest}"
    else:
        return
    raise ToolError(f"Nothing was recorded: {problem}. Keep such files elsewhere, or in .gitignore.")
