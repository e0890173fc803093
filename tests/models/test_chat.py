"""What every provider must do alike, through its real client library."""

import asyncio
import json
from functools import partial

import pytest
from langchain_core.messages import (
    HumanMessage,
    SystemMessage,
    ToolMessage,
    message_to_dict,
    messages_from_dict,
)
from pydantic import BaseModel, Field

from doggedly.base.errors import ProviderError
from doggedly.models.model import PROBLEM, Request, Tokens
from doggedly.models.structured import portable_schema
from tests.support.servers import Fail, Say, calls

MODELS = {
    "anthropic": ("anthropic", True),
    "responses": ("openai", True),
    "deepseek": ("deepseek", True),
    "compatible": ("openai:qwen", False),
    "ollama": ("ollama:qwen", False),
}
PARAMETERS = {"type": "object", "properties": {"content": {"type": "string"}}, "required": ["content"]}
WRITE = {"type": "function", "function": {"name": "write", "description": "Write.", "parameters": PARAMETERS}}
OPENING = [SystemMessage("Be brief."), HumanMessage("Hello")]


class Plan(BaseModel):
    steps: list[str] = Field(max_length=8)
    pattern: str = Field(max_length=40)


def ask(messages=OPENING, **options):
    return Request(role="coder", messages=messages, max_output=321, **options)


def stored(message):
    return messages_from_dict(json.loads(json.dumps([message_to_dict(message)])))[0]


@pytest.fixture(params=MODELS)
def kind(request):
    return request.param


@pytest.fixture
def each(kind, connect):
    name, official = MODELS[kind]
    return partial(connect, name, official=official)


@pytest.mark.slow
async def test_text_usage_and_output_limit(each, kind):
    model, server = each([Say("Hi", usage=(70, 5))])
    reply = await model.send(ask(temperature=0))
    assert (reply.text, reply.finish, reply.tokens) == ("Hi", "stop", Tokens(input=70, output=5))
    (seen,) = server.requests
    assert (seen.system, seen.last) == ("Be brief.", "Hello")
    sent = seen.body.get("options", seen.body)
    assert sent[{"responses": "max_output_tokens", "ollama": "num_predict"}.get(kind, "max_tokens")] == 321
    assert ("temperature" in sent) == (kind in ("compatible", "ollama"))


async def test_a_tool_loop_survives_storage(each):
    content = '{ "looks":  ["like JSON"] }\n'
    model, server = each([calls(("write", {"content": content}), ("write", {"content": "b"}))] * 2 + ["Done"])
    history = list(OPENING)
    for _ in range(2):
        reply = await model.send(ask(history, tools=[WRITE]))
        assert reply.finish == "stop"
        assert [call["args"]["content"] for call in reply.message.tool_calls] == [content, "b"]
        results = [ToolMessage("ok", tool_call_id=call["id"]) for call in reply.message.tool_calls]
        history += [stored(reply.message), *results]
    assert (await model.send(ask(history, tools=[WRITE]))).text == "Done"
    seen = server.requests[-1]
    assert seen.tools == ["write"]
    assert [turn.role for turn in seen.messages] == ["user", *["assistant", "tool", "tool"] * 2]
    assert seen.messages[1].tool_calls[0] == ("write", {"content": content})


@pytest.mark.slow
@pytest.mark.parametrize("first", ["anthropic", "responses"])
async def test_a_conversation_can_move_to_another_model(each, connect, first):
    earlier, _ = connect(f"{MODELS[first][0]}:older", [calls(("write", {}), text="So")], official=True)
    message = stored((await earlier.send(ask(tools=[WRITE]))).message)
    model, server = each(["Done"])
    history = [*OPENING, message, ToolMessage("ok", tool_call_id=message.tool_calls[0]["id"])]
    assert (await model.send(ask(history, tools=[WRITE]))).text == "Done"
    sent = json.dumps(server.requests[0].body)
    assert "signature" not in sent and "sealed" not in sent


@pytest.mark.slow
async def test_a_cut_structured_reply_is_returned_as_cut_and_billed(each, kind):
    model, server = each([Say('{"steps": ["a", "ha', finish="length", usage=(9, 321))])
    reply = await model.send(ask(schema=portable_schema(Plan)))
    assert (reply.finish, reply.text, reply.tokens.output) == ("length", '{"steps": ["a", "ha', 321)
    (seen,) = server.requests
    assert not seen.tools
    assert list(seen.schema["properties"]) == ["steps", "pattern"]
    assert ("maxItems" in seen.schema["properties"]["steps"]) == (kind not in ("anthropic", "responses"))


@pytest.mark.slow
async def test_a_cut_tool_call_is_not_a_stop(each):
    model, _ = each([Say(tool_calls=[("write", {"content": "ha"})], finish="length")])
    assert (await model.send(ask(tools=[WRITE]))).finish == "length"


@pytest.mark.slow
async def test_an_unknown_ending_is_not_a_stop(each, kind):
    model, _ = each([Say("Half a sen", ending="tired")])
    reply = await model.send(ask())
    assert reply.finish == ("length" if kind == "responses" else "invalid")
    assert kind == "responses" or "tired" in reply.message.response_metadata[PROBLEM]


@pytest.mark.parametrize("streams", [True, False])
async def test_commentary_is_no_part_of_the_answer_but_goes_back_as_it_came(connect, streams):
    script = [
        Say(commentary="Writing.", tool_calls=[("write", {"content": "a"})]),
        Say('<think>Hm.</think>{"verdict": "reject"}', commentary='{"verdict": "approve"}'),
        Say(commentary="One moment."),
    ]
    model, server = connect("openai", script, official=True, streams=streams)
    first = await model.send(ask(tools=[WRITE]))
    result = ToolMessage("ok", tool_call_id=first.message.tool_calls[0]["id"])
    history = [*OPENING, stored(first.message), result]
    second = await model.send(ask(history, tools=[WRITE]))
    third = await model.send(ask([*history, stored(second.message), HumanMessage("Sure?")], tools=[WRITE]))
    assert [first.text, second.text, third.text] == ["", '{"verdict": "reject"}', ""]
    sent = [item for item in server.requests[2].body["input"] if item.get("role") == "assistant"]
    assert [(item["phase"], item["content"][0]["text"]) for item in sent] == [
        ("commentary", "Writing."),
        ("commentary", '{"verdict": "approve"}'),
        ("final_answer", '{"verdict": "reject"}'),
    ]


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "ollama"])
async def test_refusal(each):
    model, _ = each([Say(finish="refusal")])
    assert (await model.send(ask(schema=portable_schema(Plan)))).finish == "refusal"


@pytest.mark.slow_cases
@pytest.mark.parametrize("kind", ["responses", "deepseek", "compatible"])
@pytest.mark.parametrize("written", ['{"content": oops', '{"content": "half a fi'])
async def test_malformed_arguments_are_kept_and_can_be_answered(each, written):
    model, _ = each([calls(("write", written)), "Sorry"])
    reply = await model.send(ask(tools=[WRITE]))
    (bad,) = reply.message.invalid_tool_calls
    assert (reply.finish, bad["args"], reply.message.tool_calls) == ("stop", written, [])
    history = [*OPENING, stored(reply.message), ToolMessage("Not JSON", tool_call_id=bad["id"])]
    assert (await model.send(ask(history, tools=[WRITE]))).text == "Sorry"


@pytest.mark.slow_cases
async def test_a_server_that_refuses_schemas_gets_it_in_the_prompt(each):
    model, server = each([Fail(400, "json_schema is not supported"), "{}", "{}"])
    for _ in range(2):
        assert (await model.send(ask(schema=portable_schema(Plan)))).text == "{}"
    for seen in server.requests[1:]:
        assert '"steps"' in seen.system
        assert not any(seen.body.get(key) for key in ("response_format", "output_config", "format", "text"))


@pytest.mark.slow_cases
async def test_each_failure_is_one_request_with_the_right_action(each):
    cases = [
        (Fail(429), "retry"),
        (Fail(500), "retry"),
        (Fail(529, "Overloaded"), "retry"),
        (Fail(502, body="<html>Bad gateway</html>"), "retry"),
        (Fail(200, body="<html>Welcome</html>"), "retry"),
        (Fail(200, body={}), "retry"),
        (Fail(401), "stop"),
        (Fail(403), "stop"),
        (Fail(404), "stop"),
        (Fail(400), "stop"),
        (Fail(307, headers={"location": "/v1/messages"}), "stop"),
        (Fail(402, "Insufficient Balance"), "wait_for_quota"),
        (Fail(400, "Your credit balance is too low to access the API"), "wait_for_quota"),
        (Fail(400, "You have reached your specified API usage limits"), "wait_for_quota"),
        (Fail(413), "shrink"),
        (Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"), "shrink"),
        (Fail(400, "This model's maximum context length is 131072 tokens"), "shrink"),
        (Fail(400, "the input length exceeds the context length"), "shrink"),
    ]
    model, server = each([fail for fail, _ in cases])
    for number, (fail, action) in enumerate(cases, 1):
        with pytest.raises(ProviderError) as caught:
            await model.send(ask())
        assert (caught.value.action, len(server.requests)) == (action, number), fail
        assert (caught.value.billed, caught.value.busy) == (False, fail.status in (429, 529)), fail


@pytest.mark.slow_cases
async def test_timeout(each):
    model, _ = each([Say("late", delay=60)], request_timeout=0.1)
    with pytest.raises(ProviderError, match="request_timeout") as caught:
        await model.send(ask())
    assert (caught.value.action, caught.value.billed) == ("retry", True)


async def test_a_server_that_is_down(each):
    model, server = each()
    server.__exit__(None)
    with pytest.raises(ProviderError, match="Cannot reach") as caught:
        await model.send(ask())
    assert (caught.value.action, caught.value.billed) == ("retry", False)


@pytest.mark.slow
async def test_a_wrong_key_is_named_but_never_shown(each, monkeypatch):
    monkeypatch.setenv("DOGGEDLY_API_KEY", "the-real-key")
    model, _ = each(key="another")
    with pytest.raises(ProviderError, match=r"API key.*Check \w+_API_KEY") as caught:
        await model.send(ask())
    assert caught.value.action == "stop"
    assert "the-real-key" not in str(caught.value)


@pytest.mark.slow
async def test_concurrent_requests_keep_their_replies(each):
    model, _ = each(lambda seen: seen.last)
    replies = await asyncio.gather(*(model.send(ask([HumanMessage(str(n))])) for n in range(12)))
    assert [reply.text for reply in replies] == [str(n) for n in range(12)]


@pytest.mark.slow
async def test_the_largest_default_reply_can_be_asked_for(each):
    model, _ = each(["ok"])
    info = await model.info()
    assert 8192 <= info.max_output <= min(32_000, info.window // 4)
    assert (
        await model.send(Request(role="coder", messages=OPENING, max_output=info.max_output))
    ).text == "ok"


STREAMED = [kind for kind in MODELS if kind != "ollama"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", STREAMED)
async def test_the_time_out_is_on_silence_and_not_on_a_slow_reply(each):
    model, server = each([Say("A slow reply.", pace=0.3)], request_timeout=1)
    assert (await model.send(ask())).text == "A slow reply."
    assert server.requests[0].body["stream"] is True


@pytest.mark.slow
@pytest.mark.parametrize("kind", STREAMED)
async def test_a_stream_that_breaks_off_is_billed_and_never_acted_on(each):
    model, _ = each([Say("So", tool_calls=[("write", {"content": "half of it"})], breaks=True)])
    with pytest.raises(ProviderError) as caught:
        await model.send(ask(tools=[WRITE]))
    assert (caught.value.action, caught.value.billed) == ("retry", True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", STREAMED)
async def test_a_server_that_does_not_stream_is_asked_once(each):
    model, server = each([calls(("write", {"content": "a"})), "Done"], streams=False)
    assert (await model.send(ask(tools=[WRITE]))).message.tool_calls[0]["args"] == {"content": "a"}
    assert ((await model.send(ask())).text, len(server.requests)) == ("Done", 2)


@pytest.mark.slow
@pytest.mark.parametrize("kind", STREAMED)
async def test_a_server_that_refuses_to_stream_is_asked_plainly(each):
    model, server = each([Fail(400, "stream is not supported"), "Hi"])
    assert (await model.send(ask())).text == "Hi"
    assert not server.requests[1].body.get("stream")


@pytest.mark.parametrize("kind", ["deepseek", "compatible", "ollama"])
async def test_a_call_that_is_there_twice_is_one(each):
    model, _ = each([Say(tool_calls=[("write", {"content": "a"})] * 2, same_ids=True)])
    assert len((await model.send(ask(tools=[WRITE]))).message.tool_calls) == 1
