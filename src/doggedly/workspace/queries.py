"""Reading commits: searching one, comparing two, and their history."""

import asyncio
import itertools
import os
import re

from doggedly.core.errors import Broken, ToolError
from doggedly.core.ports.workspace import Change, LogEntry
from doggedly.core.text import one_line, storable
from doggedly.workspace.git import Git, split
from doggedly.workspace.store import LINK, STEP_AUTHOR, SUBMODULE, Store

SEARCH_SECONDS = 60
MAX_PATTERN = 10_000
MAX_SEARCH_BYTES = 8 << 20
MAX_LINE = 2000

_HIT = re.compile(rb"([^\0]+)\0(\d+)\0([^\n]*)\n?")


async def search(
    store: Store, commit: str, pattern: str, under: str, limit: int
) -> list[tuple[str, int, str]]:
    hits = await grep(store.git, pattern, limit, commit, "--", _inside(under))
    return [(path.removeprefix(f"{commit}:"), row, line) for path, row, line in hits]


async def grep(git: Git, pattern: str, limit: int, *where: str) -> list[tuple[str, int, str]]:
    if len(pattern) > MAX_PATTERN or storable(pattern) != pattern or "\n" in pattern:
        raise ToolError(f"A pattern is one line of text, of at most {MAX_PATTERN:,} characters.")
    git = git.using(GIT_LITERAL_PATHSPECS="1")
    args = ("-I", "-n", "-z", f"--max-count={limit}", "-e", pattern, *where)
    try:
        async with asyncio.timeout(SEARCH_SECONDS):
            result = await git.attempt("grep", "-P", *args, enough=MAX_SEARCH_BYTES)
            if b"USE_LIBPCRE" in result.errors:  # this git was built without Perl's syntax
                result = await git.attempt("grep", "-E", *args, enough=MAX_SEARCH_BYTES)
    except TimeoutError:
        raise ToolError(f"The search took over {SEARCH_SECONDS} seconds. Use a simpler pattern.") from None
    if b"unable to" in result.errors and b"-e option" not in result.errors:
        raise Broken(f"Cannot search {git.folder}: {result.complaint}. Restore it, or start a new run.")
    if result.code not in (0, 1):
        raise ToolError(f"That is not a usable regular expression: {result.complaint}.")
    return [
        (os.fsdecode(hit[1]), int(hit[2]), storable(hit[3].decode(errors="replace").rstrip("\r")[:MAX_LINE]))
        for hit, _ in zip(_HIT.finditer(result.output), range(limit), strict=False)
    ]


async def changes(store: Store, old: str, new: str) -> list[Change]:
    fields = split(await store.compare(old, new, "-r", "-z", "--no-renames"))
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
    output = await store.compare(old, new, form, "-M", "--no-ext-diff", "--no-textconv")
    return output.decode(errors="surrogateescape") if exact else storable(output.decode(errors="replace"))


async def merge_base(store: Store, one: str, other: str) -> str | None:
    result = await store.git.attempt("merge-base", one, other)
    if result.code not in (0, 1):
        raise _no_history(result.complaint)
    return result.output.decode().strip() or None


async def log(store: Store, commit: str, since: str | None, path: str, limit: int) -> list[LogEntry]:
    git = store.git.using(GIT_LITERAL_PATHSPECS="1")
    form = ("-z", "--date=raw", "--format=%H%x00%as%x00%an%x00%s%x00%an <%ae> %ad")
    scope = (commit, *([f"^{since}"] if since else []), "--", *([_inside(path)] if path else []))
    entries: list[LogEntry] = []
    page = limit + 100  # a run's own steps come first, and are passed over
    for skipped in itertools.count(0, page):
        result = await git.attempt("log", *form, f"--skip={skipped}", f"--max-count={page}", *scope)
        if result.code:
            raise _no_history(result.complaint)
        fields = [storable(field) for field in split(result.output)]
        rows = [fields[at : at + 5] for at in range(0, len(fields), 5)]
        entries += [
            LogEntry(id=name, date=date, author=one_line(author), subject=one_line(subject, 200))
            for name, date, author, subject, signature in rows
            if signature != STEP_AUTHOR
        ]
        if len(entries) >= limit or len(rows) < page:
            break
    return entries[:limit]


def _inside(path: str) -> str:
    path = os.path.normpath(path)
    if path.split("/")[0] in ("", "..") or len(path) > 4096 or "\0" in path:
        raise ToolError("Name a file or folder of the repository, by its relative path.")
    return path


def _no_history(complaint: str) -> Broken:
    return Broken(f"Cannot read the history: {complaint}. Fetch it into the repository, and retry.")
