"""Reading commits: searching one, comparing two, writing their patch, and listing their history."""

import asyncio
import base64
import codecs
import itertools
import os
import re
import string
import zlib
from collections.abc import Iterable

from doggedly.base.errors import Broken, ToolError
from doggedly.base.text import one_line, storable
from doggedly.git.changes import FileChange, LogEntry
from doggedly.git.command import Git, Sink, StopReading, split
from doggedly.git.store import LINK, STEP_AUTHOR, SUBMODULE, Entry, Store

_BASE85_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()  # a line's first character
_BASE85_LINE_BYTES = len(_BASE85_LENGTHS)

SEARCH_SECONDS = 60
MAX_PATTERN = 10_000
MAX_HIT_CHARS = 2000

_HIT = re.compile(rb"([^\0]+)\0(\d+)\0")


async def write_patch(store: Store, old: str, new: str, write: Sink, *, exact: bool) -> None:
    """Write a patch.

    Git would load a large file whole, so those come last, as binary, with content if `exact`.
    """
    large = await _large_changes(store, old, new)
    options = ("--binary" if exact else "--patch", "-M", "--no-ext-diff", "--no-textconv")
    others = (f":(exclude,literal){path}" for path in large)
    await store.git.stream("diff-tree", *options, old, new, "--", *others, into=write)
    for path, (before, after) in large.items():
        listed = await store.git("diff-tree", "-r", "--name-only", old, new, "--", f":(literal){path}")
        name = listed.removesuffix(b"\n")  # in quotes, if git would put it in them
        a, b = (b'"' + side + name[1:] if name.startswith(b'"') else side + name for side in (b"a/", b"b/"))
        write(b"diff --git %s %s\n%s" % (a, b, _modes_and_ids(before, after).encode()))
        if exact:
            write(b"GIT binary patch\n")
            for side in (after, before):
                await _write_literal(store, side, write)
        else:
            a, b = a if before.is_file else b"/dev/null", b if after.is_file else b"/dev/null"
            write(b"Binary files %s and %s differ\n" % (a, b))


async def _large_changes(store: Store, old: str, new: str) -> dict[str, tuple[Entry, Entry]]:
    """Find the large files that were added, changed or deleted. Git needs no content for one that moved."""
    rows = await changed_entries(store, old, new)
    moved = {before.id for before, _ in rows.values()} & {after.id for _, after in rows.values()}
    large = await store.large_among(side.id for row in rows.values() for side in row if side.is_file)
    return {
        path: row
        for path, row in rows.items()
        if any(side.id in large and side.id not in moved for side in row)
        and all(side.is_file or side.mode == "000000" for side in row)
        and not any(other.startswith(f"{path}/") for other in rows)
    }


async def changed_entries(store: Store, old: str, new: str) -> dict[str, tuple[Entry, Entry]]:
    """Map each path that differs to what it was and what it is. An absent side has the mode 000000."""
    fields = split(await store.compare(old, new, "-r", "-z", "--no-renames"))
    rows = ((path, *head[1:].split()[:4]) for head, path in zip(fields[::2], fields[1::2], strict=True))
    return {path: (Entry(was, before), Entry(now, after)) for path, was, now, before, after in rows}


def _modes_and_ids(before: Entry, after: Entry) -> str:
    ids = f"index {before.id}..{after.id}"
    if not before.is_file:
        return f"new file mode {after.mode}\n{ids}\n"
    if not after.is_file:
        return f"deleted file mode {before.mode}\n{ids}\n"
    if before.mode != after.mode:
        return f"old mode {before.mode}\nnew mode {after.mode}\n{ids}\n"
    return f"{ids} {after.mode}\n"


async def _write_literal(store: Store, file: Entry, write: Sink) -> None:
    """Write a file's content as git does: compressed, in lines of base 85."""
    packer, pending = zlib.compressobj(1), bytearray()

    def write_lines(packed: bytes, *, last: bool = False) -> None:
        pending.extend(packed)
        end = len(pending) if last else len(pending) - len(pending) % _BASE85_LINE_BYTES
        text, width = base64.b85encode(pending[:end], pad=True), _BASE85_LINE_BYTES // 4 * 5
        lines = (
            b"%c%s\n" % (_BASE85_LENGTHS[min(end - start, _BASE85_LINE_BYTES) - 1], text[at : at + width])
            for start, at in zip(range(0, end, _BASE85_LINE_BYTES), range(0, len(text), width), strict=True)
        )
        write(b"".join(lines))
        del pending[:end]

    write(b"literal %s\n" % ((await store.git("cat-file", "-s", file.id)).strip() if file.is_file else b"0"))
    if file.is_file:
        await store.git.stream(
            "cat-file", "blob", file.id, into=lambda data: write_lines(packer.compress(data))
        )
    write_lines(packer.flush(), last=True)
    write(b"\n")


class _Hits:
    """Takes `git grep`'s output as it comes, and keeps only the start of a line, however long that is."""

    def __init__(self, limit: int) -> None:
        self.found: list[tuple[str, int, str]] = []
        self._limit = limit
        self._pending = b""

    def take(self, data: bytes) -> None:
        data, at = self._pending + data, 0
        while hit := _HIT.match(data, at):
            end = data.find(b"\n", hit.end())
            if end < 0:
                data = data[: hit.end() + 4 * MAX_HIT_CHARS]
                break
            line = data[hit.end() : end].decode(errors="replace").rstrip("\r")[:MAX_HIT_CHARS]
            self.found.append((os.fsdecode(hit[1]), int(hit[2]), storable(line)))
            if len(self.found) >= self._limit:
                raise StopReading
            at = end + 1
        self._pending = data[at:]


async def search(
    store: Store, commit: str, pattern: str, under: str, limit: int
) -> list[tuple[str, int, str]]:
    hits = await grep(
        store.git, pattern, limit, commit, "--", *_pathspecs(under, await store.large_files(commit))
    )
    return [(path.removeprefix(f"{commit}:"), row, line) for path, row, line in hits]


async def unsearched(store: Store, commit: str, under: str) -> list[str]:
    """List the files that may hold text, and that `search` passes over: large ones, and those in UTF-16."""
    large, marks = await store.large_files(commit), (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    pattern = os.fsdecode(b"^(%s|%s)" % marks)
    listed = await store.git.attempt("grep", "-alzE", "-e", pattern, commit, "--", *_pathspecs(under, large))
    suspects = await store.entries(commit, [path.removeprefix(f"{commit}:") for path in split(listed.output)])
    contents = await store.contents(entry.id for entry in suspects.values())
    wide = [path for path, entry in suspects.items() if contents[entry.id].startswith(marks)]
    return [path for path in large if not under or f"{path}/".startswith(f"{under}/")] + wide


def _pathspecs(under: str, large: Iterable[str]) -> list[str]:
    return [f":(literal){_checked_path(under)}", *(f":(exclude,literal){path}" for path in large)]


async def grep(git: Git, pattern: str, limit: int, *where: str) -> list[tuple[str, int, str]]:
    if len(pattern) > MAX_PATTERN or storable(pattern) != pattern or "\n" in pattern:
        raise ToolError(f"A pattern is one line of text, of at most {MAX_PATTERN:,} characters.")
    hits = _Hits(limit)
    args = ("-I", "-n", "-z", f"--max-count={limit}", "-e", pattern, *where)
    try:
        async with asyncio.timeout(SEARCH_SECONDS):
            result = await git.attempt("grep", "-P", *args, into=hits.take)
            if b"USE_LIBPCRE" in result.errors:  # this git was built without Perl's syntax
                result = await git.attempt("grep", "-E", *args, into=hits.take)
    except TimeoutError:
        raise ToolError(f"The search took over {SEARCH_SECONDS} seconds. Use a simpler pattern.") from None
    if b"unable to" in result.errors and b"-e option" not in result.errors:
        raise Broken(f"Cannot search {git.folder}: {result.complaint}. Restore it, or start a new run.")
    if result.code not in (0, 1):
        raise ToolError(f"That is not a usable regular expression: {result.complaint}.")
    return hits.found


async def changes(store: Store, old: str, new: str) -> list[FileChange]:
    rows = await changed_entries(store, old, new)
    sides = [side for row in rows.values() for side in row]
    contents = await store.contents(side.id for side in sides if side.mode not in ("000000", SUBMODULE))

    def content(side: Entry) -> bytes | None:
        return f"Subproject commit {side.id}\n".encode() if side.mode == SUBMODULE else contents.get(side.id)

    return [
        FileChange(path=path, old=content(before), new=content(after), link=after.mode == LINK)
        for path, (before, after) in rows.items()
    ]


async def merge_base(store: Store, one: str, other: str) -> str | None:
    result = await store.git.attempt("merge-base", one, other)
    if result.code not in (0, 1):
        raise _no_history(result.complaint)
    return result.output.decode().strip() or None


async def log(store: Store, commit: str, since: str | None, path: str, limit: int) -> list[LogEntry]:
    git = store.git.using(GIT_LITERAL_PATHSPECS="1")
    form = ("-z", "--date=raw", "--format=%H%x00%as%x00%an%x00%s%x00%an <%ae> %ad")
    scope = (commit, *([f"^{since}"] if since else []), "--", *([_checked_path(path)] if path else []))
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


def _checked_path(path: str) -> str:
    path = os.path.normpath(path)
    if path.split("/")[0] in ("", "..") or len(path) > 4096 or "\0" in path:
        raise ToolError("Name a file or folder of the repository, by its relative path.")
    return path


def _no_history(complaint: str) -> Broken:
    return Broken(f"Cannot read the history: {complaint}. Fetch it into the repository, and retry.")
