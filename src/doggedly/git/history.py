"""A git folder that commands may read: one commit's history and tags, and nothing else of the user's.

It has none of their settings, remotes or other branches, and no content of a file that may hold a secret.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from doggedly.base.disk import get, in_thread, locked, put, remove
from doggedly.base.errors import DoggedlyError
from doggedly.base.secrets import is_secret_file
from doggedly.git.checkout import Checkout, find_checkout
from doggedly.git.command import Git, split
from doggedly.git.store import Store

MAX_DEPTH = 5000
"""Commits of the main line. Fewer are taken if they merge more than MAX_COMMITS."""
MAX_COMMITS = 20_000
MAX_FILE_BYTES = 2 << 20
_MAX_PACKS = 50
_COMMITS = "doggedly-commits"
_WITHHELD = b"This file is large or may hold secrets, so its history is withheld.\n"
_CONFIG = "[core]\nrepositoryformatversion = {version}\nbare = false\n[gc]\nauto = 0\n"


async def history(store: Store, checkout: Checkout | None, commit: str) -> Path:
    """Return a commit's history folder. It is made once, from an ancestor's folder where there is one."""
    folder = store.path / "history" / commit
    async with locked(store.path / "locks" / "history") as lock:
        git = store.git.holding(lock)
        if not folder.exists():
            draft = folder.with_name("draft")
            await in_thread(lambda: _start(draft, store.algorithm, commit))
            await _fill(git, store, draft, commit)
            await in_thread(lambda: draft.rename(folder))
        os.utime(folder)  # `gc` goes by the last use
        if checkout:
            await _add_tags(git, checkout, folder)
    return folder


async def checkouts(checkout: Checkout) -> dict[Path, list[str]]:
    """Map the checkout, and the main one if it is a linked worktree, to their ignored paths."""
    found = [checkout]
    if checkout.own.resolve() != checkout.common and checkout.common.name == ".git":
        with suppress(DoggedlyError):  # a bare repository has worktrees too, and no main checkout
            found.append(await find_checkout(checkout.common.parent))
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {
        each.top: [path.removesuffix("/") for path in split(await each.git("ls-files", *options))]
        for each in found
    }


def _start(draft: Path, algorithm: str, commit: str) -> None:
    remove(draft)
    for name in ("objects/pack", "refs/replace"):
        (draft / name).mkdir(parents=True)
    extension = "" if algorithm == "sha1" else f"[extensions]\nobjectformat = {algorithm}\n"
    (draft / "config").write_text(_CONFIG.format(version=1 if extension else 0) + extension)
    (draft / "HEAD").write_text(f"{commit}\n")


async def _fill(git: Git, store: Store, draft: Path, commit: str) -> None:
    line = await _lines(git, "rev-list", "--first-parent", f"--max-count={MAX_DEPTH + 1}", commit)
    earlier = next((draft.with_name(name) for name in line if draft.with_name(name).exists()), None)
    if not (earlier and await _extend(git, store, draft, commit, earlier)):
        for depth in (MAX_DEPTH, MAX_DEPTH // 10, 1):
            parents = await _parents(git, commit, *(f"^{name}" for name in line[depth : depth + 1]))
            if len(parents) <= MAX_COMMITS:
                break
        cut = {name for name, its in parents.items() if set(its) - parents.keys()}
        cut |= parents.keys() & get(store.path / "shallow").decode().split()
        if cut:
            put(draft / "shallow", _as_input(sorted(cut)))
        await _add_objects(git, store, draft, "--no-walk", list(parents))
        put(draft / _COMMITS, _as_input(list(parents)))
    await git.using(GIT_INDEX_FILE=str(draft / "index"))("read-tree", commit)


async def _extend(git: Git, store: Store, draft: Path, commit: str, earlier: Path) -> bool:
    """Fill `draft` from `earlier`. Returns False if the new commits reach back past what that holds."""
    known = get(earlier / _COMMITS).decode().split()
    parents = await _parents(git, commit, f"^{earlier.name}")
    packs = list(earlier.glob("objects/pack/*"))
    whole = {parent for its in parents.values() for parent in its} <= {*known, *parents}
    if not whole or not all(parents.values()) or len(packs) > 3 * _MAX_PACKS:
        return False

    def borrow() -> None:
        for pack in packs:
            os.link(pack, draft / pack.relative_to(earlier))
        for file in [*earlier.glob("shallow"), *earlier.glob("refs/replace/*")]:
            shutil.copyfile(file, draft / file.relative_to(earlier))

    await in_thread(borrow)
    await _add_objects(git, store, draft, "--do-walk", [commit, f"^{earlier.name}"])
    put(draft / _COMMITS, _as_input([*parents, *known]))
    return True


async def _add_objects(git: Git, store: Store, draft: Path, walk: str, revisions: Sequence[str]) -> None:
    """Pack the revisions' objects.

    A partial clone lacks old files. A secret or large one is replaced, so that `log -p` still works.
    """
    options = ("--objects", "--missing=allow-any", f"--filter=blob:limit={MAX_FILE_BYTES}")
    rows = await _lines(git, "rev-list", *options, "--filter-print-omitted", walk, "--stdin", feed=revisions)
    suspects = [name for name, _, path in (row.partition(" ") for row in rows) if is_secret_file(path)]
    suspects += [row[1:] for row in rows if row.startswith("~")]
    kinds = await _lines(git, "cat-file", "--batch-check", feed=suspects) if suspects else []
    withheld = {name for name, *facts in map(str.split, kinds) if facts[0] == "blob" and facts[1] != "0"}
    listed = [row for row in rows if not row.startswith("~") and row.partition(" ")[0] not in withheld]
    if withheld:
        stand_in = await in_thread(lambda: store.add("blob", _WITHHELD))
        listed.append(stand_in)
        for name in withheld:
            put(draft / "refs/replace" / name, _as_input([stand_in]))
    await _pack(git, draft, listed)


async def _add_tags(git: Git, checkout: Checkout, folder: Path) -> None:
    """Copy the tags of the folder's commits. It runs every time, since a tag may be made or fetched later."""
    form = "--format=%(objectname) %(refname) %(*objectname)"
    tags = [row.split(" ") for row in await _lines(checkout.git, "for-each-ref", form, "refs/tags")]
    commits = set(get(folder / _COMMITS).decode().split())
    rows = [(name, ref, target) for name, ref, target in tags if (target or name) in commits]
    refs = _as_input([f"{name} {ref}" for name, ref, _ in rows])
    if refs != get(folder / "packed-refs"):
        await _pack(git, folder, [name for name, _, target in rows if target])
        put(folder / "packed-refs", refs)


async def _pack(git: Git, folder: Path, objects: Sequence[str]) -> None:
    options = ("--quiet", "--non-empty", "--window=0", "--compression=1", "--delta-base-offset")
    await git("pack-objects", *options, str(folder / "objects/pack/pack"), feed=_as_input(objects))


async def _parents(git: Git, *revisions: str) -> dict[str, list[str]]:
    rows = [row.split() for row in await _lines(git, "rev-list", "--parents", *revisions)]
    return {row[0]: row[1:] for row in rows}


async def _lines(git: Git, *args: str, feed: Sequence[str] = ()) -> list[str]:
    return os.fsdecode(await git(*args, feed=_as_input(feed))).split("\n")[:-1]


def _as_input(lines: Sequence[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))
