import os

import pytest

from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.workspace.delivery import apply, pull_request, remove_trees, tree_owners
from tests.support.repos import git, write_files

BRANCH = "doggedly/run"
GH = """#!/bin/sh
here=$(dirname "$0")
printf '%s\\n' "$@" > "$here/args"
if [ -e "$here/body" ]; then
    echo 'a pull request for branch "a" into branch "main" already exists:' >&2
    echo https://example.com/pull/1 >&2
    exit 1
fi
while [ "$1" != --body-file ]; do shift; done
cp "$2" "$here/body"
echo https://example.com/pull/1
"""


@pytest.fixture
async def tip(repo, base):
    commit = await repo.write(base, {"src/a.py": b"a = 2\n", "added": b"new\n", "kept.log": b"log\n"})
    await repo.publish(BRANCH, commit)
    return commit


@pytest.fixture
def gh(tmp_path, monkeypatch, checkout):
    write_files(tmp_path, {"bin/gh": GH})
    (tmp_path / "bin/gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    git(tmp_path, "init", "--bare", "origin.git")
    git(checkout, "remote", "add", "origin", str(tmp_path / "origin.git"))
    return tmp_path / "bin"


def commit_files(checkout, files):
    write_files(checkout, files)
    git(checkout, "add", *files)
    git(checkout, "commit", "-m", "Meanwhile")


@pytest.mark.parametrize("diverged", [False, True])
async def test_apply_keeps_unrelated_work(checkout, tip, diverged):
    if diverged:
        commit_files(checkout, {"meanwhile": ""})
    write_files(checkout, {"src/b.py": "staged", "notes.txt": "unstaged", "untracked": ""})
    git(checkout, "add", "src/b.py")
    git(checkout, "config", "branch.main.mergeOptions", "--squash")
    status = git(checkout, "status", "--porcelain")
    assert await apply(checkout, BRANCH) == f"Merged {BRANCH} into main: 3 files changed."
    assert git(checkout, "rev-parse", "HEAD^2" if diverged else "HEAD") == tip
    assert (checkout / "src/a.py").read_text() == "a = 2\n"
    assert git(checkout, "status", "--porcelain") == status
    assert "already has" in await apply(checkout, BRANCH)


@pytest.mark.parametrize(
    ("path", "state"),
    [
        ("src/a.py", "edited"),
        ("src/a.py", "staged"),
        ("src/a.py", "committed"),
        ("added", ""),
        ("kept.log", ""),
    ],
)
async def test_apply_refuses_rather_than_harm(checkout, tip, contents, path, state):
    write_files(checkout, {path: "mine\n"})
    if state == "staged":
        git(checkout, "add", path)
    if state == "committed":
        commit_files(checkout, {path: "mine\n"})
    git(checkout, "config", "merge.autoStash", "true")

    def everything():
        files = {name: data for name, data in contents(checkout).items() if not name.startswith(".git/")}
        return files, git(checkout, "status", "--porcelain"), git(checkout, "show-ref", "--head")

    before = everything()
    with pytest.raises(Conflict, match=f"Nothing was applied.*{path}"):
        await apply(checkout, BRANCH)
    assert everything() == before


async def test_apply_needs_two_branches_and_no_merge_under_way(checkout, tip):
    with pytest.raises(DoggedlyError, match="has no branch"):
        await apply(checkout, "--abort")
    git(checkout, "switch", "--detach")
    with pytest.raises(Conflict, match="detached"):
        await apply(checkout, BRANCH)
    git(checkout, "merge", "--no-ff", "--no-commit", BRANCH)
    with pytest.raises(Conflict, match="merge is under way"):
        await apply(checkout, BRANCH)


async def test_delivery_runs_no_hook_or_filter(checkout, repo, base, tip, gh, arm):
    await repo.publish("filtered", await repo.write(base, {"notes.txt": b"new\n"}))
    sprung = arm(checkout)
    assert "Merged" in await apply(checkout, BRANCH)
    with pytest.raises(Conflict, match="git filter"):
        await apply(checkout, "filtered")
    assert not sprung.exists()
    git(
        checkout, "config", "--file", os.environ["GIT_CONFIG_GLOBAL"], "--unset", "core.hooksPath"
    )  # the remote's
    await pull_request(checkout, BRANCH, title="Title", body="")
    assert not sprung.exists()


async def test_pull_request(checkout, tip, gh, tmp_path):
    for _ in range(2):
        address = await pull_request(checkout, BRANCH, title="--web $(x)\nmore", body="Ρ `y`", draft=True)
        assert address == "https://example.com/pull/1"
    assert git(tmp_path / "origin.git", "rev-parse", BRANCH) == tip
    args = (gh / "args").read_text().splitlines()
    assert args[:7] == ["pr", "create", "--head", BRANCH, "--title", "--web $(x) more", "--body-file"]
    assert args[8:] == ["--draft"] and (gh / "body").read_text(encoding="utf-8") == "Ρ `y`"


async def test_pull_request_faults_are_explained(checkout, tip, gh, tmp_path):
    with pytest.raises(DoggedlyError, match="git remote add fork"):
        await pull_request(checkout, BRANCH, title="T", body="", remote="fork")
    (gh / "gh").write_text("#!/bin/sh\necho Please log in >&2; exit 4\n")
    with pytest.raises(DoggedlyError, match=r"was pushed.*Please log in"):
        await pull_request(checkout, BRANCH, title="T", body="")
    (tmp_path / "origin.git").rename(tmp_path / "moved")
    with pytest.raises(DoggedlyError, match="Cannot push"):
        await pull_request(checkout, BRANCH, title="T", body="")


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
