"""Where providers differ."""

import re
import time
from dataclasses import replace
from email.utils import formatdate

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

import doggedly
from doggedly.base.errors import ProviderError
from doggedly.base.settings import Price, Settings
from doggedly.models.model import Request, Tokens
from doggedly.models.opening import open_model
from tests.support.graphs import begin
from tests.support.servers import Fail, ModelServer, Say, calls

TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {}}}}


def ask(*messages, **options):
    return Request(role="coder", messages=messages or [HumanMessage("Hello")], max_output=500, **options)


def show(*capabilities, trained=8192, parameters=""):
    facts = {"llama.context_length": trained}
    return {"/api/show": {"capabilities": capabilities, "model_info": facts, "parameters": parameters}}


def completion(message, finish="stop"):
    return Fail(
        200, body={"choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish}]}
    )


async def failure(model, request=None):
    with pytest.raises(ProviderError) as caught:
        await model.send(request or ask())
    return caught.value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pages", "settings", "expected"),
    [
        ("anthropic", {}, {}, (1_000_000, 32_000, True)),
        ("anthropic:claude-next", {}, {}, (200_000, 32_000, True)),
        ("anthropic", {}, {"window": 8000, "max_output_tokens": 7000}, (8000, 4000, True)),
        ("ollama:m", show("completion"), {}, (8192, 2048, False)),
        ("ollama:m", show("tools", trained=262_144), {}, (32_768, 8192, True)),
        ("ollama:m", show("tools", trained=262_144), {"window": 65_536}, (65_536, 16_384, True)),
        ("ollama:m", show("tools"), {"window": 65_536}, (8192, 2048, True)),
        ("ollama:m", show("tools", parameters="stop x\nnum_ctx   2048"), {}, (2048, 512, True)),
        ("ollama:m", {"/api/show": "<html>"}, {}, (32_768, 8192, True)),
        ("openai:m", {}, {}, (32_768, 8192, True)),
        ("openai:m", {"/props": {"default_generation_settings": {"n_ctx": 4096}}}, {}, (4096, 1024, True)),
        ("openai:m", {"/v1/models": {"data": [7, {"id": "m", "max_model_len": 400}]}}, {}, (400, 100, True)),
        ("openai:m", {"/api/version": {"version": "1"}, **show("completion")}, {}, (4096, 1024, False)),
    ],
)
async def test_info(connect, name, pages, settings, expected):
    info = await connect(name, pages=pages, **settings)[0].info()
    assert (info.window, info.max_output, info.tools) == expected


async def test_ollama_is_never_left_to_truncate(connect):
    model, server = connect("ollama:m", ["ok", Say("lost", usage=(8000, 400))], pages=show("completion"))
    assert (await failure(model, ask(HumanMessage("word " * 8000)))).action == "shrink"
    assert (await model.send(ask(HumanMessage("x" * (await model.info()).prompt_chars)))).finish == "stop"
    body = server.requests[0].body
    assert body["options"] == {"num_ctx": 8192, "num_predict": 500, "repeat_penalty": 1.0}
    assert body["truncate"] is False
    assert (await model.send(ask())).finish == "overflow"


@pytest.mark.parametrize(
    ("name", "pages"),
    [
        ("ollama:m", {"/api/show": {"model_info": {"general.parameter_count": 3_075_098_624}}}),
        (
            "openai:m",
            {
                "/v1/models": {"data": [{"id": "m.gguf", "meta": {"n_params": 3_075_098_624}}]},
                "/props": {"default_generation_settings": {"n_ctx": 4096}},
            },
        ),
    ],
)
async def test_ollama_and_llama_cpp_tell_a_models_size(connect, name, pages):
    assert (await connect(name, pages=pages)[0].info()).parameters == 3_075_098_624


@pytest.mark.parametrize(("able", "expected"), [("completion", ["<|end|>", "```"]), ("thinking", None)])
async def test_ollama_keeps_the_models_own_stops(connect, able, expected):
    model, server = connect("ollama:m", ["ok"], pages=show(able, parameters='stop    "<|end|>"\ntop_p 0.9'))
    await model.send(ask(stop=["```"]))
    assert server.requests[0].body["options"].get("stop") == expected


async def test_an_ollama_stream_that_breaks_off_is_retried(connect):
    part = {"model": "m", "message": {"role": "assistant", "content": "half"}, "done": False}
    model, _ = connect("ollama:m", [Fail(200, body=part), Fail(200, body={"error": "the runner crashed"})])
    assert [(await failure(model)).action for _ in range(2)] == ["retry", "retry"]


async def test_a_model_without_tools_says_what_to_do(connect):
    told, _ = connect("openai:m", [Fail(400, "library/m:latest does not support tools")])
    known, _ = connect("ollama:m", pages=show("completion"))
    for model in (told, known):
        assert "--edit-format whole" in str(await failure(model, ask(tools=[TOOL])))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fail", "action"),
    [
        ("openai", Fail(429, code="insufficient_quota"), "wait_for_quota"),
        ("anthropic", Fail(429, code="enforced_spend_limit_reached"), "wait_for_quota"),
        ("openai", Fail(400, code="context_length_exceeded"), "shrink"),
        ("openai:m", Fail(400, code="exceed_context_size_error"), "shrink"),
        ("openai", Fail(429, "Request too large for gpt on tokens per min"), "shrink"),
        ("anthropic", Fail(200, body={"type": "error", "error": {"type": "overloaded_error"}}), "retry"),
    ],
)
async def test_error_codes(connect, name, fail, action):
    assert (await failure(connect(name, [fail])[0])).action == action


@pytest.mark.slow_cases
@pytest.mark.parametrize("name", ["anthropic", "openai", "deepseek", "ollama:m"])
async def test_retry_after(connect, name):
    values = ["7", formatdate(time.time() + 3600, usegmt=True), "soon", "nan", "-3"]
    model, _ = connect(name, [Fail(429, headers={"retry-after": value}) for value in values])
    waits = [(await failure(model)).retry_after for _ in values]
    assert waits == [7, pytest.approx(3600, abs=300), None, None, 0]


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("complaint", "gone"),
    [
        ("Unsupported value: 'temperature'", "temperature"),
        ("'max_tokens' is not supported. Use 'max_completion_tokens' instead", "max_tokens"),
        ("Function tools are not supported in /v1/chat/completions. Use /v1/responses", "messages"),
    ],
)
async def test_a_refused_option_is_dropped_for_good(connect, complaint, gone):
    model, server = connect("openai:m", [Fail(400, complaint), "ok", Fail(400, complaint)])
    assert (await model.send(ask(temperature=0))).text == "ok"
    assert (await failure(model, ask(temperature=0))).action == "stop"
    assert [gone in seen.body for seen in server.requests] == [True, False, False]


async def test_a_bare_reply_gets_call_ids_and_estimated_usage(connect):
    call = {"type": "function", "function": {"name": "look", "arguments": "{}"}}
    model, _ = connect("openai:m", [completion({"tool_calls": [call, *[call | {"id": "a"}] * 2]}, None)])
    reply = await model.send(ask(HumanMessage("x" * 400), tools=[TOOL]))
    ids = {call["id"] for call in reply.message.tool_calls}
    assert (len(ids), all(ids), reply.finish) == (2, True, "stop")
    assert reply.tokens.input > 100 and reply.tokens.output > 0


@pytest.mark.parametrize(
    ("stop", "finish"),
    [("model_context_window_exceeded", "overflow"), ("schema_enforcement_failed", "invalid")],
)
async def test_anthropic_finishes_and_cached_tokens(connect, stop, finish):
    usage = {
        "input_tokens": 10,
        "output_tokens": 5,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 200,
        "cache_creation": {"ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 0},
    }
    body = {"content": [{"type": "text", "text": "a"}], "stop_reason": stop, "usage": usage}
    model, server = connect("anthropic", [Fail(200, body=body)], official=True)
    reply = await model.send(ask(tools=[TOOL]))
    assert (reply.finish, reply.tokens) == (
        finish,
        Tokens(input=1210, output=5, cache_read=1000, cache_write=200),
    )
    assert server.requests[0].body["cache_control"] == {"type": "ephemeral"}


async def test_the_scripted_anthropic_server_holds_histories_to_its_rules(connect):
    model, server = connect("anthropic", [calls(("look", {})), "ok"])
    system, task = SystemMessage("One"), HumanMessage("Go")
    said = (await model.send(ask(system, task, tools=[TOOL]))).message
    result = ToolMessage("seen", tool_call_id=said.tool_calls[0]["id"])
    assert "signature" in str(
        await failure(model, ask(SystemMessage("Two"), task, said, result, tools=[TOOL]))
    )
    assert "without results" in str(await failure(model, ask(system, task, said, task, tools=[TOOL])))
    server.problems.clear()
    await model.send(ask(system, task, said, result, tools=[TOOL]))
    assert server.requests[-1].body["messages"][1]["content"][0]["type"] == "thinking"


@pytest.mark.parametrize("name", ["anthropic", "openai", "deepseek", "ollama:m"])
async def test_empty_turns_and_lone_surrogates_can_be_sent(connect, name):
    model, server = connect(name, ["ok"], official=name == "openai")
    await model.send(ask(HumanMessage("Go"), AIMessage(""), HumanMessage("caf\udce9")))
    assert server.requests[0].last.endswith("caf\ufffd")


def test_cost():
    def cost(name, **prices):
        settings = Settings(base_url="http://localhost", prices={name: Price(**prices)} if prices else {})
        return open_model(name, settings).cost(Tokens(input=10_000, output=1000, cache_read=5000))

    assert 0 < cost("anthropic:claude-sonnet-5-5") < cost("anthropic:claude-sonnet-5-5", input=2, output=10)
    assert cost("openai") > 0 and cost("deepseek") > 0
    for unknown in ("openai:my-own", "openai:gpt-oss-20b", "deepseek:deepseek-r1:7b", "ollama:gpt-6.2-sol"):
        assert cost(unknown) is None
    assert cost("ollama:m", input=1, output=2) == pytest.approx(0.012)


async def two_turns(model, **options):
    """A tool call, its result and a person's next words, as in a second attempt."""
    said = (await model.send(ask(tools=[TOOL], **options))).message
    result = ToolMessage("seen", tool_call_id=said.tool_calls[0]["id"])
    return await model.send(
        ask(HumanMessage("Hello"), said, result, HumanMessage("Again"), tools=[TOOL], **options)
    )


@pytest.mark.parametrize("streams", [True, False])
async def test_what_a_compatible_server_wants_back_goes_back(connect, streams):
    parts = [
        {"type": "reasoning.text", "index": 0, **more}
        for more in ({"text": "Hm"}, {"text": "m", "signature": "s"})
    ]
    first = Say(tool_calls=[("look", {})], extra={"reasoning_content": "Hmm", "reasoning_details": parts})
    model, server = connect("openai:gemini-3-pro", [first, "ok"], streams=streams)
    await two_turns(model)
    sent = server.requests[1].body["messages"][1]
    assert sent["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "signed"}}
    assert (sent["reasoning_content"], sent["reasoning_details"]) == ("Hmm", [parts[1] | {"text": "Hmm"}])


@pytest.mark.parametrize("name", ["openai:gemini-3-pro", "deepseek", "openai:mistral-large"])
async def test_calls_that_another_model_made_are_accepted(connect, name):
    said = AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "toolu_01"}])
    history = [HumanMessage("Go"), said, ToolMessage("seen", tool_call_id="toolu_01"), HumanMessage("Again")]
    assert (await connect(name, ["ok"])[0].send(ask(*history, tools=[TOOL]))).text == "ok"


async def test_a_server_that_wants_mistrals_order_gets_it(connect):
    script = [calls(("look", {})), Fail(400, "Unexpected role 'user' after role 'tool'"), "ok"]
    model, server = connect("openai:house", script)
    assert (await two_turns(model)).text == "ok"
    assert [turn.role for turn in server.requests[-1].messages][-3:] == ["tool", "assistant", "user"]


async def test_claude_behind_a_compatible_server_is_cached(connect):
    model, server = connect("openai:anthropic/claude-sonnet-5.5", ["ok"])
    await model.send(ask(tools=[TOOL], temperature=0))
    body = server.requests[0].body
    assert (body["cache_control"], "temperature" in body) == ({"type": "ephemeral"}, False)


@pytest.mark.parametrize(
    ("quota", "action", "wait"),
    [("RequestsPerMinute", "retry", 21.5), ("RequestsPerDay", "wait_for_quota", None)],
)
async def test_geminis_quota_for_a_minute_is_waited_for(connect, quota, action, wait):
    message = f"You exceeded your current quota. Quota exceeded for Generate{quota}. Please retry in 21.5s."
    body = [{"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED"}}]
    error = await failure(connect("openai:gemini-3-pro", [Fail(429, body=body)])[0])
    assert (error.action, error.retry_after) == (action, wait)


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("name", "fail"),
    [
        ("ollama:m", Fail(500, "error parsing tool call: raw='{', err=unexpected end of JSON input")),
        ("ollama:m", Fail(200, body={"error": "error parsing tool call: invalid character"})),
        (
            "openai:m",
            Fail(400, "Failed to call a function. Please adjust your prompt.", code="tool_use_failed"),
        ),
    ],
)
async def test_a_malformed_call_that_comes_as_an_http_error_is_told_to_the_model(name, fail):
    with ModelServer([fail, "Sorry."]) as server:
        async with doggedly.Client(model=name, base_url=server.url) as client:
            run = await begin(client, "ask", {"question": "Go."})
    assert run.output["answer"] == "Sorry."
    assert re.search("malformed.*(parsing tool call|Failed to call)", server.requests[1].last)


async def test_a_thinking_model_on_ollama_keeps_its_own_sampling(connect):
    model, server = connect("ollama:qwen3", ["{}"], pages=show("tools", "thinking"))
    await model.send(ask(temperature=0))
    assert "temperature" not in server.requests[0].body["options"]


async def test_rich_tool_schemas_reach_the_model(connect):
    item = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
    schema = {
        "$defs": {"Item": item},
        "properties": {"items": {"type": "array", "items": {"$ref": "#/$defs/Item"}}},
        "anyOf": [{"properties": {"id": {"type": "integer"}}, "required": ["id"]}, {"required": ["items"]}],
    }
    tool = {"type": "function", "function": {"name": "order", "description": "Order.", "parameters": schema}}
    (ollama, to_ollama), (claude, to_claude) = connect("ollama:m", ["ok"]), connect("anthropic", ["ok"])
    for model in (ollama, claude):
        await model.send(ask(tools=[tool]))
    assert (
        to_ollama.requests[0].body["tools"][0]["function"]["parameters"]["properties"]["items"]["items"]
        == item
    )
    (sent,) = to_claude.requests[0].body["tools"]
    assert (set(sent["input_schema"]["properties"]), "anyOf" in sent["description"]) == (
        {"id", "items"},
        True,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "role", "effort", "key", "sent"),
    [
        ("anthropic", "coder", None, "output_config", None),
        ("anthropic", "router", None, "output_config", {"effort": "low"}),
        ("anthropic:claude-sonnet-4-6", "coder", "xhigh", "output_config", {"effort": "high"}),
        ("openai", "coder", "none", "reasoning", {"effort": "low"}),
        ("openai:gpt-4.1", "coder", "high", "reasoning", None),
        ("deepseek", "coder", "none", "thinking", {"type": "disabled"}),
        ("deepseek", "coder", "max", "reasoning_effort", "max"),
        ("openai:m", "router", None, "reasoning_effort", None),
        ("openai:m", "coder", "medium", "reasoning_effort", "medium"),
        ("ollama:qwen3", "coder", "none", "think", False),
        ("ollama:gpt-oss", "coder", "max", "think", "high"),
    ],
)
async def test_effort(connect, name, role, effort, key, sent):
    model, server = connect(name, ["ok"], official=name in ("openai", "openai:gpt-4.1"))
    await model.send(replace(ask(effort=effort), role=role))
    assert server.requests[0].body.get(key) == sent


async def test_an_effort_that_is_refused_is_dropped_and_the_run_says_so():
    with ModelServer([Fail(400, "Unrecognized request argument: reasoning_effort"), "Hi."]) as server:
        options = {"effort": "low", "role_efforts": {"assistant": "high"}}
        async with doggedly.Client(model="openai:m", base_url=server.url, **options) as client:
            run = await begin(client, "ask", {"question": "Go."})
            notices = [event.message async for event in client.events(run.id) if event.kind == "notice"]
    assert [seen.body.get("reasoning_effort") for seen in server.requests] == ["high", None]
    assert "reasoning effort" in notices[0]
