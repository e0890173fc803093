"""Reading commits: searching one, and comparing two."""

import asyncio
import os
import re

from doggedly.core.errors import Broken, ToolError
from doggedly.core.ports.workspace import Change
from doggedly.core.text import storable
from doggedly.workspace.git import split
from doggedly.workspace.store import LINK, SUBMODULE, Store

SEARCH_SECONDS = 60
MAX_PATTERN = 10_000
MAX_SEARCH_BYTES = 8 << 20
MAX_LINE = 2000

_HIT = re.compile(rb"[0-9a-f]+:([^\0]+)\0(\d+)\0([^\n]*)\n?")


async def search(
    store: Store, commit: str, pattern: str, under: str, limit: int
) -> list[tuple[str, int, str]]:
    if len(pattern) > MAX_PATTERN or storable(pattern) != pattern or "\n" in pattern or "\0" in under:
        raise ToolError(f"A pattern is one line of text, of at most {MAX_PATTERN:,} characters.")
    under = os.path.normpath(under)
    if under.split("/")[0] in ("", "..") or len(under) > 4096:
        raise ToolError("Search under a folder of the repository, given as a relative path.")
    git = store.git.using(GIT_LITERAL_PATHSPECS="1")
    args = ("-I", "-n", "-z", f"--max-count={limit}", "-e", pattern, commit, "--", under)
    try:
        async with asyncio.timeout(SEARCH_SECONDS):
            result = await git.attempt("grep", "-P", *args, enough=MAX_SEARCH_BYTES)
            if b"USE_LIBPCRE" in result.errors:  # this git was built without Perl's syntax
                result = await git.attempt("grep", "-E", *args, enough=MAX_SEARCH_BYTES)
    except TimeoutError:
        raise ToolError(f"The search took over {SEARCH_SECONDS} seconds. Use a simpler pattern.") from None
    if b"unable to" in result.errors and b"-e option" not in result.errors:
        raise Broken(f"Cannot search {store.path}: {result.complaint}. Restore it, or start a new run.")
    if result.code not in (0, 1):
        raise ToolError(f"That is not a usable regular expression: {result.complaint}.")
    return [
        (os.fsdecode(hit[1]), int(hit[2]), storable(hit[3].decode(errors="replace").rstrip("\r")[:MAX_LINE]))
        for hit, _ in zip(_HIT.finditer(result.output), range(limit), strict=False)
    ]


async def changes(store: Store, old: str, new: str) -> list[Change]:
    fields = split(await store.git("diff-tree", "-r", "-z", "--no-renames", old, new))
    rows = [(path, *head[1:].split()[:4]) for head, path in zip(fields[::2], fields[1::2], strict=True)]
    sides = [side for _, *row in rows for side in ((row[0], row[2]), (row[1], row[3]))]
    contents = await store.contents(name for mode, name in sides if mode not in ("000000", SUBMODULE))

    def content(mode: str, name: str) -> bytes | None:
        return f"Subproject commit {name}\n".encode() if mode == SUBMODULE else contents.get(name)

    return [
        Change(path=path, old=content(old_mode, before), new=content(new_mode, after), link=new_mode == LINK)
        for path, old_mode, new_mode, before, after in rows
    ]


async def diff(store: Store, old: str, new: str, *, exact: bool) -> str:
    form = "--binary" if exact else "--patch"
    output = await store.git("diff-tree", form, "-M", "--no-ext-diff", "--no-textconv", old, new)
    return output.decode(errors="surrogateescape") if exact else storable(output.decode(errors="replace"))
