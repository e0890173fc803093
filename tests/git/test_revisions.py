import pytest

from doggedly.base.errors import DoggedlyError, ToolError
from tests.support.repos import commit_files, git, make_repo


async def test_every_way_to_name_a_commit(repo, base, checkout):
    git(checkout, "tag", "-am", "One", "v1")
    git(checkout, "update-ref", "refs/remotes/origin/main", base)
    commit_files(checkout, {"two": "2"}, "Two")
    third = commit_files(checkout, {"three": "3"}, "Three")
    for revision in ("v1", "HEAD~2", "origin/main", base, base[:8], ":/Start"):
        assert await repo.resolve(revision) == base
    assert await repo.resolve("main") == await repo.resolve("@") == third


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("revision", "cause"),
    [
        *((revision, "is a range") for revision in ("main..main", "main...main", "^main", "main^!")),
        *((revision, "no commit named") for revision in ("nope", "--all", "-h", "HEAD~9", "0" * 40)),
        *((revision, "not a revision") for revision in ("", "a\0b", "x" * 2000)),
        ("HEAD:src", "a file or a folder"),
        ("theirs", "write origin/theirs"),
    ],
)
async def test_what_names_no_commit(opened, checkout, revision, cause):
    git(checkout, "remote", "add", "origin", str(checkout))
    git(checkout, "update-ref", "refs/remotes/origin/theirs", "HEAD")
    with pytest.raises(DoggedlyError, match=cause):
        await (await opened(checkout)).resolve(revision)


async def test_a_shallow_clone_and_an_unborn_head(opened, checkout, tmp_path):
    commit_files(checkout, {"two": "2"}, "Two")
    git(tmp_path, "clone", "--depth=1", checkout.as_uri(), "shallow")
    repo = await opened(tmp_path / "shallow")
    assert [entry.subject for entry in await repo.log(await repo.resolve("HEAD"))] == ["Two"]
    with pytest.raises(DoggedlyError, match="--unshallow"):
        await repo.resolve("HEAD~1")
    git(tmp_path, "init", "unborn")
    with pytest.raises(DoggedlyError, match="no commits"):
        await (await opened(tmp_path / "unborn")).resolve("HEAD")


async def test_a_resolved_commit_outlives_gc(repo, checkout):
    git(checkout, "switch", "-c", "side")
    side = commit_files(checkout, {"side": "s"}, "Side")
    assert await repo.resolve("side") == side
    git(checkout, "switch", "main")
    git(checkout, "branch", "-D", "side")
    git(checkout, "reflog", "expire", "--expire=now", "--all")
    git(checkout, "gc", "--prune=now")
    assert await repo.read(await repo.resolve(side), ["side"]) == {"side": b"s"}


async def test_default_and_current_branch(opened, checkout, tmp_path):
    async def branches(path):
        repo = await opened(path)
        return await repo.default_branch(), await repo.current_branch()

    git(checkout, "switch", "-c", "stable")
    assert await branches(checkout) == ("main", "stable")
    git(tmp_path, "clone", str(checkout), "clone")
    git(tmp_path / "clone", "switch", "--detach")
    assert await branches(tmp_path / "clone") == ("origin/stable", None)
    git(tmp_path / "clone", "remote", "set-head", "origin", "--delete")
    assert await branches(tmp_path / "clone") == ("origin/main", None)
    git(checkout, "branch", "-m", "main", "odd")
    assert await branches(checkout) == (None, "stable")
    git(checkout, "config", "init.defaultBranch", "odd")
    git(checkout, "tag", "odd")
    assert await branches(checkout) == ("heads/odd", "stable")
    assert await branches(None) == (None, None)


async def test_merge_base(repo, base, checkout, tmp_path):
    ours = commit_files(checkout, {"ours": "o"}, "Ours")
    assert await repo.merge_base(await repo.resolve(ours), await repo.write(base, {"x": b"x"})) == base
    git(checkout, "fetch", str(make_repo(tmp_path / "other", {"o": "o"})), "main:other")
    assert await repo.merge_base(ours, await repo.resolve("other")) is None


@pytest.mark.slow
async def test_log(repo, base, checkout):
    second = commit_files(checkout, {"src/a.py": "a = 2\n"}, "Change a\n\nWhy.")
    step = commit_files(checkout, {"notes.txt": "more\n"}, "Note it")
    for number in range(110):
        step = await repo.write(step, {"src/a.py": b"%d" % number})
    assert [entry.subject for entry in await repo.log(step, since=base)] == ["Note it", "Change a"]
    (entry,) = await repo.log(step, path="src/", limit=1)
    assert (entry.id, entry.author) == (second, "Ada Tester")
    assert entry.date == git(checkout, "log", "-1", "--format=%as", second)
    assert await repo.log(step, path="*") == []
    with pytest.raises(ToolError):
        await repo.log(step, path="../x")


async def test_resolving_on_a_machine_without_the_checkout(opened, checkout, base, tmp_path):
    git(tmp_path, "clone", "--bare", str(checkout), "shared.git")
    repo = await opened(tmp_path / "absent", remote=str(tmp_path / "shared.git"))
    for revision in ("main", base, await repo.default_branch()):
        assert await repo.resolve(revision) == base
    with pytest.raises(DoggedlyError, match="no branch"):
        await repo.resolve("nope")
