"""Putting a run's commits on a target, away from the user's files: no merge driver runs, and a conflict
leaves no trace.
"""

import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from doggedly.core.errors import Conflict
from doggedly.core.text import storable
from doggedly.workspace.checkout import Checkout, receive
from doggedly.workspace.commits import read_commit
from doggedly.workspace.disk import disk_errors
from doggedly.workspace.notices import some
from doggedly.workspace.store import Store


class Conflicting(Conflict):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"There are conflicts in {some(paths)}.")
        self.paths = some(paths)


async def merged(checkout: Checkout, head: str, tip: str, message: str) -> str:
    """`tip` if it descends from `head`, and otherwise a merge commit."""
    if await checkout.merge_base(head, tip) == head:
        return tip
    async with _scratch(checkout) as store:
        root, conflicts = await store.merge(head, tip)
        if conflicts:
            raise Conflicting(conflicts)
        commit = store.add_commit(root, head, tip, message=message, by=_now(checkout))
        await receive(checkout.git, store, commit)
    return commit


async def replayed(checkout: Checkout, head: str, start: str, tip: str) -> str:
    """Copies of the commits after `start`, on `head`. One that conflicts by itself joins the next."""
    names = (await checkout.git.line("rev-list", "--reverse", "--first-parent", tip, f"^{start}")).split()
    last = head
    messages: list[str] = []
    async with _scratch(checkout) as store:
        for name in names:
            root, conflicts = await store.merge_changes(start, head, name)
            if conflicts and name == tip:
                raise Conflicting(conflicts)
            commit = await read_commit(checkout, name)
            messages.append(commit.message.strip())
            if not conflicts and [root] != await store.roots(last):
                last = store.add_commit(root, last, message="\n\n".join(messages), by=commit.author)
                messages = []
        if last != head:
            await receive(checkout.git, store, last)
    return last


async def squashed(checkout: Checkout, parent: str, commit: str, message: str) -> str:
    """The files of `commit`, as one commit."""
    async with _scratch(checkout) as store:
        (root,) = await store.roots(commit)
        made = store.add_commit(root, parent, message=storable(message).strip(), by=_now(checkout))
        await receive(checkout.git, store, made)
    return made


@asynccontextmanager
async def _scratch(checkout: Checkout) -> AsyncIterator[Store]:
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as folder:
        store = Store(Path(folder), checkout.algorithm)
        store.create(checkout.common)
        yield store


def _now(checkout: Checkout) -> str:
    return f"{checkout.identity} {int(time.time())} {time.strftime('%z')}"
