import asyncio
import shutil

import pytest

from doggedly.base.errors import Broken
from tests.support.repos import git, write_files


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch=main", "shared.git")
    return str(tmp_path / "shared.git")


@pytest.mark.slow_cases
@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
async def test_a_worker_with_an_empty_disk_carries_on(opened, tmp_path, algorithm):
    checkout, remote = tmp_path / "mine", str(tmp_path / "shared.git")
    git(tmp_path, "init", f"--object-format={algorithm}", "mine")
    git(tmp_path, "init", f"--object-format={algorithm}", "--bare", remote)
    git(checkout, "commit", "--allow-empty", "-m", "Start")
    first = await opened(checkout, remote=remote, home=tmp_path / "one")
    base = await first.base()
    tree = await first.tree("t", base)
    write_files(tree.path, {"x": "one"})
    commit = await tree.commit()
    await first.publish("doggedly/run", commit)
    for folder in (checkout, tmp_path / "one"):
        shutil.rmtree(folder)

    second = await opened(checkout, remote=remote, home=tmp_path / "two")
    assert second.path == checkout and await second.has_branch("doggedly/run")
    assert (await second.export("e", commit) / "x").read_text() == "one"
    final = await second.squash(
        await second.write(commit, {"y": b"two"}), parent=base, message="Done", time=0
    )
    await second.publish("doggedly/run", final)
    assert git(remote, "ls-tree", "--name-only", "doggedly/run").split() == ["x", "y"]
    assert git(remote, "rev-parse", f"refs/doggedly/run/{commit}") == commit


async def test_without_a_checkout_a_run_starts_from_the_remotes_head(opened, checkout, remote, tmp_path):
    repo = await opened(tmp_path / "absent", remote=remote)
    with pytest.raises(Broken, match="no default branch"):
        await repo.base()
    git(checkout, "push", remote, "main")
    assert await repo.base() == git(checkout, "rev-parse", "HEAD")


async def test_tasks_may_push_the_same_commit_at_once(opened, checkout, remote):
    repo = await opened(checkout, remote=remote)
    base = await repo.base()
    assert len(set(await asyncio.gather(*(repo.write(base, {"x": b"x"}) for _ in range(4))))) == 1


async def test_a_persons_commit_on_the_remote_is_not_overwritten(opened, checkout, remote):
    repo = await opened(checkout, remote=remote)
    base = await repo.base()
    git(checkout, "commit", "--allow-empty", "-m", "Mine")
    git(checkout, "push", remote, "HEAD:refs/heads/doggedly/run")
    with pytest.raises(Broken, match="did not put there"):
        await repo.publish("doggedly/run", base)


async def test_remote_faults_are_explained(opened, checkout, remote, tmp_path):
    with pytest.raises(Broken, match=r"shared git remote.*credentials"):
        await (await opened(checkout, remote=str(tmp_path / "absent"))).base()
    git(checkout, "commit", "--allow-empty", "-m", "Second")
    git(tmp_path, "clone", "--depth=1", checkout.as_uri(), "cut")
    with pytest.raises(Broken, match="--unshallow"):
        await (await opened(tmp_path / "cut", remote=remote)).base()
