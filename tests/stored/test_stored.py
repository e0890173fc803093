"""Runs that released versions stored. If this fails, add a migration: do not remake the file."""

import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from doggedly import Client
from doggedly.cli.main import cli
from tests.stored import archive
from tests.stored.scenes import carry_on, furnish, later_scenes, scenes

AGENTS = list(scenes(Path()))
FILES = sorted(Path(__file__).parent.glob("*.json.gz"))


@pytest.fixture(params=FILES, ids=lambda file: file.name)
def folder(request, tmp_path, monkeypatch):
    furnish(tmp_path)
    archive.unpack(request.param, tmp_path)
    monkeypatch.setenv("DOGGEDLY_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield tmp_path
    sys.modules.pop("shop", None)


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS)
async def test_a_waiting_run_ends_as_its_finished_twin_did(folder, agent):
    run = await carry_on(f"{agent}-waiting", scenes(folder)[agent], folder / "home")
    async with Client() as client:
        twin = await client.get(f"{agent}-finished")
    assert (run.status, run.reason) == ("succeeded", None)
    results = twin.output.keys() & (
        {"claims"} if agent == "research" else {"proof", "answer", "reply", "text"}
    )
    assert results and all(run.output[key] == twin.output[key] for key in results)


@pytest.mark.parametrize("folder", FILES[1:], indirect=True, ids=lambda file: file.name)
async def test_candidates_that_wait_for_a_budget_go_on(folder):
    run = await carry_on(
        "build-candidates-waiting", later_scenes(folder)["build-candidates"], folder / "home"
    )
    assert (run.status, run.usage.calls) == ("succeeded", 4)
    assert [each["outcome"] for each in run.output["tasks"][0]["candidates"]] == ["chosen", "passed"]


@pytest.mark.slow
def test_every_run_can_be_looked_at(folder):
    def printed(*words):
        result = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    for agent in AGENTS:
        for name, status in ((f"{agent}-waiting", "waiting"), (f"{agent}-finished", "succeeded")):
            assert f"{name}: {status}" in printed("show", name)
            assert all([printed("logs", name), printed("history", name), printed("export", name)])
            assert "State before it" in printed("show", name, "--at", "2")
    assert "+def one(x):" in printed("diff", "build-finished")
    assert "+    return 2 * x" in printed("diff", "solve-finished")


@pytest.mark.parametrize("agent", ["solve", "triage", "refine"])
def test_a_finished_run_is_replayed_or_else_imported(folder, agent, request):
    file = str(folder / "run.json")
    for words in (
        ["export", f"{agent}-finished", "--out", file],
        ["replay", file, "--trust", "--sandbox", "none"],
    ):
        result = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
    imported = agent != "refine" and "0.1.0" in request.node.name
    said = "imported instead of replayed" if imported else "It went as recorded"
    assert (said in result.stderr, (folder / "shop.db").exists()) == (True, False)


@pytest.mark.slow_cases
@pytest.mark.parametrize("agent", AGENTS)
async def test_the_same_input_under_the_same_id_is_still_the_same_run(folder, agent):
    async with Client() as client:
        stored = await client.get(f"{agent}-finished")
        assert await client.submit(agent, stored.input, id=stored.id) == stored
