import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from doggedly.base.errors import ProviderError
from doggedly.server import dispatch, service, streams
from doggedly.testing import ScriptedModel
from tests.server.serving import events_of, serving, until
from tests.support.graphs import agent, confirm, speak


def held(release):
    async def hold(context):
        while not release.is_set():
            await asyncio.sleep(0.01)

    return hold


def test_a_conversation():
    with serving(model=ScriptedModel(["Blue.", "Scattering."])) as api:
        run_id = api.start("ask", {"question": "What colour is the sky?"})
        assert api.reaches(run_id)["output"]["answer"] == "Blue."
        assert api.act(run_id, "reply", text="Why?").json()["status"] == "queued"
        assert api.reaches(run_id)["output"]["answer"] == "Scattering."

        call = [event for event in api.events(run_id) if event["kind"] == "call"][-1]
        (seen,) = api.get(f"/api/runs/{run_id}/calls/{call['data']['checkpoint']}").json()
        assert seen["prompt"][-1]["data"]["content"] == "Why?"
        assert [part["usage"]["calls"] for part in api.get(f"/api/runs/{run_id}/spend").json()] == [2]
        assert "Scattering." in api.get(f"/api/runs/{run_id}/receipt").text
        assert api.get(f"/api/runs/{run_id}/tests/{call['id']}").status_code == 404

        families = text_string_to_metric_families(api.get("/metrics").text)
        samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
        assert samples["doggedly_runs", "succeeded"] == 1
        assert samples["doggedly_model_calls_total",] == 2
        assert samples["doggedly_http_requests_total", "submit", "201"] == 1


def test_one_id_makes_one_run():
    model = ScriptedModel(["once"])
    with serving(agent(speak), model=model) as api, ThreadPoolExecutor(6) as pool:
        body = {"agent": "mine", "id": "same"}
        answers = list(pool.map(lambda _: api.post("/api/runs", json=body), range(6)))
        assert {response.json()["id"] for response in answers} == {"same"}
        assert api.reaches("same")["output"] == {"said": ["once"]}
        assert api.post("/api/runs", json=body).status_code == 200
        assert api.post("/api/runs", json=body | {"input": {"said": [1]}}).status_code == 409
    assert len(model.requests) == 1


def test_paging_and_filtering():
    with serving(agent(confirm)) as api:
        ids = [api.start() for _ in range(4)]
        api.act(ids[0], "cancel")
        first = api.get("/api/runs", params={"limit": 2}).json()
        second = api.get("/api/runs", params={"limit": 2, "before": first["next"]}).json()
        assert [run["id"] for run in first["runs"] + second["runs"]] == ids[::-1]
        assert second["next"] is None
        assert [run["id"] for run in api.get("/api/runs?status=cancelled").json()["runs"]] == ids[:1]
        assert api.get("/api/runs/none").status_code == 404


def test_an_answer_goes_to_its_own_question_only():
    with serving(agent(confirm, confirm)) as api:
        run_id = api.start()
        first = api.reaches(run_id)["approvals"][0]["id"]
        assert api.get(f"/api/runs/{run_id}/position").json() == {"path": [], "nodes": ["confirm0"]}
        api.act(run_id, "answer", approval=first, approve=True).raise_for_status()
        api.reaches(run_id)
        assert api.act(run_id, "answer", approval=first, approve=True).json()["status"] == "waiting"
        assert api.act(run_id, "answer", approval=first, approve=False).status_code == 409
        assert api.act(run_id, "answer", approval="other", approve=True).status_code == 409
        assert api.act(run_id, "answer", approve="no").status_code == 422
        api.act(run_id, "answer", approve=False).raise_for_status()
        assert api.reaches(run_id)["output"] == {"said": [True, False]}
        assert api.act(run_id, "resume").status_code == 409


def test_a_fork_is_driven():
    with serving(agent(speak, speak), model=ScriptedModel(["a", "b", "c"])) as api:
        api.reaches(run_id := api.start())
        (at,) = [
            s["number"] for s in api.get(f"/api/runs/{run_id}/history").json() if s["nodes"] == ["speak1"]
        ]
        assert api.act(run_id, "fork", at=99).status_code == 422
        assert api.act(run_id, "fork", at=at, id="again").status_code == 201
        assert api.reaches("again")["output"] == {"said": ["a", "c"]}


def test_resume_after_a_quota():
    with serving(
        agent(speak), model=ScriptedModel([ProviderError("wait_for_quota", "No credit."), "ok"])
    ) as api:
        assert api.reaches(run_id := api.start())["reason"] == "No credit."
        assert api.post(f"/api/runs/{run_id}/resume").json()["status"] == "queued"
        assert api.reaches(run_id)["status"] == "succeeded"


@pytest.mark.slow
def test_concurrency_is_bounded_and_a_cancel_frees_a_place(monkeypatch):
    monkeypatch.setattr(dispatch, "SWEEP_SECONDS", 0.02)
    monkeypatch.setattr(service, "MAX_QUEUED", 1)
    with serving(agent(held(threading.Event())), concurrency=1) as api:
        api.reaches(first := api.start(), "running")
        until(lambda: api.post("/api/runs", json={"agent": "mine", "id": "next"}).is_success)
        until(lambda: api.post("/api/runs", json={"agent": "mine", "id": "next"}).status_code == 429)
        assert api.run("next")["status"] == "queued"
        assert api.act(first, "cancel", note="Enough.").json()["reason"] == "Enough."
        api.reaches("next", "running")


@pytest.mark.slow
def test_events_stream_live_and_resume_from_the_last_id(monkeypatch):
    monkeypatch.setattr(streams, "MAX_STREAMS", 1)
    release = threading.Event()
    with serving(agent(held(release), speak), model=ScriptedModel(["hi"])) as api:
        path = f"/api/runs/{api.start(id='live')}/events"
        with api.stream("GET", path) as response:
            live = events_of(response)
            seen = [next(live)]
            assert api.get(path).status_code == 429
            release.set()
            seen += live
        assert [event["id"] for event in seen] == [1, 2, 3]
        assert seen[-1]["data"] == {"status": "succeeded"}
        assert api.events("live", headers={"Last-Event-ID": "1"}) == seen[1:]
        assert "id: 3\n" in api.get(path).text


def test_a_stream_that_its_caller_drops_is_closed():
    with serving(agent(held(threading.Event()))) as api:
        with api.stream("GET", f"/api/runs/{api.start()}/events") as response:
            next(events_of(response))
        assert until(lambda: "doggedly_event_streams 0.0" in api.get("/metrics").text)


def test_a_graph_comes_with_its_subgraphs():
    with serving() as api:
        whole, inner = api.get("/api/agents/ask/graph").json()
        assert {"from": "__start__", "to": "answer", "conditional": False} in whole["edges"]
        assert inner["path"] == ["answer"]
        assert "think" in inner["nodes"]
        assert api.get("/api/agents/os:getcwd/graph").status_code == 404


@pytest.mark.slow
def test_the_fix_loop_is_drawn_under_a_node_that_exists():
    with serving() as api:
        for name in ("build", "solve"):
            whole, loop = api.get(f"/api/agents/{name}/graph").json()
            assert loop["path"][0] in whole["nodes"]
            assert "run_tests" in loop["nodes"]
