"""What only a server can do to us: go away, lose an answer, and give our run to another."""

import asyncio
import threading
import traceback
from contextlib import AsyncExitStack

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint

import doggedly
from doggedly.base.errors import Broken, DoggedlyError, RunBusy
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.storage import effects, events, ledger, open_backend, runs
from doggedly.runtime.storage.postgres import transactions
from doggedly.testing import ScriptedModel
from tests.support.graphs import agent, begin, speak
from tests.support.postgres import free_port


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def note(sql):
    events.add(sql, "a", "note", "")


async def logged(backend):
    return len(await backend.database.read(lambda sql: events.after(sql, "a", 0, 100)))


@pytest.mark.slow
@pytest.mark.parametrize("crash", [False, True])
async def test_a_reply_that_arrives_while_the_server_is_down_is_kept(postgres, url, crash):
    def script(request):
        if len(model.requests) == 2:
            postgres.stop(crash=crash)
            threading.Timer(0.5, postgres.start).start()
        return f"reply {len(model.requests)}"

    model = ScriptedModel(script)
    async with doggedly.Client(db=url, model=model, agents=[agent(speak, speak, speak)]) as client:
        run = await begin(client)
    assert (run.output, run.usage.calls) == ({"said": ["reply 1", "reply 2", "reply 3"]}, 3)


@pytest.mark.slow
async def test_a_long_outage_interrupts_the_run_and_it_resumes(postgres, url, monkeypatch):
    def script(request):
        if len(model.requests) == 2:
            postgres.stop()
        return "reply"

    model = ScriptedModel(script)
    async with doggedly.Client(db=url, model=model, agents=[agent(speak, speak)]) as client:
        with monkeypatch.context() as patch:
            patch.setattr(transactions, "PATIENCE_SECONDS", 0.2)
            run = await begin(client)
        postgres.start()
        assert run.status == "interrupted"
        assert "Check that the server is running" in run.reason
        assert (await client.work(run.id)).status == "succeeded"
    assert len(model.requests) == 3


@pytest.mark.slow
async def test_a_lease_outlasts_a_restart(postgres, backend, connect):
    async with backend.lease("a") as lease:
        postgres.stop(crash=True)
        postgres.start()
        other = await connect()
        with pytest.raises(RunBusy):
            async with other.lease("a"):
                pass
        query = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"
        while not await other.database.read(lambda sql: sql.execute(query).fetchone()):
            await asyncio.sleep(0.05)
        await lease.database.write(note)
    assert await logged(other) == 1


@pytest.mark.parametrize("committed", [False, True])
async def test_a_commit_whose_answer_is_lost_counts_once(backend, monkeypatch, committed):
    def lose_the_answer(connection):
        monkeypatch.undo()
        if committed:
            connection.commit()
        connection.close()
        raise psycopg.OperationalError("server closed the connection unexpectedly")

    def work(sql):
        note(sql)
        return effects.begin(sql, "a", "k", "pay", None)

    monkeypatch.setattr(psycopg.Connection, "commit", lose_the_answer)
    assert await backend.database.write(work) is True
    assert await logged(backend) == 1


async def test_an_evicted_holder_can_write_nothing_even_after_the_other_has_left(backend, connect):
    other = await connect()
    place = {"configurable": {"thread_id": "a", "checkpoint_ns": "", "checkpoint_id": "1"}}
    async with backend.lease("a") as old:
        async with other.lease("a", take_over=True):
            pass
        for write in (
            old.database.write(note),
            old.saver.aput(place, empty_checkpoint(), {}, {}),
            old.saver.aput_writes(place, [("said", 1)], "task"),
            old.saver.adelete_thread("a"),
        ):
            with pytest.raises(Broken, match="took `a` over"):
                await write
    assert await logged(other) == 0


async def test_a_holder_frozen_inside_a_transaction_is_evicted(backend, connect):
    other = await connect()
    inside, thaw = threading.Event(), threading.Event()

    def frozen(sql):
        sql.execute("SET idle_in_transaction_session_timeout = 0")  # the eviction alone must end it
        runs.set_status(sql, "a", "failed")
        inside.set()
        thaw.wait()

    async with AsyncExitStack() as stack:
        async with backend.lease("a") as old:
            stack.callback(thaw.set)
            writing = asyncio.create_task(old.database.write(frozen))
            await asyncio.to_thread(inside.wait)
            new = await stack.enter_async_context(other.lease("a", take_over=True))
            await new.database.write(lambda sql: runs.set_status(sql, "a", "running"))
            thaw.set()
            with pytest.raises(Broken, match="took `a` over"):
                await writing
        assert await backend.driven(["a"]) == {"a"}
    assert await other.database.read(lambda sql: runs.status(sql, "a")) == "running"


async def test_an_evicted_driver_stops_and_leaves_no_trace(url):
    asked, answer = asyncio.Event(), asyncio.Event()

    async def slow(request):
        asked.set()
        await answer.wait()
        return "stale"

    agents = [agent(speak, speak)]
    async with (
        InternalClient(db=url, model=ScriptedModel(slow), agents=agents) as old,
        InternalClient(db=url, model=ScriptedModel(["one", "two"]), agents=agents) as new,
    ):
        evicted = asyncio.create_task(begin(old, id="a"))
        await asked.wait()
        run = await new.take_over("a")
        before = [event async for event in new.events("a")], await new.history("a")
        answer.set()
        assert "took `a` over" in (await evicted).reason
        assert run.output == {"said": ["one", "two"]}
        assert await new.get("a") == run
        assert ([event async for event in new.events("a")], await new.history("a")) == before
        # Its reply was paid for and is lost. The note that it was sent stays, for the budget to count.
        assert len(await new.backend.database.read(lambda sql: ledger.pending(sql, "a"))) == 1


async def test_many_leases_share_a_few_connections(backend):
    names = [f"run{number}" for number in range(150)]
    query = "SELECT 1 FROM pg_stat_activity WHERE application_name = current_setting('application_name')"
    async with AsyncExitStack() as stack:
        await asyncio.gather(*(stack.enter_async_context(backend.lease(name)) for name in names))
        assert await backend.driven(names) == set(names)
        sessions = await backend.database.read(lambda sql: sql.execute(query).fetchall())
    assert len(sessions) <= transactions.CONNECTIONS + 1


@pytest.mark.parametrize(
    ("template", "fix"),
    [
        ("postgresql://doggedly:hunter2@127.0.0.1:{port}/postgres", "Check the user and password"),
        ("postgresql://doggedly:{password}@127.0.0.1:{port}/absent", "createdb"),
        ("postgresql://doggedly:hunter2@127.0.0.1:{closed}/postgres", "server is running"),
        ("postgresql://127.0.0.1:{closed}/postgres?password=hunter2", "server is running"),
        ("postgresql://doggedly:x@hunter2@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://doggedly:1/hunter2@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://doggedly:%zzhunter2@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("mysql://doggedly:hunter2@127.0.0.1:{port}/postgres", "must start with postgresql://"),
    ],
)
async def test_errors_name_the_fix_and_not_the_password(postgres, home, template, fix):
    url = template.format(port=postgres.port, password=postgres.password, closed=free_port())
    with pytest.raises(DoggedlyError, match=fix) as caught:
        await open_backend(home, url)
    shown = "".join(traceback.format_exception(caught.value))
    assert "hunter2" not in shown
    assert postgres.password not in shown


async def test_a_database_that_does_not_suit_is_refused(postgres, home, url):
    postgres.execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(DoggedlyError, match="--encoding UTF8"):
        await open_backend(home, postgres.url("latin"))
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE events (theirs TEXT)")
    with pytest.raises(DoggedlyError, match="a database of its own"):
        await open_backend(home, url)
