"""Repositories as they really are."""

import os

import pytest

from doggedly.base.errors import DoggedlyError
from tests.support.repos import git, make_repo, write_files


async def deliver(repo):
    """A whole run, in small."""
    base = await repo.base()
    await repo.warnings(base)
    tree = await repo.tree("t", base)
    write_files(tree.path, {"added.txt": "one\r\n$Id$\n"})
    merged = await repo.merge(base, await tree.commit(), await repo.write(base, {"other": b"x"}))
    assert "+one" in await repo.diff(base, merged.commit)
    assert (await repo.export("e", merged.commit) / "added.txt").read_bytes().startswith(b"one\r\n$Id")
    commit = await repo.squash(merged.commit, parent=base, message="Add", time=0)
    await repo.publish("doggedly/run", commit)
    return commit


async def test_what_cannot_be_used_is_explained(opened, tmp_path, checkout, monkeypatch):
    (tmp_path / "plain").mkdir()
    git(tmp_path, "init", "empty")
    git(tmp_path, "init", "--bare", "bare")
    cases = {"absent": "not a folder", "plain": "git init", "empty": "no commits", "bare": "bare repository"}
    for name, message in (cases | {checkout / ".git": "inside a git folder"}).items():
        with pytest.raises(DoggedlyError, match=message):
            await opened(tmp_path / name)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DoggedlyError, match="git is not installed"):
        await opened(checkout)
    write_files(tmp_path, {"git": "#!/bin/sh\necho git version 2.34.1\n"})
    (tmp_path / "git").chmod(0o755)
    with pytest.raises(DoggedlyError, match=r"too old \(2.34\)"):
        await opened(checkout)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["subfolder", "detached", "linked", "shallow", "sha256", "sparse", "in a hook"]
)
async def test_kinds_of_checkout(opened, checkout, tmp_path, monkeypatch, kind):
    git(checkout, "commit", "--allow-empty", "-m", "Second")
    other = tmp_path / "other"
    if kind == "detached":
        git(checkout, "switch", "--detach")
    elif kind == "linked":
        git(checkout, "worktree", "add", str(other))
    elif kind == "shallow":
        git(tmp_path, "clone", "--depth=1", checkout.as_uri(), "other")
    elif kind == "sha256":
        git(tmp_path, "init", "--object-format=sha256", "other")
        git(other, "commit", "--allow-empty", "-m", "Start")
    elif kind == "sparse":
        git(checkout, "sparse-checkout", "set", "nothing")
    elif kind == "in a hook":
        monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    top = other if other.exists() else checkout
    repo = await opened(top / "src" if kind == "subfolder" else top)
    assert repo.path == top
    assert await repo.base(uncommitted=True) == git(top, "rev-parse", "HEAD")
    assert await deliver(repo) == git(top, "rev-parse", "doggedly/run")
    assert git(top, "fsck", "--strict") == ""


@pytest.mark.slow
async def test_a_partial_clone_that_lacks_files_is_explained(opened, checkout, tmp_path):
    git(checkout, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", checkout.as_uri(), "whole")
    assert await deliver(await opened(tmp_path / "whole"))
    git(tmp_path, "clone", "--filter=blob:none", "--sparse", checkout.as_uri(), "part")
    with pytest.raises(DoggedlyError, match="sparse-checkout disable"):
        await (await opened(tmp_path / "part")).base()


async def test_uncommitted_work_is_left_alone_or_copied(opened, checkout, contents):
    write_files(checkout, {"notes.txt": "stashed"})
    git(checkout, "stash")
    write_files(checkout, {"staged": "s"})
    git(checkout, "add", "staged")
    write_files(checkout, {"src/a.py": "edited", "new/x": "n", "x.log": "", ".env": "", "k/id_rsa": ""})
    write_files(checkout, {".env.example": "", "src/__pycache__/a.pyc": "", ".venv/bin/python": ""})
    (checkout / "src/b.py").unlink()
    before = contents(checkout)
    repo = await opened(checkout)
    head, snapshot = await repo.base(), await repo.base(uncommitted=True)
    taken = [change.path for change in await repo.changes(head, snapshot)]
    assert taken == [".env.example", "new/x", "src/a.py", "src/b.py", "staged"]
    assert "5 uncommitted files" in (await repo.warnings(head))[0]
    assert ".env, k/id_rsa" in (await repo.warnings(snapshot))[0]
    assert contents(checkout) == before
    await deliver(repo)
    assert before.items() <= contents(checkout).items()


@pytest.mark.slow
async def test_no_program_of_the_repository_runs(opened, checkout, arm):
    sprung = arm(checkout)
    write_files(checkout, {"notes.txt": "plain\n", "src/a.py": "a = 2\n"})
    repo = await opened(checkout)
    await deliver(repo)
    base, snapshot = await repo.base(), await repo.base(uncommitted=True)
    assert [change.path for change in await repo.changes(base, snapshot)] == ["src/a.py"]
    assert (await repo.export("e", snapshot) / "src/b.py").read_bytes() == b"b = 1\r\n"
    assert (await repo.merge(base, snapshot, await repo.write(base, {"src/a.py": b"3"}))).conflicts
    assert not sprung.exists()
    git(checkout, "status")
    assert sprung.exists()


async def test_lfs_is_announced(opened, tmp_path):
    repo = await opened(make_repo(tmp_path / "r", {".gitattributes": "*.bin filter=lfs -text\n"}))
    assert "LFS" in (await repo.warnings(await repo.base()))[0]


async def test_submodules(opened, checkout, tmp_path):
    library = make_repo(tmp_path / "library", {"lib.py": "lib\n"})
    git(checkout, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor/lib")
    git(checkout, "commit", "-m", "Vendor")
    repo = await opened(checkout)
    base = await repo.base()
    assert "supplied as committed" in (await repo.warnings(base))[0]
    for _ in range(2):
        folder = await repo.export("e", base) / "vendor/lib"
        assert os.listdir(folder) == ["lib.py"] and (folder / "lib.py").read_text() == "lib\n"
        write_files(folder, {"lib.py": "bad\n", "extra": ""})
    tree = await repo.tree("t", base)
    write_files(tree.path, {"vendor/lib/lib.py": "edited"})
    assert await tree.commit() == base
    assert await repo.read(base, ["vendor/lib", "vendor/lib/lib.py"]) == {}
    await deliver(repo)

    git(tmp_path, "clone", str(checkout), "clone")
    repo = await opened(tmp_path / "clone")
    assert "submodule update" in (await repo.warnings(await repo.base()))[0]
    assert os.listdir(await repo.export("e", base) / "vendor/lib") == []
