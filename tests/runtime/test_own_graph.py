"""The example graph, found in each of the three ways."""

from pathlib import Path

import pytest

from doggedly import Budget, Client
from doggedly.testing import ScriptedModel
from examples import changelog


@pytest.mark.slow
@pytest.mark.parametrize("way", ["argument", "module:attribute", "entry point"])
async def test_it_gets_budgets_approvals_events_and_resume(way, tmp_path, monkeypatch):
    name = "examples.changelog:agent" if way == "module:attribute" else "changelog"
    if way == "entry point":
        (installed := tmp_path / "mine-1.dist-info").mkdir()
        (installed / "METADATA").write_text("Name: mine\nVersion: 1\n")
        (installed / "entry_points.txt").write_text("[doggedly.agents]\nchangelog = examples.changelog:agent")
        monkeypatch.syspath_prepend(tmp_path)
    options = {"model": ScriptedModel(["Login works."]), "agents": [changelog.agent] * (way == "argument")}
    file = tmp_path / "CHANGES.md"

    async with Client(**options) as client:
        run = await client.submit(name, {"commits": ["Fix login"], "file": file}, budget=Budget(calls=0))
        assert (await client.work(run.id)).approvals[0].kind == "budget"
        (approval,) = (await client.work(run.id, budget=Budget(calls=1))).approvals
    assert (approval.detail, file.exists()) == ("Login works.", False)

    async with Client(**options) as client:
        await client.answer(run.id, approval.id, approve=True)
        run = await client.work(run.id)
        kinds = {event.kind async for event in client.events(run.id)}
    assert (run.status, run.usage.calls, file.read_text()) == ("succeeded", 1, "Login works.\n")
    assert kinds >= {"call", "question", "answer"}


def test_the_example_is_short_and_the_manual_shows_it():
    source = Path(changelog.__file__).read_text()
    assert len(source.splitlines()) < 40
    assert source in (Path(__file__).parents[2] / "docs" / "own-graph.md").read_text(encoding="utf-8")
