import asyncio
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from langgraph.types import interrupt

import doggedly
from doggedly.base.errors import Broken, ProviderError
from doggedly.runtime.storage import open_backend, runs
from doggedly.server import dispatch
from doggedly.testing import ScriptedModel
from tests.server.serving import serve_command, serving, until
from tests.support.graphs import agent, confirm, speak
from tests.support.servers import ModelServer, Say

TWICE = agent(speak, speak, name="twice")


@pytest.fixture(autouse=True)
def often(monkeypatch):
    monkeypatch.setattr(dispatch, "SWEEP_SECONDS", 0.02)


async def never(*_):
    await asyncio.Event().wait()


def said(api, run_id):
    return [event["message"] for event in api.events(run_id, params={"follow": False})]


@pytest.mark.slow
def test_tries_are_bounded_and_a_restart_earns_one_more(monkeypatch):
    monkeypatch.setattr(dispatch, "BACK_OFF", (0, 0))
    model = ScriptedModel([*[ProviderError("stop", "Wrong key.")] * 3, "ok"])
    with serving(agent(speak), model=model) as api:
        run_id = api.start()
        until(lambda: "stopped trying" in "".join(said(api, run_id)))
        time.sleep(0.2)
        assert (len(model.requests), api.run(run_id)["reason"]) == (3, "Wrong key.")
    with serving(agent(speak), model=model) as api:
        api.reaches(run_id, "succeeded")


@pytest.mark.slow
def test_a_try_waits_for_its_time():
    model = ScriptedModel([ProviderError("stop", "Wrong key."), "ok"])
    with serving(agent(speak), model=model) as api:
        run_id = api.start()
        until(lambda: "The server tries again in 10 s." in said(api, run_id))
        time.sleep(0.2)
        assert api.run(run_id)["status"] == "interrupted"
        api.act(run_id, "resume").raise_for_status()
        assert api.reaches(run_id)["status"] == "succeeded"


@pytest.mark.slow
def test_a_run_that_cannot_begin_says_why():
    with serving(agent(confirm)) as api:
        api.reaches(run_id := api.start())
    with serving(agent(confirm, version=2)) as api:
        api.act(run_id, "answer", approve=True)
        assert "version 1" in api.reaches(run_id)["reason"]


@pytest.mark.slow
def test_a_restart_takes_its_own_runs_and_no_others():
    with serving(agent(speak), model=ScriptedModel(never), concurrency=2) as api:
        own, taken, queued = [api.start() for _ in range(3)]
        api.reaches(taken, "running")

    async def stop_with_ctrl_c():
        model = ScriptedModel(never)
        async with doggedly.Client(model=model, agents=[agent(speak)]) as client:
            await client.submit("mine", {}, id="stored")
            working = asyncio.create_task(client.work(taken))
            while not model.requests:
                await asyncio.sleep(0.01)
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)

    asyncio.run(stop_with_ctrl_c())
    with serving(agent(speak), model=ScriptedModel(lambda _: "ok")) as api:
        api.reaches(own, "succeeded")
        api.reaches(queued, "succeeded")
        assert [api.run(each)["status"] for each in (taken, "stored")] == ["interrupted", "queued"]


def test_resuming_does_not_give_langgraph_an_answer_twice():
    faults = [Broken("The sandbox broke.")]

    async def two_gates(context):
        first = interrupt("First?")
        if faults:
            raise faults.pop()
        return [first, interrupt("Second?")]

    with serving(agent(two_gates)) as api:
        api.reaches(run_id := api.start())
        api.act(run_id, "answer", approve=True, value="one")
        until(lambda: "The server tries again in 10 s." in said(api, run_id))
        api.act(run_id, "resume").raise_for_status()
        assert api.reaches(run_id, "waiting", "succeeded")["output"] == {}


async def test_a_run_that_keeps_killing_its_server_is_left(home):
    async with doggedly.Client(agents=[agent(confirm)]) as client:
        run = await client.submit("mine", {})

    def crash_again_and_again(sql):
        dispatch.make_claim(sql, run.id)
        for _ in range(len(dispatch.BACK_OFF) + 1):
            runs.set_status(sql, run.id, "running")
            seen = runs.standing(sql, run.id)
            yield dispatch.requeue(sql, seen, dispatch.claim_of(seen))
        yield dispatch.claim_of(runs.standing(sql, run.id))

    backend = await open_backend(home, None)
    picked = await backend.database.write(lambda sql: list(crash_again_and_again(sql)))
    await backend.close()
    assert picked == [*[True] * len(dispatch.BACK_OFF), False, None]


def test_a_queue_that_was_away_is_told_later_and_only_once():
    class Queue:
        def __init__(self):
            self.away, self.told = True, []

        async def dispatch(self, run_id):
            if self.away:
                raise Broken("Temporal is away.")
            self.told.append(run_id)

        async def cancel(self, run_id):
            self.told.append(f"cancel {run_id}")

    with serving(agent(speak), dispatcher=(queue := Queue())) as api:
        api.start(id="late")
        queue.away = False
        until(lambda: queue.told)
        time.sleep(0.2)
        api.act("late", "cancel")
        assert queue.told == ["late", "cancel late"]


@pytest.mark.slow
def test_the_command_survives_kill_and_pays_for_no_finished_call_again():
    with ModelServer(["one", Say("lost", delay=600), "two"]) as models:
        options = ["--model", "ollama:any", "--base-url", models.url]
        with serve_command(*options, "--agent", "tests.server.test_recovery:TWICE") as (_, api):
            run_id = api.start("twice")
            until(lambda: len(models.requests) == 2)
        with serve_command(*options, DOGGEDLY_TOKEN="mine") as (process, api):
            assert api.reaches(run_id, "succeeded")["output"] == {"said": ["one", "two"]}
            port = api.url.rpartition(":")[2]
            second = subprocess.run(
                [sys.executable, "-m", "doggedly", "serve", "--port", port], capture_output=True, text=True
            )
            assert (second.returncode, "already in use" in second.stderr) == (2, True)
            process.send_signal(signal.SIGTERM)
            assert process.wait() == 0
            assert "mine" not in process.stdout.read()


def test_a_damaged_run_does_not_stay_queued(home):
    with serving(agent(confirm)) as api:
        api.reaches(run_id := api.start())
        with closing(sqlite3.connect(home / "doggedly.db", isolation_level=None)) as db:
            db.execute("UPDATE checkpoints SET checkpoint = x'c1'")
        api.act(run_id, "answer", approve=True).raise_for_status()
        assert "damaged" in api.reaches(run_id, "interrupted")["reason"]
        assert api.get(f"/api/runs/{run_id}/history").status_code == 503
