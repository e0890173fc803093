import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doggedly.base.errors import Broken, DoggedlyError, ToolError
from doggedly.git.changes import FileChange
from tests.support.repos import git, make_repo

ODD = ["a b/[c].py", "é.txt", "-rf", "new\nline", os.fsdecode(b"lat\xe9n"), ":(top)x", "*", 'q"\\', "t\tab"]


async def test_reading(repo, base):
    assert await repo.files(base) == [".gitignore", "notes.txt", "src/a.py", "src/b.py"]
    asked = ["src/a.py", "src", "absent/x", "notes.txt/x", "../x", "/etc/passwd", "", "a\nb/c"]
    assert await repo.read(base, asked) == {"src/a.py": b"a = 1\n"}


async def test_search(repo, base):
    assert await repo.search(base, r"^\w = \d") == [("src/a.py", 1, "a = 1"), ("src/b.py", 1, "b = 1")]
    assert await repo.search(base, ".", under="src/", limit=1) == [("src/a.py", 1, "a = 1")]
    assert await repo.search(base, "--help") == await repo.search(base, ".", under="*") == []
    for pattern, under in [("(", ""), ("a\0", ""), ("a", "../"), ("a", "/etc")]:
        with pytest.raises(ToolError):
            await repo.search(base, pattern, under=under)


async def test_a_search_keeps_the_start_of_each_huge_line(repo, base):
    commit = await repo.write(base, {f"{n}.js": b"x" * 3_000_000 + b"\n" for n in range(6)})
    hits = await repo.search(commit, "xx")
    assert len(hits) == 6 and all(len(line) == 2000 for _, _, line in hits)


async def test_write_is_repeatable_and_keeps_modes(opened, checkout, tmp_path):
    (checkout / "src/a.py").chmod(0o755)
    git(checkout, "commit", "-am", "Mode")
    repo, other = await opened(checkout), await opened(checkout, home=tmp_path / "other")
    base = await repo.base()
    files = {"src/a.py": b"a\r\n\xff", "notes.txt": None, "new/deep/x": b""}
    commit = await repo.write(base, files)
    assert commit == await other.write(base, files) == await repo.write(commit, files)
    assert await repo.changes(base, commit) == [
        FileChange(path="new/deep/x", old=None, new=b""),
        FileChange(path="notes.txt", old=b"notes\n", new=None),
        FileChange(path="src/a.py", old=b"a = 1\n", new=b"a\r\n\xff"),
    ]
    assert "-notes\n" in await repo.diff(base, commit)
    assert os.access(await repo.export("x", commit) / "src/a.py", os.X_OK)


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    "path",
    ["../x", "/x", "a//b", ".git/config", "a/.GIT/x", "git~1/x", "src", "notes.txt/x", "x" * 256, "a\0"],
)
async def test_write_refuses(repo, base, path):
    with pytest.raises(ToolError):
        await repo.write(base, {path: b"x"})


paths = st.lists(st.sampled_from(["a", "a.b", "a0"]), min_size=1, max_size=3).map("/".join)
layouts = st.sets(paths, max_size=6).map(
    lambda s: {p for p in s if not any(p.startswith(f"{q}/") for q in s)}
)


@pytest.mark.slow
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(layouts, layouts)
async def test_any_layout_turns_into_any_other(opened, home, before, after):
    repo = await opened(None)
    empty = await repo.base()
    first = await repo.write(empty, dict.fromkeys(before, b"1"))
    second = await repo.write(first, dict.fromkeys(before) | dict.fromkeys(after, b"2"))
    assert await repo.files(second) == sorted(after)
    third = await repo.restore(second, first, sorted(before | after))
    trees = git(home / "repos/new.git", "rev-parse", f"{first}^{{tree}}", f"{third}^{{tree}}").split()
    assert trees[0] == trees[1]


async def test_restore_clears_what_is_in_the_way(repo, base):
    commit = await repo.write(base, {"src/a.py": None, "src/b.py": None, "src": b"file", "extra": b"x"})
    restored = await repo.restore(commit, base, ["src/a.py", "extra"])
    assert await repo.files(restored) == [".gitignore", "notes.txt", "src/a.py"]


async def test_odd_names(repo, base, checkout):
    files = dict.fromkeys(ODD, b"odd\n")
    commit = await repo.write(base, files)
    assert await repo.read(commit, ODD) == files
    assert {hit[0] for hit in await repo.search(commit, "odd")} == set(ODD)
    tree = await repo.tree("t", commit)
    for name in ODD:
        (tree.path / name).write_bytes(b"new")
    assert await repo.ignored(commit, ODD) == []
    changed = await tree.commit()
    assert {change.path for change in await repo.changes(commit, changed)} == set(ODD)
    await repo.publish("odd", changed)
    assert git(checkout, "fsck", "--strict") == ""


async def test_merge_uses_the_given_base(repo, base):
    ours = await repo.write(base, {"src/a.py": b"ours\n"})
    start = await repo.write(base, {"notes.txt": b"not part of the change\n"})
    theirs = await repo.write(start, {"src/b.py": b"theirs\n"})
    merged = await repo.merge(start, ours, theirs)
    assert not merged.conflicts
    assert [change.path for change in await repo.changes(base, merged.commit)] == ["src/a.py", "src/b.py"]
    assert (await repo.merge(base, ours, base)).commit == (await repo.merge(base, ours, ours)).commit == ours


async def test_a_conflict_is_marked_and_repeatable(repo, base):
    ours, theirs = [await repo.write(base, {"src/a.py": text}) for text in (b"ours\n", b"theirs\n")]
    merged = await repo.merge(base, ours, theirs)
    assert merged.conflicts == ["src/a.py"] and merged == await repo.merge(base, ours, theirs)
    assert b"ours\n=======\ntheirs\n" in (await repo.read(merged.commit, ["src/a.py"]))["src/a.py"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [None, "Zoë"])
async def test_squash_and_publish(opened, checkout, name):
    if name:
        git(checkout, "config", "user.name", name)
        git(checkout, "config", "user.email", "z@example.com")
    repo = await opened(checkout)
    base = await repo.base()
    work = await repo.write(await repo.write(base, {"x": b"1"}), {"y": b"2"})
    commit = await repo.squash(work, parent=base, message="Add x\n\nWhy.\n", time=1_700_000_000.5)
    assert not await repo.has_branch("doggedly/run")
    for each in (work, commit, commit):
        await repo.publish("doggedly/run", each)
    assert await repo.has_branch("doggedly/run")
    log = git(checkout, "log", "--format=%an|%at|%s", "main..doggedly/run")
    assert log == f"{name or 'doggedly'}|1700000000|Add x"


async def test_publish_spares_a_persons_branch(repo, base, checkout):
    first, second = [await repo.write(base, {"x": text}) for text in (b"1", b"2")]
    await repo.publish("doggedly/run", first)
    git(checkout, "switch", "doggedly/run")
    with pytest.raises(Broken, match="checked out"):
        await repo.publish("doggedly/run", second)
    git(checkout, "commit", "--allow-empty", "-m", "Mine")
    git(checkout, "switch", "main")
    with pytest.raises(Broken, match="did not put there"):
        await repo.publish("doggedly/run", second)
    assert await repo.take_in("doggedly/run") == git(checkout, "rev-parse", "doggedly/run")
    await repo.publish("doggedly/run", second)
    with pytest.raises(DoggedlyError, match="branch name"):
        await repo.publish("a..b", second)


async def test_a_run_from_nothing_and_its_fork(opened):
    repo = await opened(None)
    assert repo.path is None and await repo.files(await repo.base()) == []
    commit = await repo.write(await repo.base(), {"x": b"1"})
    assert await (await opened(None, run="fork")).read(commit, ["x"]) == {"x": b"1"}


async def test_a_lost_or_false_commit_is_named(repo):
    with pytest.raises(Broken, match="is not in"):
        await repo.read("1" * 40, ["x"])
    with pytest.raises(DoggedlyError, match="not a full commit id"):
        await repo.files("--help")


async def test_commits_survive_the_users_gc(opened, tmp_path):
    checkout = make_repo(tmp_path / "repo", {"old": "old\n"})
    first = await (await opened(checkout)).base()
    git(checkout, "mv", "old", "new")
    git(checkout, "commit", "--amend", "-m", "Rewritten")
    repo = await opened(checkout)
    second = await repo.base()
    git(checkout, "reflog", "expire", "--expire=now", "--all")
    git(checkout, "gc", "--prune=now")
    commit = await repo.write(first, {"x": b"x"})
    await repo.publish("kept", commit)
    assert git(checkout, "show", "kept:old") == "old"
    shutil.rmtree(checkout)
    assert await repo.read(second, ["new"]) == {"new": b"old\n"}
