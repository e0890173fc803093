"""No notification is lost to a kill or to later news, in either database."""

import asyncio
import json
import shlex
import signal

import pytest

from doggedly.runtime.client import client as upkeep
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.storage import notifications
from doggedly.testing import ScriptedModel
from tests.support.forking import Command
from tests.support.graphs import agent, begin, speak


@pytest.fixture
def told(tmp_path):
    return tmp_path / "told"


def read(told):
    return [json.loads(line) for line in told.read_text().splitlines()] if told.exists() else []


@pytest.mark.slow
def test_a_kill_while_sending_loses_nothing(url, told, tmp_path, monkeypatch):
    monkeypatch.setenv("DOGGEDLY_DB", url or "")
    request = json.dumps({"steps": 1, "weight": 1, "marks": str(tmp_path / "marks")})
    file = shlex.quote(str(told))
    kill_once = f"if [ -e {file} ]; then cat >> {file}; else cat > {file}; kill -9 $PPID; fi"
    started = Command(
        "run", "tests.support.tally:graph", "--id", "a", "--input", request, "--notify", kill_once
    )
    assert started.wait() == -signal.SIGKILL
    assert [Command("resume", "a").wait() for _ in range(2)] == [0, 0]
    first, again = read(told)
    assert (first, first["status"]) == (again, "succeeded")


@pytest.mark.slow_cases
async def test_later_news_waits_its_turn_and_a_server_delivers_both(url, told, tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "SECONDS", 0.01)
    monkeypatch.chdir(tmp_path)
    chat = agent(speak, reply=lambda text: {"said": [text]})
    notify = "test -e mended && cat >> told"
    async with InternalClient(
        model=ScriptedModel(["One.", "Two."]), agents=[chat], db=url, notify=notify
    ) as client:
        run = await begin(client)
        await client.work((await client.reply(run.id, "More.")).id)
    (tmp_path / "mended").touch()
    monkeypatch.chdir(tmp_path.parent)
    async with InternalClient(db=url) as one, InternalClient(db=url) as other:
        servers = [asyncio.create_task(each.keep_up()) for each in (one, other)]
        async with asyncio.timeout(60):
            while await one.backend.database.read(notifications.owing):
                await asyncio.sleep(0.01)
        for server in servers:
            server.cancel()
        await asyncio.wait(servers)
    assert [each["output"]["said"][-1] for each in read(told)] == ["One.", "Two."]
