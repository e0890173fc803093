"""The pre-push hook, through a real `git push` to a bare repository."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.proving import PROVEN, REGRESSED, commit, shop
from tests.support.repos import git

HOOK = Path(__file__).parents[2] / "examples/hooks/pre-push"


@pytest.fixture
def repo(tmp_path):
    repo = shop(tmp_path / "my shop")
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "remote.git"))
    git(repo, "push", "--quiet", "origin", "main")
    (repo / ".git/hooks").mkdir()
    shutil.copy(HOOK, repo / ".git/hooks")
    return repo


def push(repo, *words):
    return subprocess.run(
        ["git", "push", *words], cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def pushed(repo, branch):
    return git(repo, "ls-remote", "origin", f"refs/heads/{branch}").partition("\t")[0]


@pytest.mark.slow
def test_a_proven_branch_is_pushed_and_a_regression_on_it_is_not(repo):
    git(repo, "switch", "--quiet", "--create", "fee")
    good = commit(repo, PROVEN)
    done = push(repo, "origin", "fee")
    assert (done.returncode, "proven" in done.stdout) == (0, True), done.stdout
    commit(repo, REGRESSED)
    git(repo, "switch", "--quiet", "main")  # what is pushed counts, and not what is checked out
    done = push(repo, "origin", "fee")
    assert (done.returncode, pushed(repo, "fee")) == (1, good)
    assert "test_fee" in done.stdout and "--no-verify" in done.stdout


def test_each_branch_is_judged_against_what_the_remote_has(repo, stand_in):
    calls = stand_in("doggedly", "cat >/dev/null")  # which would swallow the other refs, if it got them
    start, main = git(repo, "rev-parse", "HEAD"), commit(repo, {"a": ""})
    git(repo, "switch", "--quiet", "--create", "new", start)
    new = commit(repo, {"b": ""})
    assert push(repo, "origin", "main", "new").returncode == 0
    git(repo, "reset", "--quiet", "--hard", "main")
    rebased = commit(repo, {"b": ""})
    assert push(repo, "--force", "origin", "new").returncode == 0
    expected = [(main, start), (new, start), (rebased, main)]
    assert calls() == [["verify", "--allow-empty", head, "--base", base] for head, base in expected]


def test_what_adds_nothing_to_judge_is_let_through(repo, stand_in):
    calls = stand_in("doggedly", "exit 1")
    assert "already pushed" in push(repo, "origin", "main:copy").stdout
    assert push(repo, "origin", "--delete", "copy").returncode == 0
    commit(repo, {"a": ""})
    git(repo, "tag", "v1")
    assert push(repo, "origin", "v1").returncode == 0
    git(repo, "switch", "--quiet", "--orphan", "pages")
    pages = commit(repo, {"index.html": ""})
    assert "was not judged" in push(repo, "origin", "pages").stdout
    assert (calls(), pushed(repo, "copy"), pushed(repo, "pages")) == ([], "", pages)


def test_a_suite_that_cannot_run_stops_the_push(repo, stand_in):
    stand_in("doggedly", "exit 4")
    commit(repo, PROVEN)
    assert push(repo, "origin", "main").returncode == 1
