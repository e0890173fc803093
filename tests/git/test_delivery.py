import asyncio
import os
import shlex
import shutil
from dataclasses import replace

import pytest

from doggedly.base.errors import Broken, Conflict, DoggedlyError
from doggedly.delivery import apply
from doggedly.delivery.apply import apply_work
from doggedly.delivery.work import Judgement, Refused
from doggedly.git.folder import remove_trees, tree_owners
from tests.support.repos import commit_files, git, write_files

BRANCH = "doggedly/run"


@pytest.fixture
async def work(finish):
    return await finish({"src/a.py": b"a = 2\n"}, {"new/added": b"new\n", "kept.log": b"log\n"})


@pytest.fixture
def everything(checkout, contents):
    def state():
        files = {name: data for name, data in contents(checkout).items() if not name.startswith(".git/")}
        return files, git(checkout, "status", "--porcelain"), git(checkout, "show-ref", "--head")

    return state


def judging(work, failure=None, meanwhile=lambda: None):
    """The work with a judge, and the list of what that is asked about."""
    asked = []

    async def judge(commit, base):
        asked.append((commit, base))
        meanwhile()
        return Judgement(summary="Judged.", failure=failure)

    return replace(work, judge=judge), asked


@pytest.mark.slow
@pytest.mark.parametrize("diverged", [False, True])
async def test_apply_keeps_unrelated_work_and_judges_only_new_files(checkout, work, diverged):
    head = commit_files(checkout, {"meanwhile": ""}) if diverged else work.base
    write_files(checkout, {"src/b.py": "staged", "notes.txt": "unstaged", "untracked": "", "new/mine": ""})
    git(checkout, "add", "src/b.py")
    git(checkout, "config", "branch.main.mergeOptions", "--squash")
    status = git(checkout, "status", "--porcelain", "-uall")
    work, asked = judging(work)
    assert await apply_work(work) == f"Merged {BRANCH} into main: 3 files changed." + " Judged." * diverged
    assert asked == [(git(checkout, "rev-parse", "HEAD"), head)] * diverged
    assert git(checkout, "rev-parse", "HEAD^2" if diverged else "HEAD") == work.commit
    assert (checkout / "src/a.py").read_text() == "a = 2\n"
    assert git(checkout, "status", "--porcelain", "-uall") == status
    assert "already has" in await apply_work(work)


@pytest.mark.slow
async def test_a_merge_that_fails_does_not_land(checkout, work, everything):
    commit_files(checkout, {"meanwhile": ""})
    before = everything()
    with pytest.raises(Refused) as refusal:
        await apply_work(judging(work, "test_it's $(broken).")[0])
    command = shlex.split(str(refusal.value).splitlines()[-1])
    assert command[:3] + command[4:] == ["doggedly", "reply", "run", "--onto", "main"]
    assert command[3].endswith("test_it's $(broken).") and everything() == before
    assert "were not tested" in await apply_work(work)


@pytest.mark.slow
async def test_a_target_that_moves_during_the_tests_is_left_alone(checkout, work):
    commit_files(checkout, {"meanwhile": ""})
    with pytest.raises(Conflict, match="meanwhile"):
        await apply_work(judging(work, meanwhile=lambda: git(checkout, "reset", "--hard", "HEAD~"))[0])
    assert git(checkout, "rev-parse", "HEAD") == work.base


@pytest.mark.slow
async def test_a_persons_commit_on_the_branch_is_judged(checkout, work):
    git(checkout, "switch", BRANCH)
    tip = commit_files(checkout, {"mine": ""})
    git(checkout, "switch", "main")
    work, asked = judging(work)
    await apply_work(work)
    assert asked == [(tip, work.base)]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["dropped", "amended", "another branch"])
async def test_only_the_runs_own_commits_land(checkout, finish, how):
    git(checkout, "branch", "release")
    commit_files(checkout, {"password": "oops"})
    work, asked = judging(await finish({"one": b"1"}, {"two": b"2"}))
    if how == "another branch":
        git(checkout, "switch", "release")
    else:
        git(checkout, "reset", "--hard", "HEAD~")
    head = commit_files(checkout, {"other": ""}) if how == "amended" else git(checkout, "rev-parse", "HEAD")
    assert "Only the run's own commits" in await apply_work(work)
    assert git(checkout, "log", "--format=%s %at", f"{head}..") == "Task 2 1700000000\nTask 1 1700000000"
    assert git(checkout, "diff", "--name-only", head).split() == ["one", "two"] and len(asked) == 1
    assert "already has" in await apply_work(work) and git(checkout, "rev-parse", BRANCH) == work.commit


async def test_a_copied_commit_that_conflicts_alone_joins_the_next(checkout, finish):
    commit_files(checkout, {"notes.txt": "dropped\n"})
    work = await finish({"notes.txt": b"tried\n"}, {"notes.txt": b"dropped\n", "two": b"2"})
    git(checkout, "reset", "--hard", "HEAD~")
    await apply_work(work)
    assert git(checkout, "show", "--format=%B", "--name-only").split() == ["Task", "1", "Task", "2", "two"]


@pytest.mark.slow
async def test_uncommitted_work_that_the_run_took_lands_with_it(checkout, finish):
    write_files(checkout, {"draft": "mine"})
    work, asked = judging(await finish({"one": b"1"}, uncommitted=True))
    git(checkout, "stash", "--include-untracked")
    await apply_work(work)
    assert (git(checkout, "rev-parse", "HEAD"), asked) == (work.commit, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "state"),
    [
        *(("src/a.py", state) for state in ("edited", "staged", "committed")),
        *((path, "") for path in ("new/added", "kept.log", "new", "new/added/below")),
    ],
)
async def test_apply_refuses_rather_than_harm(checkout, work, everything, path, state):
    write_files(checkout, {path: "mine\n"})
    if state == "staged":
        git(checkout, "add", path)
    if state == "committed":
        commit_files(checkout, {path: "mine\n"})
    git(checkout, "config", "merge.autoStash", "true")
    before = everything()
    advice = "(?s:.*)doggedly reply run .* --onto main" if state == "committed" else ""
    with pytest.raises(Conflict, match=f"Nothing was applied.*{path}{advice}"):
        await apply_work(work)
    assert everything() == before


async def test_apply_needs_two_branches_and_no_merge_under_way(checkout, work):
    with pytest.raises(DoggedlyError, match="has no branch"):
        await apply_work(replace(work, branch="--abort"))
    git(checkout, "switch", "--detach")
    with pytest.raises(Conflict, match="detached"):
        await apply_work(work)
    git(checkout, "merge", "--no-ff", "--no-commit", BRANCH)
    with pytest.raises(Conflict, match="merge is under way"):
        await apply_work(work)


@pytest.mark.slow
async def test_twice_at_once(checkout, work):
    commit_files(checkout, {"meanwhile": ""})
    said = sorted(await asyncio.gather(apply_work(work), apply_work(work)))
    assert said[0].startswith("Merged") and "already has" in said[1]
    assert (
        git(checkout, "status", "--porcelain") == "" and git(checkout, "rev-list", "--count", "HEAD") == "5"
    )


@pytest.fixture
async def large(checkout, finish, tmp_path, monkeypatch):
    """Work of which git can write only a part, while the returned file exists."""
    swap = {"notes.txt": None, "notes.txt/in": b"x", "src/a.py": b"a = 2\n", "src/b.py": b"b" * 300_000}
    work = await finish(swap | {"a/new": b"new", "z": b"last"})
    limit = f"[ \"$1\" = merge ] && [ -e {tmp_path}/full ] && trap '' XFSZ && ulimit -f 100"
    write_files(tmp_path, {"full": "", "bin/git": f'#!/bin/sh\n{limit}\nexec {shutil.which("git")} "$@"\n'})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return work, tmp_path / "full"


@pytest.mark.slow
async def test_a_write_that_fails_is_undone(checkout, large, everything):
    work, full = large
    write_files(checkout, {".gitignore": "staged"})
    git(checkout, "add", ".gitignore")
    before = everything()
    with pytest.raises(Broken, match=r"as they were.*src/b\.py"):
        await apply_work(work)
    assert everything() == before and not (checkout / "a").exists()
    full.unlink()
    assert "6 files changed" in await apply_work(work)


async def test_what_a_crash_left_is_undone_but_for_later_edits(checkout, large, monkeypatch):
    work, full = large

    async def never(checkout):
        return []

    with monkeypatch.context() as patch, pytest.raises(Broken):
        patch.setattr(apply, "undo_unfinished", never)
        await apply_work(work)
    full.unlink()
    write_files(checkout, {"src/a.py": "mine\n"})
    with pytest.raises(Conflict, match=r"uncommitted work in src/a\.py\."):
        await apply_work(work)
    assert git(checkout, "status", "--porcelain") == "M src/a.py"


async def test_no_filter_or_merge_driver_runs(checkout, repo, base, work, arm):
    await repo.publish("filtered", await repo.write(base, {"notes.txt": b"new\n"}))
    sprung = arm(checkout)
    git(checkout, "config", "commit.gpgSign", "false")
    told = []
    assert "Merged" in await apply_work(replace(work, hooks=False, tell=told.append))
    with pytest.raises(Conflict, match="git filter"):
        await apply_work(replace(work, branch="filtered"))
    assert not sprung.exists() and "Not running your hooks: pre-commit" in told[0]


@pytest.mark.parametrize("run", ["plain", "..", "a/b %41"])
async def test_remove_trees(opened, home, tmp_path, run):
    assert tree_owners(home) == []
    repo = await opened(None, run=run)
    commit = await repo.write(await repo.base(), {"locked/file": b"x" * 5000})
    tree = await repo.tree("t", commit)
    write_files(tmp_path, {"outside/precious": ""})
    (tree.path / "link").symlink_to(tmp_path / "outside")
    (tree.path / "locked").chmod(0)
    assert tree_owners(home) == [run]
    assert 5000 <= remove_trees(home, run) < 6000
    assert tree_owners(home) == [] and remove_trees(home, run) == 0
    assert (tmp_path / "outside/precious").exists()
    assert (await repo.tree("t", commit)).path.joinpath("locked/file").exists()
