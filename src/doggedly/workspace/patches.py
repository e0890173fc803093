"""Writing the difference between two commits as a patch, without holding any large file in memory."""

import base64
import string
import zlib

from doggedly.workspace.git import Sink, split
from doggedly.workspace.store import Entry, Store

_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()  # a line's first character
_LINE = len(_LENGTHS)


async def write_patch(store: Store, old: str, new: str, write: Sink, *, exact: bool) -> None:
    """Git would load a large file whole, so those come last, as binary files. `exact` adds their content."""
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
        end = len(pending) if last else len(pending) - len(pending) % _LINE
        text, width = base64.b85encode(pending[:end], pad=True), _LINE // 4 * 5
        lines = (
            b"%c%s\n" % (_LENGTHS[min(end - start, _LINE) - 1], text[at : at + width])
            for start, at in zip(range(0, end, _LINE), range(0, len(text), width), strict=True)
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
