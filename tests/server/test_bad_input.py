"""No request is a 500."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doggedly.testing import ScriptedModel
from tests.server.serving import serving
from tests.support.graphs import agent, confirm, speak

ODD = st.sampled_from(["", " ", "\0", "\ud800", "..", "a" * 5000, "ask", -1, 2, 10**30, 10**400, 1e999])
VALUES = st.recursive(
    ODD | st.none() | st.booleans() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(ODD.map(str), inner, max_size=2),
    max_leaves=4,
)
INPUTS = {"ask": "question", "solve": "attempts", "research": "docs", "build": "repo", "mine": "said"}
BUDGETS = st.dictionaries(
    st.sampled_from(["calls", "tokens", "usd", "seconds", "max_calls"]), VALUES, max_size=1
)
VALID = {
    "": {"agent": "mine"},
    "answer": {"approve": True},
    "reply": {"text": "More."},
    "resume": {},
    "cancel": {},
    "fork": {"at": 1},
}
KEYS = {
    "": ["agent", "input", "id", "model", "budget", "yes"],
    "answer": ["approve", "approval", "note", "value"],
    "reply": ["text"],
    "resume": ["model", "budget"],
    "cancel": ["note"],
    "fork": ["at", "id", "hint", "budget"],
}


@pytest.mark.slow
def test_no_request_is_a_server_error(tmp_path):
    model = ScriptedModel(lambda _: "ok")
    with serving(
        agent(confirm), agent(speak, name="dear"), model=model, repositories=[tmp_path], folders=[tmp_path]
    ) as api:
        api.reaches(ended := api.start("ask", {"question": "Why?"}))

        def post(path, content):
            response = api.post(path, content=content, headers={"Content-Type": "application/json"})
            assert response.status_code < 500, response.text
            assert response.is_success or isinstance(response.json()["detail"], str)

        @settings(max_examples=120)
        @given(st.sampled_from(list(VALID)), VALUES | BUDGETS, st.data())
        def steer(verb, value, data):
            run_id = ended
            if verb in ("answer", "cancel", "resume"):
                kind = data.draw(st.sampled_from([{}, {"agent": "dear", "budget": {"calls": 0}}]))
                api.reaches(run_id := api.start(**kind))
            body = VALID[verb] | {data.draw(st.sampled_from(KEYS[verb])): value}
            post(f"/api/runs/{run_id}/{verb}" if verb else "/api/runs", json.dumps(body))

        @given(st.sampled_from(list(INPUTS)), VALUES)
        def submit(name, value):
            post("/api/runs", json.dumps({"agent": name, "input": {INPUTS[name]: value}}))

        @given(
            ODD,
            st.sampled_from(
                ["{}", "{}/events", "{}/diff", "ID/tests/{}", "ID/calls/{}", "ID/events?after={}"]
            ),
        )
        def look(value, path):
            text = quote(str(value), errors="surrogatepass")
            assert api.get(f"/api/runs/{path.replace('ID', ended).format(text)}").status_code < 500
            assert api.get(f"/api/runs?before={text}").status_code < 500

        steer()
        submit()
        look()
        for content in (
            b"",
            b"{",
            b"\xff",
            b"[]",
            b"[" * 100_000,
            b'{"agent":"mine","input":' + b'{"a":' * 500 + b"1" + b"}" * 501,
        ):
            post("/api/runs", content)
