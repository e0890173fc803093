"""Through the real gh."""

from dataclasses import replace

import pytest

from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.delivery.pull_request import pull_request
from doggedly.delivery.work import Judgement, Refused
from doggedly.git import github
from doggedly.git.checkout import find_checkout
from tests.support.needs import need
from tests.support.repos import commit_files, git

BRANCH = "doggedly/run"


def propose(work, **options):
    return pull_request(work, **{"title": "Title", "receipt": "Receipt"} | options)


def ends(pull):
    return pull["headRepositoryOwner"]["login"], pull["repositoryId"], pull["baseRefName"]


@pytest.mark.slow
async def test_a_second_one_updates_the_first(checkout, finish, repo, hub, signing):
    origin = hub.add_remote(checkout, "origin", "acme", "main")
    work = await finish({"one": b"1"}, base_branch="main")
    address = await propose(work, title="--web $(x)\nmore", receipt="Ρ ``` @all", draft=True)
    (pull,) = hub.pulls
    assert (address, pull["title"], pull["draft"]) == (pull["url"], "--web $(x) more", True)
    assert ends(pull) == ("acme", "acme", "main") and "````text\nΡ ``` @all\n````" in pull["body"]

    first, pull["body"] = git(origin, "rev-parse", BRANCH), f"Mine.\n{pull['body']}\nAlso mine."
    more = await repo.write(await repo.resolve(BRANCH), {"two": b"2"})
    await repo.publish(BRANCH, more)
    assert await propose(replace(work, commit=more), receipt=r"Newer \1") == address
    assert git(origin, "rev-parse", f"{BRANCH}~") == first
    assert git(checkout, "log", "--format=%G?", f"main..origin/{BRANCH}").split() == ["G", "G"]
    (pull,) = hub.pulls
    assert pull["body"].startswith("Mine.") and pull["body"].endswith("Also mine.")
    assert r"Newer \1" in pull["body"] and "@all" not in pull["body"]


async def test_a_run_that_was_moved_onto_a_new_base_replaces_its_commits(checkout, finish, hub):
    origin = hub.add_remote(checkout, "origin", "acme", "main")
    await propose(await finish({"one": b"1"}, base_branch="main"))
    commit_files(checkout, {"meanwhile": ""})
    git(checkout, "push", "origin", "main")
    moved = await finish({"one": b"1"}, base_branch="origin/main")
    await propose(moved)
    assert git(origin, "rev-parse", BRANCH) == moved.commit and len(hub.pulls) == 1


@pytest.mark.slow_cases
@pytest.mark.parametrize("recorded", ["feature", "origin/feature", None])
async def test_from_a_feature_branch(checkout, finish, hub, recorded):
    hub.add_remote(checkout, "origin", "acme", "main")
    git(checkout, "switch", "-c", "feature")
    commit_files(checkout, {"feature": ""})
    work = await finish({"one": b"1"}, base_branch=recorded)
    git(checkout, "switch", "main")
    with pytest.raises(DoggedlyError, match="git push origin feature"):
        await propose(work)
    git(checkout, "push", "origin", "feature")
    await propose(work)
    assert ends(hub.pulls[0]) == ("acme", "acme", "feature")


@pytest.mark.slow
@pytest.mark.parametrize(("theirs", "mine"), [("upstream", "origin"), ("origin", "fork")])
async def test_from_a_fork(checkout, finish, hub, theirs, mine):
    project = hub.add_remote(checkout, theirs, "acme", "main")
    hub.add_remote(checkout, mine, "ada", "main")
    await propose(await finish({"one": b"1"}, base_branch="main"), remote=mine)
    assert ends(hub.pulls[0]) == ("ada", "acme", "main") and git(project, "branch") == "* main"


async def test_unpushed_commits_are_not_proposed(checkout, finish, hub):
    origin = hub.add_remote(checkout, "origin", "acme", "main")
    commit_files(checkout, {"private": ""})
    work = await finish({"one": b"1"}, base_branch="main")
    with pytest.raises(Conflict, match=r"(?s)1 commit that origin/main lacks.*--onto origin/main"):
        await propose(work)
    assert git(origin, "branch") == "* main"
    git(checkout, "push", "origin", "main:next")
    await propose(work, base="next")
    assert ends(hub.pulls[0]) == ("acme", "acme", "next")


async def test_a_base_that_has_moved_is_judged(checkout, finish, hub):
    origin = hub.add_remote(checkout, "origin", "acme", "main")
    failures, asked = [None, "It broke."], []

    async def judge(commit, base):
        asked.append(git(checkout, "diff", "--name-only", base, commit))
        return Judgement(summary="Judged.", failure=failures.pop())

    work = await finish({"one": b"1"}, base_branch="main", judge=judge)
    commit_files(checkout, {"meanwhile": ""})
    git(checkout, "push", "origin", "main")
    with pytest.raises(Refused, match="--onto origin/main"):
        await propose(work)
    assert git(origin, "branch") == "* main"
    await propose(work)
    assert asked == ["one", "one"] and "Judged." in hub.pulls[0]["body"]
    commit_files(checkout, {"one": "theirs"})
    git(checkout, "push", "origin", "main")
    with pytest.raises(Conflict, match="conflicts with origin/main in one"):
        await propose(work)


async def test_faults_are_explained(checkout, finish, hub, hook, monkeypatch):
    origin = hub.add_remote(checkout, "origin", "acme", "main")
    work = await finish({"one": b"1"}, base_branch="main")
    with pytest.raises(DoggedlyError, match="git remote add fork"):
        await propose(work, remote="fork")
    hook(
        "pre-push",
        "read ref new _ old; echo Not today: $1 $ref $old $(git diff --name-only origin/main $new); exit 1",
    )
    with pytest.raises(
        DoggedlyError, match=rf"(?s)refused the push.*Not today: origin refs/heads/{BRANCH} 0+ one"
    ):
        await propose(work)
    with pytest.raises(DoggedlyError, match=r"(?s)refused the push.*Not today.*--no-hooks"):
        await propose(replace(work, hook_sandbox=None))
    monkeypatch.delenv("GH_TOKEN")
    with pytest.raises(DoggedlyError, match=r"was pushed.*gh auth"):
        await propose(replace(work, hooks=False))
    suggested = git(origin, "commit-tree", "-p", BRANCH, "-m", "Suggested", f"{BRANCH}^{{tree}}")
    git(origin, "update-ref", f"refs/heads/{BRANCH}", suggested)
    with pytest.raises(Conflict, match="has commits that yours lacks"):
        await propose(work)
    origin.rename(origin.with_name("moved"))
    with pytest.raises(DoggedlyError, match="Cannot push"):
        await propose(replace(work, hooks=False))


@pytest.mark.parametrize(
    ("url", "project"),
    [
        ("git@github.com:acme/shop.git", "github.com/acme/shop"),
        ("ssh://git@ssh.github.com:443/acme/my.shop/", "github.com/acme/my.shop"),
        ("https://ada:dummy@Git.Example.com:8443/acme/shop", "git.example.com:8443/acme/shop"),
        ("/srv/acme/shop.git", "None"),
    ],
)
async def test_the_project_of_a_remote(checkout, url, project):
    git(checkout, "remote", "add", "origin", url)
    assert str(await github.project_of(await find_checkout(checkout), "origin")) == project


@pytest.mark.slow
@pytest.mark.parametrize("where", [{}, {"hook_sandbox": None}], ids=["sandbox", "host"])
async def test_hooks_see_the_branch_that_is_pushed(checkout, finish, hub, hook, where):
    origin = hub.add_remote(checkout, "origin", "acme", "main")
    on_branch = f'test "$(git branch --show-current)" = {BRANCH}'
    hook("pre-commit", f"{on_branch} && git diff --cached | grep -q one")
    hook("pre-push", f'read ref commit rest; {on_branch} && test "$(git rev-parse "$ref")" = "$commit"')
    work = replace(await finish({"one": b"1"}, base_branch="main"), **where)
    await propose(work)
    assert git(origin, "rev-parse", BRANCH) == work.commit


@pytest.mark.slow
async def test_large_files_reach_the_remote(checkout, finish, hub):
    need("git-lfs")
    origin = hub.add_remote(checkout, "origin", "acme", "main")
    git(checkout, "config", "lfs.url", origin.as_uri())
    git(checkout, "lfs", "install", "--local")
    work = await finish({"one": b"1"}, base_branch="main")
    git(checkout, "switch", BRANCH)
    commit_files(checkout, {".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "large"})
    git(checkout, "switch", "main")
    with pytest.raises(DoggedlyError, match=r"(?s)--host-hooks.*LFS files"):
        await propose(work)
    await propose(replace(work, hook_sandbox=None))
    assert [file.read_text() for file in origin.glob("lfs/objects/*/*/*")] == ["large"]
