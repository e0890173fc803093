"""`build` runs that 0.1.0 left waiting inside the fix loop, and files that it exported."""

import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from doggedly import Client
from doggedly.cli.main import cli
from doggedly.testing import ScriptedModel
from tests.stored import archive
from tests.stored.fix_loop.make import FILES, SCENES, carry_on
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


@pytest.mark.parametrize("name", SCENES)
async def test_a_waiting_run_ends_with_the_calls_that_it_would_have_made(folder, name):
    async with Client() as client:
        stored, twin = await client.get(f"{name}-waiting"), await client.get(f"{name}-finished")
    run = await carry_on(name, stored.id, folder / "home")
    if name == "plan" and run.status == "waiting":
        # A question's id is a digest of its words, and these name the Python that unpacking replaced.
        assert questions(run) == questions(stored)
        run = await carry_on(name, stored.id, folder / "home")
    assert (run.status, run.reason, run.usage.calls) == ("succeeded", None, twin.usage.calls)
    assert run.output["proof"] == ("checked" if name == "result" else "proven")  # its test is a lazy one


@pytest.mark.parametrize("name", ["result", "dispute", "named", "weak"])
def test_an_export_replays(folder, name):
    exported = json.loads(gzip.decompress((HERE / "0.1.0.exports.gz").read_bytes()))[name]
    (folder / "run.json").write_text(json.dumps(exported))
    words = [
        "replay",
        str(folder / "run.json"),
        "--repo",
        str(folder / "repo"),
        "--trust",
        "--sandbox",
        "none",
    ]
    result = CliRunner().invoke(cli, words, catch_exceptions=False)
    assert "It went as recorded" in result.stderr


async def test_a_fork_carries_on_from_each_node_of_the_loop(folder):
    script = honest(task("one"))
    async with Client(
        model=ScriptedModel(lambda request: script[f"{request.role}:one"][0]), mutants=0, coverage=False
    ) as client:
        steps = {step.nodes[0]: step.number for step in await client.history("plan-finished") if step.nodes}
        for node in ("begin", "try_tests", "check", "run_tests", "review", "finish", "merge", "receipt"):
            run = await client.work((await client.fork("plan-finished", at=steps[node])).id)
            assert (node, run.reason, run.output["proof"]) == (node, None, "proven")


async def test_a_finished_run_takes_a_follow_up(folder):
    async with Client(
        model=ScriptedModel(honest(task("four"))), yes=True, mutants=0, coverage=False
    ) as client:
        await client.reply("plan-finished", "Add four too.")
        run = await client.work("plan-finished")
    assert (run.output["proof"], [each["id"] for each in run.output["tasks"]]) == ("proven", ["one", "four"])
