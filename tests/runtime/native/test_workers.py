"""A spent budget stops a run also when the thread that makes the call never tells the node."""

import asyncio
import json
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from langchain_core.tools import tool

from doggedly import Agent, Budget, Client
from doggedly.runtime.native import adoption, workers
from tests.cli.test_commands import doggedly
from tests.runtime.native import careless
from tests.runtime.native.careless import Careless, graph_of
from tests.runtime.native.test_metering import Echo, mine
from tests.support.graphs import begin

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")


@pytest.fixture(autouse=True)
def short_wait(monkeypatch):
    monkeypatch.setattr(workers, "_PASS_ON_SECONDS", 0.5)


def client_of(graph):
    return Client(agents=[Agent(name="mine", build=lambda: graph)])


async def stopped(client):
    run = await begin(client, budget=Budget(calls=2))
    assert (run.status, run.reason) == ("waiting", "The budget of 2 calls is spent. Raise it to 4?")
    assert ([each.kind for each in run.approvals], run.usage.calls) == (["budget"], 2)
    return run


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    "way", ["a node", "a coroutine", "a pool", "a tool", "a subgraph", "a called subgraph", "two nodes"]
)
@pytest.mark.parametrize("swallowed", [[], [Exception]])
@pytest.mark.parametrize("kind", [queue.SimpleQueue, queue.Queue])
async def test_the_run_stops_and_this_process_says_why_it_cannot_go_on(way, swallowed, kind):
    worker = Careless(Echo(), swallowed=swallowed, kind=kind)
    async with client_of(graph_of(worker, way)) as client:
        run = await client.work((await stopped(client)).id, budget=Budget(calls=9))
    assert (run.status, len(worker.chat.responses)) == ("interrupted", 2), run.reason
    assert "`careless`" in run.reason and "new process" in run.reason


@pytest.mark.slow_cases
@pytest.mark.parametrize("swallowed", [[], [Exception]])
async def test_this_process_goes_on_with_a_living_thread_and_a_future_for_each_job(swallowed):
    worker = Careless(Echo(), swallowed=swallowed, futures=True)
    async with client_of(graph_of(worker)) as client:
        run = await stopped(client)
        if not swallowed:
            worker.start()
        run = await client.work(run.id, budget=Budget(calls=9))
    assert (run.output["said"], worker.chat.responses) == ([*"abcd"], [*"abcd"])


@pytest.mark.slow
async def test_a_librarys_thread_is_missed_too(monkeypatch):
    monkeypatch.setattr(adoption, "is_library", lambda file: True)
    monkeypatch.setattr(workers, "GRACE_SECONDS", 1)
    async with client_of(graph_of(Careless(Echo(), kind=queue.Queue))) as client:
        run = await client.work((await stopped(client)).id, budget=Budget(calls=9))
    assert run.status == "interrupted" and "`careless`" in run.reason


@pytest.mark.slow
async def test_a_thread_that_the_node_starts_is_started_again():
    chat = Echo()

    def talk(state):
        worker = Careless(chat)
        return {"said": [worker.ask(prompt) for prompt in "abcd"]}

    async with mine(talk) as client:
        run = await client.work((await stopped(client)).id, budget=Budget(calls=9))
    assert (run.output["said"], chat.responses) == ([*"abcd"], [*"abcd"])


@pytest.mark.slow
async def test_a_thread_that_retries_does_not_get_round_the_budget():
    class Retrying(Careless):
        def work(self):
            while True:
                prompt, answer = self.jobs.get()
                while not over.wait(0.05):
                    with suppress(Exception):
                        answer(self.chat.invoke(prompt).text)
                        break

    over = threading.Event()
    worker = Retrying(Echo(), futures=True)
    async with client_of(graph_of(worker)) as client:
        run = await stopped(client)
        await asyncio.sleep(0.5)
        run = await client.work(run.id, budget=Budget(calls=9))
    over.set()
    assert (run.status, worker.chat.responses) == ("interrupted", [*"ab"])


@pytest.mark.slow
async def test_a_tool_beside_the_waiting_node_is_not_cut_off():
    worker, done = Careless(Echo()), []

    @tool
    def save() -> None:
        """Save."""
        time.sleep(3)
        done.append(True)

    def talk(state):
        threading.Thread(target=save.invoke, args=[{}]).start()
        return {"said": [worker.ask(prompt) for prompt in "abcd"]}

    async with mine(talk) as client:
        await stopped(client)
        assert done


PROGRAM = """
import doggedly
from tests.runtime.native.careless import {name} as build
print(doggedly.run(doggedly.Agent(name="g", build=build, calls_models=False), {{}}, max_calls=2).status)
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ending", "swallowing"])
def test_the_process_exits_and_a_new_one_pays_for_no_call_twice(server, name):
    doggedly("run", f"{careless.__file__}:{name}", "--input", "{}", "--id", "it", "--max-calls", 2, expect=3)
    run = json.loads(doggedly("resume", "it", "--max-calls", 9, "--json").stdout)
    assert (len(run["output"]["said"]), run["usage"]["calls"], len(server.requests)) == (4, 4, 4)
    argv = [sys.executable, "-c", PROGRAM.format(name=name)]
    done = subprocess.run(argv, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "waiting\n"), done.stderr


@pytest.mark.slow
async def test_a_node_that_blocks_its_loop_spends_no_more_and_the_user_is_told(capsys):
    worker = Careless(Echo(), swallowed=[Exception])

    async def talk(state):
        return {"said": [worker.ask(prompt) for prompt in "abc"]}

    async with mine(talk) as client:
        threading.Timer(4, worker.answers.put, ["let go"]).start()
        await stopped(client)
    assert worker.chat.responses == [*"ab"]
    assert "blocks its event loop to wait for `careless`" in capsys.readouterr().err
