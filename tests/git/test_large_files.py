"""A large file passes through whole, and is never held in memory."""

import random
import tracemalloc

from doggedly.git.changes import LARGE_BYTES, LargeFile
from tests.support.repos import commit_files, git, write_files

SIZE = 4 * LARGE_BYTES


async def test_changes_and_patches(repo, checkout, tmp_path):
    start = random.Random(0).randbytes(100_000)
    commit_files(checkout, {"edited.bin": start + bytes(SIZE), "gone.bin": b"gone" + bytes(SIZE)})
    base = await repo.base()
    (checkout / "gone.bin").unlink()
    write_files(
        checkout, {"edited.bin": bytes(SIZE) + start, 'a "new" é.bin': bytes(SIZE), "notes.txt": "New\n"}
    )
    (checkout / "edited.bin").chmod(0o755)
    tracemalloc.start()
    try:
        head = await repo.base(uncommitted=True)
        changes = {change.path: change for change in await repo.changes(base, head)}
        readable = await repo.diff(base, head)
        with (tmp_path / "patch").open("wb") as patch:
            await repo.write_patch(base, head, patch.write)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < SIZE
    edited = changes["edited.bin"]
    assert isinstance(edited.new, LargeFile) and edited.old != edited.new
    assert changes["notes.txt"].new == b"New\n"
    assert "+New" in readable and "Binary files a/gone.bin and /dev/null differ" in readable
    assert (await repo.read(head, ["edited.bin"], whole=True))["edited.bin"] == bytes(SIZE) + start
    git(checkout, "apply", "--cached", str(tmp_path / "patch"))
    assert git(checkout, "write-tree") == await repo.tree_id(head)


async def test_a_large_loose_object_is_packed_and_checked_out_beside_files_that_git_converts(
    repo, checkout, home
):
    noise = random.Random(0).randbytes(2 * LARGE_BYTES + 1)
    git(checkout, "config", "core.compression", "0")
    commit_files(checkout, {"noise.bin": noise, ".gitattributes": "* text=auto eol=crlf\n"})
    base = await repo.base()
    (store,) = home.glob("repos/*")
    (store / "objects/info/alternates").unlink()
    tree = await repo.tree("t", base)
    assert [(tree.path / name).read_bytes() for name in ("noise.bin", "notes.txt")] == [noise, b"notes\r\n"]
    assert await tree.commit() == base
    assert sum(pack.stat().st_size for pack in store.glob("objects/pack/*.pack")) < 1.1 * len(noise)
