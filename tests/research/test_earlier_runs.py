"""Replays, and runs that version 1 of the agent stored."""

import asyncio
from pathlib import Path

import pytest
from click.testing import CliRunner

import doggedly
from doggedly.cli.main import cli
from tests.research.test_writing import SEARCH, follow_up
from tests.stored import archive
from tests.stored.scenes import furnish
from tests.support.research import judging, research, said, scripted


@pytest.fixture
def stored(tmp_path, monkeypatch):
    furnish(tmp_path)
    archive.unpack(Path(archive.__file__).with_name("0.1.0.json.gz"), tmp_path)
    monkeypatch.setenv("DOGGEDLY_HOME", str(tmp_path / "home"))
    return "research-finished"


def replayed(run_id, home):
    file = str(home / "run.json")
    for words in (["export", run_id, "--out", file], ["replay", file, "--trust"]):
        result = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
    return result


async def test_an_earlier_release_s_run_takes_a_follow_up(stored):
    model = scripted(writer={"answer": said("In Lisbon.", 1)}, critic=judging())
    async with doggedly.Client(model=model) as client:
        await client.reply(stored, "Where?")
        run = await client.work(stored)
    assert (run.status, run.output["answer"], run.output["notes"]) == ("succeeded", "In Lisbon.", [])


@pytest.mark.slow
def test_a_run_replays_with_its_critic_and_its_follow_up(docs, home):
    model = scripted(SEARCH, writer={"answer": said("In 1890.", 2)}, critic=judging())
    run = asyncio.run(follow_up(model, asyncio.run(research(model, docs=docs)), "Be brief."))
    result = replayed(run.id, home)
    assert ("It went as recorded" in result.stderr, "Be brief." in result.stdout) == (True, True)
