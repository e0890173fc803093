import os
import shutil

import pytest

from doggedly.client.internal import InternalClient
from doggedly.client.pruning import prune
from doggedly.core.settings import Settings
from doggedly.testing import ScriptedModel
from doggedly.workspace import open_repository
from tests.support.repos import make_repo, write_files

FILES = {"a.py": "A = 1\n"}


@pytest.fixture
async def client():
    async with InternalClient(model=ScriptedModel([])) as client:
        yield client


async def pruned(client, days=0):
    return sorted(path.partition("/")[0] for path in (await prune(client, days=days)).paths)


async def submit(client, repo, **request):
    return await client.submit("build", {"goal": "Change it.", "repo": str(repo), **request})


async def test_what_an_unfinished_run_needs_stays_until_it_ends(client, home):
    sample = make_repo(home / "demo/sample", FILES)
    write_files(home, {"setups/key/created.json": "[]", "index/key.db": "", "out/run/solution.py": ""})
    run = await submit(client, sample, setup="make")
    assert await pruned(client) == ["index"]
    await client.cancel(run.id)
    assert await pruned(client, days=1) == []
    assert await pruned(client) == ["demo", "repos", "setups"]
    assert [list((home / name).iterdir()) for name in ("demo", "repos", "setups", "index")] == [[]] * 4
    assert (home / "out/run/solution.py").exists()
    assert not (home / "trash").exists()


async def test_a_store_lasts_as_long_as_its_repository(client, home, tmp_path):
    repo = make_repo(tmp_path / 'a "new\\n" one', FILES)
    await (await open_repository(home, "solve", None, Settings())).base()
    await client.cancel((await submit(client, repo)).id)
    assert await pruned(client) == []
    waiting = await submit(client, repo)
    shutil.rmtree(repo)  # its disk may only be unplugged
    assert await pruned(client) == []
    await client.cancel(waiting.id)
    assert await pruned(client) == ["repos"]
    assert [store.name for store in (home / "repos").iterdir()] == ["new.git"]


async def test_a_run_of_another_database_and_an_open_index_keep_their_files(client, home):
    files = ["trees/theirs/task/a.py", "setups/key/created.json", "index/key.db", "index/key.db-wal"]
    write_files(home, dict.fromkeys(files, ""))
    assert await pruned(client) == []
    assert all((home / file).exists() for file in files)


async def test_build_caches_and_histories_go_unless_a_command_may_be_reading_them(client, home, tmp_path):
    run = await submit(client, make_repo(tmp_path / "repo", FILES))
    files = ["caches/project/new-base/go", "caches/project/old-base/go", "repos/new.git/history/base/HEAD"]
    write_files(home, dict.fromkeys([*files, "trees/%28doctor%29/left"], ""))
    for path in (home / files[1], (home / files[1]).parent):
        os.utime(path, (0, 0))
    assert (await prune(client, days=0)).paths == ["caches/project/old-base"]
    await client.cancel(run.id)
    assert await pruned(client, days=1) == []
    assert await pruned(client) == ["caches", "repos"]


async def test_a_link_is_not_followed(client, home, tmp_path):
    write_files(tmp_path, FILES)
    (home / "demo").mkdir()
    (home / "demo/link").symlink_to(tmp_path)
    assert await pruned(client) == ["demo"]
    assert (tmp_path / "a.py").exists()
