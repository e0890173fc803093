import asyncio
import json

import httpx
import pytest

from benchmarks.planted import results
from benchmarks.planted.allowance import Allowance
from benchmarks.planted.bugs import Bug
from benchmarks.planted.mutations import KINDS, Mutation, compiles, for_seed, mutations
from benchmarks.planted.relay import Relay, tokens
from doggedly.base.settings import Settings
from doggedly.models.names import resolve_endpoint
from tests.support.servers import Fail, ModelServer, Say

SOURCE = '''\
import math
from os import linesep, sep


def share(total: float, parts=2):
    """Never 0 + 1."""
    if parts < 1 or not total:
        raise ValueError("naïve" + sep, linesep)
    each = (total - 1) / parts
    return math.copysign(each, total)
'''


@pytest.mark.parametrize(
    ("kind", "new"),
    [
        ("name", "    each = (total - 1) / each"),
        ("import", "from os import sep"),
        ("import", ""),
        ("return", "    math.copysign(each, total)"),
        ("condition", "    if parts >= 1 or not total:"),
        ("condition", "    if parts < 1 or total:"),
        ("operator", '        raise ValueError("naïve" - sep, linesep)'),
        ("constant", "def share(total: float, parts=3):"),
        ("arguments", "    return math.copysign(total, each)"),
    ],
)
def test_each_kind_of_slip_is_made(kind, new):
    assert (kind, new) in {(each.kind, each.new) for each in mutations(SOURCE)}


def test_a_mutation_changes_one_line_of_code():
    found = [each for each in mutations(SOURCE) if compiles(each.apply(SOURCE))]
    assert {each.kind for each in found} == set(KINDS)
    for each in found:
        changed = each.apply(SOURCE)
        assert set(SOURCE.split("\n")) - set(changed.split("\n")) == {each.old}
        assert "Never" not in each.old and "total: float" in changed


def test_even_and_odd_seeds_share_no_line_and_leave_none_out():
    even, odd = ({each.line for each in for_seed(SOURCE, "share.py", seed)} for seed in (0, 1))
    assert even and odd and not even & odd
    assert even | odd == {each.line for each in mutations(SOURCE)}


def test_the_last_result_counts_and_a_torn_line_costs_only_itself(tmp_path):
    file, row = tmp_path / "results.jsonl", {"tool": "t", "model": "m", "bug": "b", "token_cap": 9}
    file.write_text(f"{json.dumps(row)}\n{json.dumps(row)[:20]}")
    results.append(file, row | {"fixed": True})
    results.append(file, row | {"model": "other"})
    results.append(file, row | {"token_cap": 10})
    assert results.read(file, "m", 9) == {("t", "b"): row | {"fixed": True}}


@pytest.mark.parametrize(
    ("provider", "route"),
    [("openai", "/v1/chat/completions"), ("anthropic", "/v1/messages"), ("ollama", "/api/chat")],
)
async def test_the_relay_adds_the_key_counts_tokens_and_notices_an_outage(
    tmp_path, monkeypatch, provider, route
):
    monkeypatch.setenv("DOGGEDLY_API_KEY", "the-key")
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9}
    body["options"] = {"num_ctx": 2048}
    with ModelServer([Say("Hello", usage=(7, 3)), Fail(503)], key="the-key") as server:
        relay = Relay(
            provider, resolve_endpoint(provider, Settings(base_url=server.root)), tmp_path / "calls", 99
        )
        listening = await asyncio.start_server(relay.serve, "127.0.0.1", 0)
        async with listening, httpx.AsyncClient(trust_env=False, verify=False) as http:
            url = relay.url(listening.sockets[0].getsockname()[1]) + route
            assert "Hello" in (await http.post(url, json=body)).text
            assert relay.outage is None
            assert (await http.post(url, json=body)).status_code == 503
    assert (relay.calls, relay.input_tokens, relay.output_tokens) == (1, 7, 3)
    assert "503" in relay.outage


@pytest.mark.parametrize("path", ["chat/completions", "responses", "messages"])
def test_tokens_are_read_from_a_stream(path):
    said = [{"role": "user", "content": "Hi"}]
    body = {"model": "m", "messages": said, "input": said, "max_tokens": 9, "stream": True}
    with ModelServer([Say("Hello", usage=(70, 5))]) as server:
        answer = httpx.post(
            f"{server.url}/{path}", json=body | {"stream_options": {"include_usage": True}}, trust_env=False
        )
    assert tokens(answer.text) == (70, 5)


@pytest.mark.parametrize(
    "error",
    [
        "ImportError: cannot import name 'take' from 'funcy.seqs' (/tmp/x1/funcy/seqs.py)",
        "AttributeError: module 'funcy.seqs' has no attribute 'take'",
        "assert <funcy.seqs.Taker object> == take",
    ],
)
def test_the_goal_does_not_say_where_the_bug_is(error):
    goal = Bug(
        "funcy", "funcy/seqs.py", Mutation(1, "name", "a", "b"), ["tests/test_a.py::test_b"], error
    ).goal
    assert "seqs" not in goal and "/tmp" not in goal
    assert "tests/test_a.py::test_b" in goal and "take" in goal


def request(*texts):
    return json.dumps({"messages": [{"content": text} for text in texts], "options": {"num_ctx": 2048}})


@pytest.mark.parametrize(
    ("texts", "read", "counted"),
    [
        (["a" * 400, "more"], 130, 30),  # the conversation grows
        (["a" * 400], 100, 0),  # the same again
        (["a" * 100 + "b" * 300], 100, 75),
        (["b" + "a" * 400], 100, 100),
    ],
)
def test_what_repeats_the_start_of_the_last_prompt_counts_once(texts, read, counted):
    allowance = Allowance(1000)
    allowance.charge(request("a" * 400), 100, 10)
    allowance.charge(request(*texts), read, 5)
    assert allowance.spent == 110 + counted + 5


def test_a_prompt_must_fit_in_what_is_left():
    allowance = Allowance(200)
    allowance.charge(request("a" * 400), 100, 10)
    assert allowance.affords(request("a" * 400, "b" * 300))
    assert not allowance.affords(request("a" * 400, "b" * 600))


async def test_no_call_reaches_the_model_once_the_tokens_are_spent(tmp_path):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "options": {"num_ctx": 2048}}
    with ModelServer([Say("Hello", usage=(7, 3))]) as server:
        relay = Relay(
            "ollama", resolve_endpoint("ollama", Settings(base_url=server.root)), tmp_path / "calls", 8
        )
        listening = await asyncio.start_server(relay.serve, "127.0.0.1", 0)
        async with listening, httpx.AsyncClient(trust_env=False, verify=False) as http:
            url = relay.url(listening.sockets[0].getsockname()[1]) + "/api/chat"
            assert "Hello" in (await http.post(url, json=body)).text
            assert not relay.refused.is_set()
            waiting = asyncio.create_task(http.post(url, json=body))
            await relay.refused.wait()
            assert waiting.cancel()
    assert (len(server.requests), relay.calls, relay.allowance.spent) == (1, 1, 10)
