import json
import subprocess
import sys

import pytest

import doggedly
from doggedly.testing import ScriptedModel
from tests.support.graphs import begin
from tests.support.servers import ModelServer, calls

call = ScriptedModel.call

TOOLS = """
import os, pathlib, signal

def add(a: int, b: int) -> int:
    return a + b

def pay_and_die(amount: int) -> str:
    with open("paid", "a") as file:
        file.write(f"{amount}\\n")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "ask_tools.py").write_text(TOOLS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path


async def test_a_reply_continues_a_capped_conversation_with_fresh_steps():
    model = ScriptedModel([call("add", a=1, b=2), "So far 3.", "It is 3."])
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "ask", {"question": "1+2?", "tools": ["ask_tools:add"], "max_steps": 1})
        assert (run.status, run.output["answer"]) == ("failed", "So far 3.")
        run = await client.work((await client.reply(run.id, "Go on.")).id)
    assert (run.status, run.output["answer"]) == ("succeeded", "It is 3.")
    texts = [message.text for message in model.requests[-1].messages]
    assert (texts[1], texts[3], texts[-2:]) == ("1+2?", "3", ["So far 3.", "Go on."])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tools": ["ask_tools:sub"]}, "has no `sub`"),
        ({"tools": ["ask_tools:add"], "approve": ["ad"]}, "Did you mean `add`"),
        ({"tools": ["ask_tools:add", "ask_tools.py:add"]}, "2 tools are called `add`"),
        ({"question": "  "}, "`question`"),
    ],
)
async def test_mistakes_are_refused_before_a_run_exists(given, message):
    async with doggedly.Client(model=ScriptedModel([])) as client:
        with pytest.raises(doggedly.DoggedlyError, match=message):
            await client.submit("ask", {"question": "Why?"} | given)


async def test_claude_accepts_the_history_of_a_loop_that_is_capped_and_continued():
    script = [calls(("add", {"a": 1, "b": 2}), ("sub", {})), calls(("add", {"a": 3, "b": 4})), "It is 3."]
    with ModelServer(script) as server:
        async with doggedly.Client(model="anthropic:claude-sonnet-5-5", base_url=server.url) as client:
            run = await begin(client, "ask", {"question": "1+2?", "tools": ["ask_tools:add"], "max_steps": 1})
            run = await client.work((await client.reply(run.id, "Go on.")).id)
    assert run.output["answer"] == "It is 3."


@pytest.mark.slow
async def test_a_payment_that_a_kill_cut_off_is_never_made_again(folder):
    def command(*words):
        return subprocess.run(
            [sys.executable, "-m", "doggedly", *words, "--json"], capture_output=True, text=True
        )

    with ModelServer([calls(("pay_and_die", {"amount": 5})), "Paid."]) as server:
        flags = ["--model", "ollama:any", "--base-url", server.url, "--id", "pay", "--yes"]
        asked = command(
            "ask", "Pay 5.", "--tool", "ask_tools:pay_and_die", "--approve", "pay_and_die", *flags
        )
        assert (asked.returncode, json.loads(asked.stdout)["approvals"][0]["value"]) == (3, {"amount": 5})
        assert command("approve", "pay").returncode == -9
        async with doggedly.Client() as client:
            run = await client.work("pay")
            assert "Did it take effect?" in run.approvals[0].question
            await client.answer("pay", run.approvals[0].id, approve=True)
            run = await client.work("pay")
    assert (run.output["answer"], (folder / "paid").read_text()) == ("Paid.", "5\n")


async def test_documents_are_searched_and_a_quote_that_stays_made_up_fails_the_run(tmp_path):
    (tmp_path / "rules.md").write_text("# Rules\n\nReturns are free for 30 days.\n")
    right, wrong = (f'It says "free for {days} days".' for days in (30, 90))
    model = ScriptedModel([ScriptedModel.call("search_docs", query="returns"), wrong, right, wrong, wrong])
    async with doggedly.Client(model=model) as client:
        run = await client.work((await client.submit("ask", {"question": "Returns?", "docs": [tmp_path]})).id)
        assert run.output["quotes"] == [{"quote": "free for 30 days", "source": "rules.md", "title": "Rules"}]
        run = await client.work((await client.reply(run.id, "Sure?")).id)
    assert (run.status, run.output["unverified"]) == ("failed", ["free for 90 days"])
