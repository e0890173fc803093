"""Runs that each release left halfway, on both databases. If this fails, do not remake the files."""

import csv
import sys
from pathlib import Path

import pytest

from doggedly import Budget, Client
from doggedly.base.errors import Conflict
from doggedly.runtime.migrations import upgrades, v0_3
from doggedly.testing import ScriptedModel
from tests.stored import archive
from tests.stored.halfway.scenes import FILES, approve, reply
from tests.support.postgres import Postgres
from tests.support.repos import write_files

RELEASES = ["0.1.0", "0.2.0"]


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture
def model():
    return ScriptedModel(reply)


@pytest.fixture
async def client(release, database, model, tmp_path, monkeypatch):
    write_files(tmp_path, FILES | {"refunds.txt": ""})
    archive.unpack(Path(__file__).with_name(f"{release}.runs.gz"), tmp_path)
    if database:
        archive.move_to_postgres(tmp_path, database)
    monkeypatch.setattr(sys, "path", [*sys.path])
    quick = {"max_calls": 50, "mutants": 0, "coverage": False}
    async with Client(model=model, home=tmp_path / "home", db=database, **quick) as opened:
        yield opened
    sys.modules.pop("till", None)


def refunded(folder):
    return sorted((folder / "refunds.txt").read_text().split())


def roles(model):
    return [request.role for request in model.requests]


async def notices(client, run_id):
    return [event.message async for event in client.events(run_id) if "0.1.0" in event.message]


async def test_a_ticket_gives_only_the_refund_that_is_left(client, model, tmp_path):
    steps = await client.history("refunds")
    run = await approve(client, await client.get("refunds"))
    assert (run.status, run.output["reply"], refunded(tmp_path)) == (
        "succeeded",
        "I have refunded it.",
        ["6"],
    )
    assert (roles(model), (await client.history("refunds"))[: len(steps)][:-1]) == (["assistant"], steps[:-1])


async def test_a_batch_gives_only_the_refunds_that_are_left(client, model, tmp_path):
    run = await approve(client, await client.get("batch"))
    assert (run.status, refunded(tmp_path), roles(model)) == ("succeeded", ["3", "4"], ["assistant"] * 2)
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [(row["route"], row["reply"]) for row in rows] == [("refund", "I have refunded it.")] * 3


async def test_a_coder_goes_on_from_its_commit(client, model, release):
    steps = await client.history("build")
    run = await client.work("build")
    assert (run.status, run.usage.calls, roles(model)) == ("succeeded", 4, ["coder", "reviewer"])
    assert run.output["files"] == ["one.py", "tests/test_one.py"]
    said = ["starts again from commit" in each for each in await notices(client, "build")]
    assert said == [True] * (release == "0.1.0")
    assert ("You were interrupted" in str(model.requests[0].messages)) == (release == "0.1.0")
    after = await client.history("build")
    assert [step.checkpoint for step in after[: len(steps)]] == [step.checkpoint for step in steps]


async def test_research_goes_on_from_its_step(client, model):
    run = await client.work("research")
    assert (run.status, run.output["sources"][0]["name"][-7:]) == ("succeeded", "voss.md")
    assert "planner" not in roles(model)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
class TestOnOneDatabase:
    async def test_runs_that_were_only_queued_start(self, client, tmp_path):
        run = await approve(client, await client.work("batch-queued"))
        assert (run.status, refunded(tmp_path)) == ("succeeded", ["1", "2", "3", "4"])

    async def test_a_fork_from_an_old_step_of_an_upgraded_run_is_upgraded_too(self, client):
        await client.work("build", max_calls=2)
        at = next(step.number for step in await client.history("build") if step.nodes == ["try_tests"])
        run = await client.work((await client.fork("build", at=at)).id)
        assert (run.status, run.reason) == ("succeeded", None)

    @pytest.mark.slow
    async def test_a_fork_from_a_new_step_of_an_upgraded_run_goes_on_as_it_is(self, client):
        await client.work("build")
        at = [step.number for step in await client.history("build") if step.path == ["work", "write"]][-1]
        run = await client.work((await client.fork("build", at=at)).id)
        assert (run.status, run.usage.calls, await notices(client, run.id)) == ("succeeded", 1, [])

    async def test_a_finished_run_takes_a_reply(self, client, tmp_path):
        for run_id in ("ask-done", "batch-done"):
            await client.reply(run_id, "Thanks.")
            run = await client.work(run_id)
            assert (run_id, run.status, refunded(tmp_path)) == (run_id, "succeeded", [])

    async def test_an_upgrade_that_is_cut_off_goes_on(self, client, tmp_path, monkeypatch):
        write, written = upgrades._write, []

        async def cut_off(*arguments):
            written.append(await write(*arguments))
            raise Conflict("Cut off.")

        monkeypatch.setattr(upgrades, "_write", cut_off)
        for _ in range(5):
            with pytest.raises(Conflict, match="Cut off"):
                await client.work("batch")
        monkeypatch.setattr(upgrades, "_write", write)
        run = await approve(client, await client.work("batch"))
        assert (run.status, refunded(tmp_path)) == ("succeeded", ["3", "4"])

    async def test_an_upgrade_may_not_drop_a_step_with_an_effect(self, client, tmp_path, monkeypatch):
        again = upgrades.Upgrade(3, lambda frame: frame.enter("answer", frame.state, "Again."), replays=2)
        monkeypatch.setitem(upgrades.UPGRADES, "triage", [again])
        with pytest.raises(Conflict, match=r"could repeat refund\(order=5\)"):
            await client.work("refunds")
        assert ((await client.get("refunds")).status, refunded(tmp_path)) == ("waiting", [])

    async def test_an_upgrade_can_leave_the_fix_loop_with_what_it_finds_there(self, client, monkeypatch):
        def leave(frame):
            (loop,) = frame.inner
            state = v0_3.upgrade_build(frame).state
            return frame.enter("merge", state | {"notes": [f"It stopped at {loop.next[0]}."]}, "Again.")

        monkeypatch.setitem(upgrades.UPGRADES, "build", [upgrades.Upgrade(3, leave, replays=2)])
        run = await client.work("build", max_calls=2)
        assert (run.status, run.approvals[0].kind) == ("waiting", "budget")
        steps = await client.history("build")
        entered = next(step for step in steps if step.nodes == ["merge"])
        assert (await client.moment("build", at=entered.number)).state["notes"] == ["It stopped at write."]
        assert (steps[-1].path, steps[-1].nodes) == (["work", "write_tests"], ["think"])


@pytest.mark.slow_cases
@pytest.mark.parametrize("step", [1, 4])
async def test_a_run_killed_between_a_nodes_writes_and_the_next_checkpoint_goes_on(client, step):
    steps, backend = await client.history("build-done"), client._backend
    tables = ("checkpoints", "writes" if "doggedly.db" in backend.description else "checkpoint_writes")

    def kill(sql):
        for table in tables:
            query = f"DELETE FROM {table} WHERE thread_id = 'build-done' AND checkpoint_id > ?"
            sql.execute(query, (steps[step - 1].checkpoint,))
        sql.execute("UPDATE runs SET status = 'interrupted', output = '{}' WHERE id = 'build-done'")

    await backend.database.write(kill)
    run = await client.work("build-done", budget=Budget(calls=0))
    assert (run.status, [each.kind for each in run.approvals]) == ("waiting", ["budget"]), run.reason
