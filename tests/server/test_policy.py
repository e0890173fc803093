import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import doggedly
from doggedly.base.errors import DoggedlyError
from doggedly.runtime.registry import BUILT_IN, Registry
from doggedly.server import policy as setup
from doggedly.server.errors import Forbidden
from doggedly.server.policy import Policy
from doggedly.testing import ScriptedModel
from tests.server.serving import serving
from tests.support.graphs import agent, confirm, speak
from tests.support.repos import make_repo, write_files
from tests.support.servers import ModelServer


@pytest.fixture
def policy(tmp_path):
    write_files(
        tmp_path, {"docs/a.md": "", "docs/.env": "", "docs-private/b.md": "", "code/app/.git/HEAD": ""}
    )
    write_files(tmp_path, {".git/HEAD": "", "code/plain/file": ""})
    (tmp_path / "docs/out").symlink_to(tmp_path / "docs-private")
    (tmp_path / "docs/loop").symlink_to("loop")
    (tmp_path / "code/link").symlink_to(tmp_path)
    return Policy(
        offers=setup.offered_agents(Registry()),
        repositories=[tmp_path / "code"],
        folders=[tmp_path / "docs"],
        desk=tmp_path / "desk.toml",
        tools=["shop:find_order"],
    )


def test_what_reaches_the_host_is_refused(policy):
    closed = {
        "verify": {"setup", "readable", "variables"},
        "build": {"setup", "readable", "variables", "mcp"},
        "solve": {"out", "tests"},
        "research": {"out", "allow_private", "allow_hosts"},
        "triage": {"desk", "batch", "out", "learn"},
        "ask": {"tools", "mcp", "approve", "read_only", "folder"},
        "refine": {"check", "folder"},
    }
    for name in BUILT_IN:
        assert set(policy.open_fields(name)) <= policy.offers[name].agent.input.model_fields.keys()
        for key in closed[name]:
            with pytest.raises(Forbidden, match=f"cannot set `{key}`"):
                policy.input(name, {key: "x"})
    assert policy.input("ask", {"question": "?"})["tools"] == ["shop:find_order"]
    with pytest.raises(Forbidden, match="--search"):
        policy.input("research", {"search": "brave"})


def test_commands_need_a_sandbox(policy):
    assert policy.input("solve", {"check": ["true"]}) == {"check": ["true"]}
    with pytest.raises(Forbidden):
        Policy(offers=policy.offers, settings={"sandbox": "none"}).input("solve", {"check": ["true"]})


def test_documents_stay_in_their_folders(policy, tmp_path):
    assert policy.input("research", {"docs": ["a.md"]}) == {"docs": [str(tmp_path / "docs/a.md")]}
    for path in ("..", "../docs-private/b.md", "out/b.md", "loop/../out/b.md", ".env", str(tmp_path)):
        with pytest.raises(Forbidden):
            policy.input("research", {"docs": [path]})
    with pytest.raises(DoggedlyError):
        policy.input("research", {"docs": str(tmp_path)})


def test_a_repository_above_the_allowed_folder_is_out_of_reach(policy, tmp_path):
    assert policy.input("build", {"repo": "app"}) == {"repo": str(tmp_path / "code/app")}
    for path in ("link", "..", "plain", ".", "", "a\0", 5, None):
        with pytest.raises(DoggedlyError):
            policy.input("build", {"repo": path})


def test_callers_name_no_code_endpoint_sandbox_or_other_model():
    with serving(agent(speak), settings={"max_calls": 5}) as api:
        cases = [
            ({"agent": "tests.support.graphs:agent"}, 403),
            ({"agent": "build", "input": {"goal": "x"}}, 403),
            ({"agent": "triage", "input": {"ticket": "x"}}, 403),
            ({"model": "replay:file"}, 403),
            ({"budget": {"calls": 6}}, 403),
            ({"base_url": api.url}, 422),
            ({"sandbox": "none"}, 422),
        ]
        found = [
            (body, api.post("/api/runs", json={"agent": "mine"} | body).status_code) for body, _ in cases
        ]
        assert found == cases
        assert api.get("/api/runs").json()["runs"] == []


@pytest.mark.slow
def test_a_callers_model_survives_a_wait():
    with ModelServer(["hi"]) as models:
        settings = {"model": "ollama:usual", "base_url": models.url}
        with serving(agent(confirm, speak), settings=settings, models=["ollama:other"]) as api:
            api.reaches(run_id := api.start(model="ollama:other"))
            api.act(run_id, "answer", approve=True)
            assert api.reaches(run_id)["status"] == "succeeded"
    assert models.requests[0].model == "other"


def test_no_approval_lifts_a_budget_past_the_operators():
    model = ScriptedModel(lambda _: "more")
    with serving(agent(*[speak] * 5), model=model, settings={"max_calls": 3}) as api:
        api.reaches(run_id := api.start(budget={"calls": 2}))
        edits = [({"max_calls": 4}, 403), ({"max_calls": "9"}, 422), ({"max_calls": 2}, 422)]
        edits += [({"max_calls": 3, "sandbox": "none"}, 422), ([], 422)]
        assert [(e, api.act(run_id, "answer", approve=True, value=e).status_code) for e, _ in edits] == edits
        api.act(run_id, "answer", approve=True).raise_for_status()
        assert api.reaches(run_id)["usage"]["calls"] == 3
        assert api.act(run_id, "answer", approve=True).status_code == 403
        assert api.act(run_id, "resume", budget={"calls": 4}).status_code == 403
        assert api.act(run_id, "answer", approve=False).json()["status"] == "failed"


@pytest.mark.slow
def test_a_run_that_reaches_further_takes_a_plain_answer_but_no_words():
    run = doggedly.run(agent(confirm), {}, sandbox="none")
    with serving(agent(confirm)) as api:
        assert api.act(run.id, "fork", at=1).status_code == 403
        assert api.act(run.id, "reply", text="Do this instead.").status_code == 403
        assert api.act(run.id, "answer", approve=True, note="Do this instead.").status_code == 403
        api.act(run.id, "answer", approve=True).raise_for_status()
        assert api.reaches(run.id)["status"] == "succeeded"


async def test_the_reach_of_a_stored_input(tmp_path, monkeypatch):
    monkeypatch.setenv("DOGGEDLY_READABLE", str(tmp_path))  # the operator's own, so within reach
    repo = make_repo(tmp_path / "repo", {"a.py": ""})
    async with doggedly.Client(model=ScriptedModel([])) as client:
        plain = await client.submit("build", {"goal": "Go.", "repo": repo})
        wider = await client.submit("build", {"goal": "Go.", "repo": repo, "variables": ["HOME"]})
    offers, settings = setup.offered_agents(Registry()), {"sandbox": "auto"}
    Policy(offers=offers, repositories=[repo]).check_reach(plain, settings)
    with pytest.raises(Forbidden, match="`variables`"):
        Policy(offers=offers, repositories=[repo]).check_reach(wider, settings)
    with pytest.raises(Forbidden, match="--allow-repo"):
        Policy(offers=offers, repositories=[tmp_path / "other"]).check_reach(plain, settings)


@pytest.mark.slow
def test_the_operators_desk_and_tools_serve_callers(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))
    shop = Path(__file__).parents[2] / "examples/shop"
    refund = ScriptedModel.call("issue_refund", order_id=1001, amount=249)
    model = ScriptedModel({"router": [{"route": "refund"}] * 3, "assistant": [refund, "Refunded."]})
    allowed = {"tools": [f"{shop}/shop.py:issue_refund"], "approve": ["issue_refund"]}
    with serving(model=model, desk=shop / "desk.toml", **allowed) as api:
        ticket = api.start("triage", {"ticket": "I want a refund for the broken mixer", "route_only": True})
        assert api.reaches(ticket)["output"]["route"] == "refund"
        assert api.act(ticket, "fork", at=1).status_code == 201
        api.reaches(run_id := api.start("ask", {"question": "Refund order 1001."}), "waiting")
        api.act(run_id, "answer", approve=True, value={"order_id": 1001, "amount": 5}).raise_for_status()
        assert api.reaches(run_id)["output"]["answer"] == "Refunded."
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        assert db.execute("SELECT * FROM refunds").fetchall() == [(1001, 5)]
