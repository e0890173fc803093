"""Graphs that do not import doggedly, through the real command line and the page. The model is scripted."""

import json
import signal
from collections import Counter
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from doggedly.runtime.registry import Registry
from tests.server.serving import TOKEN, serving
from tests.support.forking import Command
from tests.support.needs import need
from tests.support.processes import eventually
from tests.support.servers import Say

MESSAGES = {"messages": [{"role": "user", "content": "Hello"}]}
INPUTS = {
    "chain": {"topic": "cats"},
    "tool_agent": MESSAGES,
    "workers": {"topic": "cats"},
    "chatbot": MESSAGES,
    "functional": {"topic": "cats"},
}


def reference(name):
    return f"tests.runtime.native.graphs.{name}:graph"


@pytest.mark.slow
@pytest.mark.parametrize("name", INPUTS)
async def test_it_stops_at_a_budget_survives_a_kill_and_waits_for_approval(name, server, effects):
    assert "doggedly" not in (Path(__file__).parent / "graphs" / f"{name}.py").read_text()
    given = ["--input", json.dumps(INPUTS[name]), "--id", "mine", "--json"]
    first = Command("run", reference(name), *given, "--max-calls", "1")
    assert (first.wait(), len(server.requests)) == (3, 1), first.err
    assert (first.json["approvals"][0]["kind"], first.json["usage"]["calls"]) == ("budget", 1)
    assert first.json["usage"]["cost_usd"] > 0

    usual = server.answer
    server.answer = lambda seen: usual(seen) if len(server.requests) < 3 else Say("lost", delay=600)
    second = Command("resume", "mine", "--max-calls", "50")
    await eventually(lambda: len(server.requests) >= 3 or not second.running)
    second.signal(signal.SIGKILL)
    assert second.wait() == -signal.SIGKILL
    server.answer = usual

    for _ in range(2):
        waiting = Command("resume", "mine", "--json")
        assert (waiting.wait(), len(waiting.json["approvals"]), effects()) == (3, 1, []), waiting.err
    last = Command("approve", "mine", "--json")
    assert (last.wait(), len(effects())) == (0, 1), last.err
    sent = Counter(seen.text for seen in server.requests)
    assert [sent[seen.text] for seen in server.requests[:2]] == [1, 1]
    assert last.json["usage"]["calls"] == len(sent)


def test_each_is_approved_from_the_page(server, effects):
    agents = [Registry().get(reference(name)) for name in INPUTS]
    with serving(*agents) as api, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        page.set_default_timeout(90_000)
        page.goto(f"{api.url}/#token={TOKEN}")
        for done, (name, given) in enumerate(INPUTS.items()):
            run = api.reaches(api.start(reference(name), given))
            assert (run["status"], len(effects())) == ("waiting", done), run["reason"]
            page.goto(f"{api.url}/#/runs/{run['id']}")
            expect(page.get_by_role("heading", name=run["approvals"][0]["question"])).to_be_visible(
                timeout=90_000
            )
            page.get_by_role("button", name="Approve", exact=True).click()
            api.reaches(run["id"], "succeeded")
    assert len(effects()) == len(INPUTS)
