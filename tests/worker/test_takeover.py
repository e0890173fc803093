"""Workers with empty disks take over `build` and `solve`. The code travels through a git remote."""

import asyncio
import shutil
import threading

import pytest

from doggedly.git.repository import Repository
from doggedly.runtime import driver
from doggedly.runtime.client import changes
from doggedly.testing import ScriptedModel
from tests.support import squad
from tests.support.processes import eventually
from tests.support.repos import git
from tests.support.sandbox import sandbox_name
from tests.support.servers import ModelServer
from tests.support.temporal import WorkerProcess, reaches

TASKS = [squad.task("twice"), squad.task("thrice", "twice")]


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def settings(remote):
    return {"remote": str(remote), "sandbox": sandbox_name(), "yes": True, "edit_format": "tools"}


async def submit_build(client, tmp_path, **settings):
    """No worker has the repository."""
    repo = squad.calc_repo(tmp_path)
    run = await client.submit("build", {"goal": "Extend the calculator.", "repo": str(repo)}, **settings)
    shutil.rmtree(repo)
    return run.id


@pytest.mark.slow
async def test_a_frozen_worker_loses_its_build_and_stops_cleanly(
    open_client, queue, temporal, db, settings, remote, tmp_path
):
    script, frozen = squad.served(TASKS[0]), threading.Event()

    def reply(seen):
        if "You are the reviewer" in seen.system and not frozen.is_set():
            first.freeze()
            frozen.set()
        return script(seen)

    client = await open_client()
    with ModelServer(reply) as server, WorkerProcess(temporal, db, tmp_path / "first") as first:
        run_id = await submit_build(client, tmp_path, model="openai:any", base_url=server.url, **settings)
        await queue.dispatch(run_id)
        assert await asyncio.to_thread(frozen.wait, 300), first.log
        with WorkerProcess(temporal, db, tmp_path / "second") as second:
            run = await reaches(client, run_id, "succeeded", "failed", "interrupted")
            log = [event async for event in client.events(run_id)]
            first.wake()
            await eventually(lambda: "took" in first.log)
            for worker in (first, second):
                worker.process.terminate()
            assert [worker.process.wait() for worker in (first, second)] == [0, 0]
    assert (run.status, run.output.get("proof")) == ("succeeded", "proven"), run.reason
    assert git(remote, "rev-parse", run.output["branch"]) == run.output["commit"]
    assert (run.usage.calls, len(server.requests)) == (4, 5)
    assert [event async for event in client.events(run_id)] == log
    assert "Traceback" not in first.log + second.log


@pytest.mark.slow
async def test_an_evicted_worker_cannot_move_the_branch_back(
    open_client, settings, remote, tmp_path, monkeypatch
):
    publish, frozen, thaw = Repository.publish, asyncio.Event(), asyncio.Event()

    async def freeze_the_first(*arguments):
        if not frozen.is_set():
            frozen.set()
            await thaw.wait()
        await publish(*arguments)

    monkeypatch.setattr(Repository, "publish", freeze_the_first)
    monkeypatch.setattr(driver, "_HEARTBEAT", 3600)  # it pushes before it notices
    model = ScriptedModel(squad.honest(*TASKS))
    old, new = [await open_client(model=model, home=tmp_path / name, **settings) for name in ("old", "new")]
    run_id = await submit_build(old, tmp_path)
    evicted = asyncio.create_task(old.work(run_id))
    await eventually(lambda: frozen.is_set() or evicted.done())
    run = await new.take_over(run_id)
    thaw.set()
    await evicted
    assert (run.status, model.unused) == ("succeeded", []), run.reason
    assert git(remote, "rev-parse", run.output["branch"]) == run.output["commit"]


async def test_a_solve_moves_between_machines_and_a_third_reads_its_result(open_client, settings, tmp_path):
    drain = asyncio.Event()
    replies = {
        "planner": "One function, in solution.py.",
        "tester": squad.writes({"test_solution.py": squad.spec("twice", "solution")["tests/test_twice.py"]}),
        "coder": squad.writes({"solution.py": squad.code("twice")["twice.py"]}),
    }

    def script(request):
        if request.role == "coder":
            drain.set()
        return replies.pop(request.role)

    options = {"model": ScriptedModel(script), **settings}
    first, second, third = [await open_client(home=tmp_path / name, **options) for name in "abc"]
    run = await first.submit("solve", {"task": TASKS[0]["description"]})
    run = await first.take_over(run.id, drain=drain)
    assert run.status == "queued", run.reason
    run = await second.take_over(run.id)
    assert (run.status, run.output.get("proof")) == ("succeeded", "proven"), run.reason
    assert "+    return x * 5" in await changes.diff(third, run, None)
