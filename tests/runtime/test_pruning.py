import os
import shutil
from pathlib import Path

import pytest

from doggedly.base.settings import Settings
from doggedly.git.repository import open_repository
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.client.pruning import prune
from doggedly.testing import ScriptedModel
from tests.support.graphs import begin
from tests.support.repos import make_repo, write_files
from tests.support.sandbox import sandbox_name
from tests.support.squad import writes

FILES = {"a.py": "A = 1\n"}
KEY = "0123456789abcdef" * 2
THEIRS = [
    *("trash/letter.txt", f"trash/{KEY}/a", "caches/photos/2024-05/a.jpg", "caches/photos/draft/a.jpg"),
    *(f"caches/{KEY}/2024-05/a.jpg", "index/recipes.db", "setups/desk/lock", "demo/song/.git/HEAD"),
    *("repos/mine.git/history/a/b", "trees/oak/leaf", "trees/elm/leaf", "out/report/a.txt", "locks/door"),
]


@pytest.fixture
async def client():
    async with InternalClient(model=ScriptedModel([])) as client:
        yield client


async def pruned(client, days=0):
    return sorted(path.partition("/")[0] for path in (await prune(client, days=days)).paths)


async def submit(client, repo, **request):
    return await client.submit("build", {"goal": "Change it.", "repo": str(repo), **request})


async def test_what_an_unfinished_run_needs_stays_until_it_ends(client, home):
    sample = make_repo(home / "demo/durations-12345678", FILES)
    write_files(home, {f"setups/{KEY}/lock": "", f"index/{KEY}.db": "", "out/run/solution.py": ""})
    run = await submit(client, sample, setup="make")
    assert await pruned(client) == ["index"]
    await client.cancel(run.id)
    assert await pruned(client, days=1) == []
    assert await pruned(client) == ["demo", "repos", "setups"]
    assert [list((home / name).iterdir()) for name in ("demo", "repos", "setups", "index")] == [[]] * 4
    assert (home / "out/run/solution.py").exists()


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
    files = [
        "trees/theirs/.records/task/head",
        f"setups/{KEY}/lock",
        f"index/{KEY}.db",
        f"index/{KEY}.db-wal",
    ]
    write_files(home, dict.fromkeys(files, ""))
    assert await pruned(client) == []
    assert all((home / file).exists() for file in files)


async def test_build_caches_and_histories_go_unless_a_command_may_be_reading_them(client, home, tmp_path):
    run = await submit(client, make_repo(tmp_path / "repo", FILES))
    files = [f"caches/{KEY}/new-base/go", f"caches/{KEY}/old-base/go", "repos/new.git/history/base/HEAD"]
    marks = [f"caches/{KEY}/lock", "repos/new.git/info/attributes", "trees/%28doctor%29/.records/left"]
    write_files(home, dict.fromkeys([*files, *marks], ""))
    for path in (home / files[1], (home / files[1]).parent):
        os.utime(path, (0, 0))
    assert (await prune(client, days=0)).paths == [f"caches/{KEY}/old-base"]
    await client.cancel(run.id)
    assert await pruned(client, days=1) == []
    assert await pruned(client) == ["caches", "repos"]


async def test_a_link_is_not_followed(client, home, tmp_path):
    write_files(tmp_path, FILES)
    (make_repo(home / "demo/durations-12345678", FILES) / "link").symlink_to(tmp_path)
    assert await pruned(client) == ["demo"]
    assert (tmp_path / "a.py").exists()


@pytest.mark.slow
async def test_in_a_folder_of_the_users_only_ours_is_removed_and_only_ours_is_private(home, tmp_path):
    def modes(*names):
        return {(home / name).stat().st_mode & 0o777 for name in names}

    write_files(home, dict.fromkeys(THEIRS, "Mine."))
    home.chmod(0o755)
    theirs = {str(path) for name in THEIRS for path in (Path(name), *Path(name).parents)}
    before = {name: modes(name) for name in theirs}
    model = ScriptedModel([writes({"solution.py": "def double(x):\n    return x * 2\n"})] * 2)
    async with InternalClient(model=model, sandbox=sandbox_name(), mutants=0, coverage=False) as client:
        for name in ("oak", "ash"):
            run = await begin(client, "solve", {"task": ">>> double(2)\n4"}, id=name)
        await (await open_repository(home, "ash", None, Settings())).tree("left", run.output["commit"])
        ours = ["doggedly.db", "doggedly.db-wal", "doggedly.db-shm", "repos/new.git", "out/ash", "trees/ash"]
        assert modes(*ours) == {0o600, 0o700}
        assert modes("out/ash/solution.py") == modes(THEIRS[0])
        for name in ours:  # as earlier versions left them
            (home / name).chmod(0o755)
        async with InternalClient():
            assert modes(*ours) == {0o700}
        pruning = await prune(client, days=0)
    others = [path for path in pruning.paths if not path.startswith("reports/")]
    assert (pruning.runs, others, os.listdir(home / "trees/oak")) == (["ash"], [], ["leaf"])
    assert {name: modes(name) for name in theirs} == before


@pytest.mark.slow_cases
@pytest.mark.parametrize("edit", [False, True])
async def test_cancelling_removes_the_work_trees_but_not_a_persons_edits(home, edit):
    model = ScriptedModel([writes({"solution.py": "def double(x):\n    return x\n"})])
    async with InternalClient(model=model, sandbox=sandbox_name()) as client:
        run = await begin(client, "solve", {"task": ">>> double(2)\n4", "ask_after": 1}, id="run")
        assert (run.status, (home / "trees/run/solve.export").exists()) == ("waiting", True)
        if edit:
            (home / "trees/run/solve/solution.py").write_text("# By hand.\n")
            os.utime(home / "trees/run/.records/solve/head", (0, 0))
        await client.cancel(run.id)
        told = [event.message async for event in client.events(run.id)][-1]
    assert sorted(path.name for path in home.glob("trees/*/*")) == [".records", "solve"] * edit
    assert ("Your edits in" in told) == edit
