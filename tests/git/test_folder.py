import asyncio
import os
import shutil

import pytest

from doggedly.base.errors import Broken, ToolError
from doggedly.git import edits
from doggedly.git.command import Git
from tests.support.repos import make_repo, write_files


async def changed(repo, old, new):
    return [change.path for change in await repo.changes(old, new)]


async def test_a_scan_takes_work_and_leaves_litter(repo, base):
    tree = await repo.tree("t", base)
    assert await tree.commit() == base and not (tree.path / ".git").exists()
    litter = ["x.log", "src/__pycache__/a.pyc", ".pytest_cache/x", "node_modules/x/y.js", "src/.git/config"]
    write_files(tree.path, {"src/a.py": "a = 2\n", "new/c.py": ""} | dict.fromkeys(litter, ""))
    (tree.path / "notes.txt").unlink()
    (tree.path / "src/b.py").chmod(0o755)
    os.mkfifo(tree.path / "pipe")
    make_repo(tree.path / "nested", {"x": "x"})
    commit = await tree.commit()
    assert await changed(repo, base, commit) == ["new/c.py", "notes.txt", "src/a.py", "src/b.py"]
    assert tree.left_out == ["nested/", "x.log"]
    assert await tree.commit() == commit


async def test_named_paths_then_a_scan(repo, base):
    tree = await repo.tree("t", base)
    write_files(tree.path, {"src/a.py": "a = 2\n", "src/b.py": "b = 2\n", "made": ""})
    first = await tree.commit(["src/a.py", "made"])
    assert await changed(repo, base, first) == ["made", "src/a.py"]
    write_files(tree.path, {"src/a.py": "a = 1\n"})
    (tree.path / "made").unlink()
    assert await changed(repo, base, await tree.commit()) == ["src/b.py"]


async def test_links_are_recorded_and_never_followed(repo, base, tmp_path):
    write_files(tmp_path, {"outside/a.py": "private"})
    tree = await repo.tree("t", base)
    shutil.rmtree(tree.path / "src")
    (tree.path / "src").symlink_to(tmp_path / "outside")
    assert await repo.read(await tree.commit(["src/a.py"]), ["src/a.py"]) == {}
    commit = await tree.commit()
    link = (await repo.changes(base, commit))[0]
    assert (link.path, link.link, link.new) == ("src", True, bytes(tmp_path / "outside"))
    assert await repo.read(commit, ["src", "src/a.py"]) == {}
    await repo.tree("t", base)
    assert (tree.path / "src/a.py").read_text() == "a = 1\n"
    assert (tmp_path / "outside/a.py").read_text() == "private"


async def test_moving_a_tree_keeps_only_ignored_files(repo, base, contents):
    tree = await repo.tree("t", base)
    before = contents(tree.path)
    write_files(tree.path, {"committed.py": ""})
    await tree.commit(["committed.py"])
    write_files(tree.path, {"src/a.py": "a = 9\n", "stray/x": "", "out/x.log": "log"})
    await repo.tree("t", base)
    assert contents(tree.path) == before | {"out/x.log": b"log"}


async def test_a_tree_is_free_only_straight_after_its_commit(repo, base, monkeypatch):
    tree = await repo.tree("t", base)
    write_files(tree.path, {"x": ""})
    commit = await tree.commit(["x"])
    with monkeypatch.context() as patch:
        patch.delattr(Git, "attempt")
        await repo.tree("t", commit)
    write_files(tree.path, {"half-done": ""})
    await repo.tree("t", commit)
    assert not (tree.path / "half-done").exists()


async def test_ignored(opened, checkout, global_config, tmp_path):
    write_files(tmp_path, {"ignore": "*.mine"})
    global_config.write_text(f"[core]\nexcludesFile = {tmp_path}/ignore\n")
    write_files(checkout, {".git/info/exclude": "/notes/\n"})
    repo = await opened(checkout)
    commit = await repo.write(await repo.base(), {"src/.gitignore": b"gen/\n!kept.log\n"})
    ignored = ["x.log", "a/__pycache__/x", "src/gen/a/b.py", "a.mine", "notes/x", ":x.log"]
    assert await repo.ignored(commit, ["new.py", "src/kept.log", *ignored, "gen/x"]) == ignored


@pytest.mark.slow
async def test_an_export_is_exactly_the_commit(repo, base, contents):
    folder = await repo.export("e", base)
    before = contents(folder)
    await asyncio.sleep(1.1)  # git compares content, not times, for files as young as its index
    await repo.export("e", base)
    kept, old = (folder / "src/b.py").stat(), (folder / "src/a.py").stat()
    write_files(folder, {"src/a.py": "a = 2\n", "x.log": "", "src/__pycache__/a.pyc": "", "src/.git/x": ""})
    os.utime(folder / "src/a.py", ns=(old.st_atime_ns, old.st_mtime_ns))
    (folder / "notes.txt").unlink()
    write_files(folder, {"notes.txt/x": ""})
    (folder / "src").chmod(0o500)
    assert contents(await repo.export("e", base)) == before
    assert (folder / "src/b.py").stat().st_mtime_ns == kept.st_mtime_ns


async def test_an_export_notices_a_change_within_the_same_second(repo, base):
    file = await repo.export("e", base) / "src/a.py"
    old = file.stat()
    file.write_text("a = 2\n")
    os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    await repo.export("e", base)
    assert file.read_text() == "a = 1\n"


async def test_a_deleted_tree_is_rebuilt_and_never_recorded(repo, base):
    tree = await repo.tree("t", base)
    await tree.commit()
    shutil.rmtree(tree.path.parent)
    assert (await repo.tree("t", base)).path.joinpath("src/a.py").exists()
    shutil.rmtree(tree.path)
    with pytest.raises(Broken, match="has gone"):
        await tree.commit()
    assert await repo.adopt("t", base) == base


async def test_adopt_takes_a_persons_edits_also_on_a_replay(opened, checkout, repo, base):
    tree = await repo.tree("t", base)
    later = await repo.write(base, {"later": b""})
    assert await repo.adopt("t", later) == await repo.adopt("never made", later) == later
    write_files(tree.path, {"src/a.py": "by hand\n"})
    repo = await opened(checkout)
    adopted = await repo.adopt("t", later)
    assert await changed(repo, later, adopted) == ["src/a.py"]
    assert await repo.adopt("t", later) == adopted
    await repo.tree("t", adopted)
    assert await repo.adopt("t", later) == adopted


@pytest.mark.slow
async def test_names_are_any_text_and_trees_run_in_parallel(repo, base, home):
    names = ["a", "A", "../../x", "", ".", "a/b", ".records", "a.export", "é" * 300]

    async def work(name):
        tree = await repo.tree(name, base)
        assert tree.path.parent == home / "trees/run"
        write_files(tree.path, {"name": name})
        return (await repo.read(await tree.commit(), ["name"]))["name"].decode()

    assert await asyncio.gather(*map(work, names)) == names


async def test_too_much_is_refused(repo, base, monkeypatch):
    tree = await repo.tree("t", base)
    with (tree.path / "huge").open("wb") as file:
        file.truncate(101 << 20)
    with pytest.raises(ToolError, match="huge is larger than 100 MiB"):
        await tree.commit()
    monkeypatch.setattr(edits, "MAX_STEP_FILES", 2)
    write_files((await repo.tree("t", base)).path, dict.fromkeys("abc", ""))
    with pytest.raises(ToolError, match="over 2 files"):
        await tree.commit()
