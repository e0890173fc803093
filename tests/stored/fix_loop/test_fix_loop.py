"""`build` runs that 0.1.0 left waiting inside the fix loop."""

from pathlib import Path

import pytest

from doggedly import Client
from doggedly.testing import ScriptedModel
from tests.stored import archive
from tests.stored.fix_loop.make import FILES, SCENES, carry_on
from tests.support.judging import quick_proof
from tests.support.repos import write_files
from tests.support.squad import honest, task

HERE = Path(__file__).parent


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_files(tmp_path / "repo", FILES)
    archive.unpack(HERE / "0.1.0.runs.gz", tmp_path)
    monkeypatch.setenv("DOGGEDLY_HOME", str(tmp_path / "home"))
    return tmp_path


def questions(run):
    return [(each.question, each.kind, each.detail, each.value) for each in run.approvals]


@pytest.mark.slow_cases
@pytest.mark.parametrize("name", SCENES)
async def test_a_waiting_run_ends_and_pays_for_nothing_twice(folder, name):
    async with Client() as client:
        stored, twin = await client.get(f"{name}-waiting"), await client.get(f"{name}-finished")
    run = await carry_on(name, stored.id, folder / "home")
    if name == "plan" and run.status == "waiting":
        # A question's id is a digest of its words, and these name the Python that unpacking replaced.
        assert questions(run) == questions(stored)
        run = await carry_on(name, stored.id, folder / "home")
    if name == "result":
        assert "Not proven: " in run.approvals[0].detail  # asked again, with the verdict that 0.1.0 lacked
        run = await carry_on(name, stored.id, folder / "home")
    assert (run.status, run.reason, run.usage.calls) == ("succeeded", None, twin.usage.calls)
    assert quick_proof(run.output) == ("checked" if name == "result" else "proven")  # its test is a lazy one


@pytest.mark.slow
async def test_a_fork_carries_on_from_each_node_of_the_loop(folder):
    script = honest(task("one"))
    async with Client(
        model=ScriptedModel(lambda request: script[f"{request.role}:one"][0]), mutants=0, coverage=False
    ) as client:
        steps = {step.nodes[0]: step.number for step in await client.history("plan-finished") if step.nodes}
        for node in ("begin", "try_tests", "check", "run_tests", "review", "finish", "merge", "receipt"):
            run = await client.work((await client.fork("plan-finished", at=steps[node])).id)
            assert (node, run.reason, quick_proof(run.output)) == (node, None, "proven")


@pytest.mark.slow
async def test_a_finished_run_takes_a_follow_up(folder):
    async with Client(
        model=ScriptedModel(honest(task("four"))), yes=True, mutants=0, coverage=False
    ) as client:
        await client.reply("plan-finished", "Add four too.")
        run = await client.work("plan-finished")
    assert (quick_proof(run.output), [each["id"] for each in run.output["tasks"]]) == (
        "proven",
        ["one", "four"],
    )
