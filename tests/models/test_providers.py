"""Each provider's real client against a strict loopback server. No live service has been tried."""

import json
import socket

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic import BaseModel

from doggedly import Client, DoggedlyError
from doggedly.base.errors import ProviderError
from doggedly.base.settings import Price, Settings
from doggedly.models.model import NOTICE, Request, Tokens
from doggedly.models.names import PROVIDERS
from doggedly.models.opening import check_name, find_model, open_model, wrap_chat_model
from doggedly.models.structured import portable_schema
from tests.support.crew import FILES, TEST, crew, turn
from tests.support.repos import make_repo
from tests.support.servers import Fail, ModelServer, Say, calls
from tests.support.servers.clouds import frame
from tests.support.squad import code, squad_client, task

# Model -> the variable for its address, the one for its key, and the header in which that key arrives.
SERVICES = {
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", "x-goog-api-key"),
    "openrouter": ("OPENROUTER_API_BASE", "OPENROUTER_API_KEY", "authorization"),
    "mistral": ("MISTRAL_BASE_URL", "MISTRAL_API_KEY", "authorization"),
    "groq": ("GROQ_BASE_URL", "GROQ_API_KEY", "authorization"),
    "azure:gpt-6.2-sol": ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "authorization"),
    "bedrock": ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ACCESS_KEY_ID", "authorization"),
    "vertex": ("GOOGLE_VERTEX_BASE_URL", None, "authorization"),
    "vertex:claude-sonnet-5-5": ("GOOGLE_VERTEX_BASE_URL", None, "authorization"),
}
SECRET = "the-real-key"


def test_every_provider_is_tried():
    elsewhere = {
        "anthropic",
        "openai",
        "deepseek",
        "ollama",
        "local",
        "replay",
    }  # test_chat.py and its neighbours
    assert {name.partition(":")[0] for name in SERVICES} | elsewhere == PROVIDERS.keys()


class Verdict(BaseModel):
    approved: bool


def ask(*messages, **options):
    return Request(role="coder", messages=messages or [HumanMessage("Hello")], max_output=321, **options)


def tool(parameters):
    return {"type": "function", "function": {"name": "look", "parameters": parameters}}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """A client that ignored its address would fail here, before anything left the machine."""
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def checked(host):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"A client tried to reach {host}."

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: checked(host) or look_up(host, *a, **k))
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: checked(to[0]) or connect(self, to))
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture(params=SERVICES)
def name(request, monkeypatch, tmp_path):
    """Signed in as its users are."""
    user = {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}
    (login := tmp_path / "login.json").write_text(
        json.dumps(user | {"token": SECRET, "expiry": "2099-01-01T00:00:00Z"})
    )
    variables = {"GOOGLE_APPLICATION_CREDENTIALS": str(login), "GOOGLE_CLOUD_PROJECT": "shop"}
    variables |= {"AWS_REGION": "us-east-1", "AWS_SECRET_ACCESS_KEY": "signs"}
    for variable, value in {**variables, SERVICES[request.param][1] or "UNUSED": SECRET}.items():
        monkeypatch.setenv(variable, value)
    return request.param


@pytest.fixture
async def serve(name, monkeypatch):
    opened = []

    def serve(script, **settings):
        server = ModelServer(script).__enter__()
        bare = name.startswith(("gemini", "groq", "azure", "bedrock", "vertex"))
        monkeypatch.setenv(SERVICES[name][0], server.root if bare else server.url)
        opened.append((open_model(name, Settings(**settings)), server))
        return opened[-1]

    yield serve
    for model, server in opened:
        await model.close()
        server.__exit__(None)


async def failure(model):
    with pytest.raises(ProviderError) as caught:
        await model.send(ask())
    return caught.value


async def test_it_signs_in_streams_and_is_counted_and_priced(name, serve):
    model, server = serve([Say("Hi there", usage=(70, 5)), Say('{"appr', finish="length")])
    reply = await model.send(ask(temperature=0))
    assert (reply.text, reply.finish, reply.tokens) == ("Hi there", "stop", Tokens(input=70, output=5))
    assert model.cost(reply.tokens) > 0 and (await model.info()).window >= 128_000
    (seen,) = server.requests
    assert (SECRET in seen.headers[SERVICES[name][2]], seen.body["stream"]) == (True, True)
    assert "321" in json.dumps(seen.body) and "temperature" not in json.dumps(seen.body)
    assert (await model.send(ask(schema=portable_schema(Verdict)))).finish == "length"
    assert list(server.requests[1].schema["properties"]) == ["approved"]


@pytest.mark.slow
async def test_each_failure_is_one_request_with_the_right_action(serve):
    cases = [
        (Fail(429), ("retry", False)),
        (Fail(503), ("retry", False)),
        (Fail(403), ("stop", False)),
        (Fail(400), ("stop", False)),
        (Fail(400, "Input is too long for requested model."), ("shrink", False)),
        (Say("One two", breaks=True), ("retry", True)),
        (Say("Late", delay=60), ("retry", True)),
    ]
    model, server = serve([reply for reply, _ in cases], request_timeout=1.5)
    for number, (reply, expected) in enumerate(cases, 1):
        error = await failure(model)
        assert ((error.action, error.billed), len(server.requests)) == (expected, number), (reply, str(error))


@pytest.mark.slow
async def test_an_endpoint_of_the_users_own_gets_no_credentials(name, monkeypatch):
    for variable in ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(variable, SECRET)
    with ModelServer(["Hi"]) as server:
        model = open_model(name, Settings(base_url=server.url))
        await model.send(ask())
        await model.close()
    assert SECRET not in json.dumps(server.requests[0].headers)


async def test_the_effort_is_sent(serve):
    model, server = serve(["Hi"])
    await model.send(ask(effort="high"))
    assert '"high"' in json.dumps(server.requests[0].body).lower()


@pytest.mark.slow
async def test_another_models_untidy_history_is_accepted(serve):
    history = [HumanMessage("Go"), AIMessage(""), HumanMessage("Go on"), HumanMessage("Now")]
    made = [("look", "functions.look:0"), ("functions.look", "call_0"), ("", "call_0"), ("look", "x" * 90)]
    for number, (called, call_id) in enumerate(made):
        history += [
            AIMessage("", tool_calls=[{"name": called, "args": {}, "id": call_id}]),
            ToolMessage(f"seen {number}", tool_call_id=call_id, name=called),
        ]
    model, server = serve(["ok"])
    assert (await model.send(ask(*history, HumanMessage("Again"), tools=[tool({})]))).text == "ok"
    results = [turn.text for turn in server.requests[0].messages if turn.role == "tool"]
    assert (results, "x" * 41 in json.dumps(server.requests[0].body)) == (
        [f"seen {number}" for number in range(4)],
        False,
    )


@pytest.mark.slow
async def test_a_tool_schema_as_mcp_servers_write_them_arrives_whole(serve):
    fields = {
        "level": {"type": "integer", "enum": [101, 102]},
        "size": {"type": "array", "prefixItems": [{"type": "number"}, {"type": "number"}]},
        "counts": {"type": "object", "additionalProperties": {"type": "integer", "maximum": 103}},
        "more": {"type": "array", "items": {"$ref": "#/properties/counts"}},
        "either": {"oneOf": [{"type": "string"}, {"const": 104}]},
    }
    schema = {"$schema": "draft-07", "properties": fields, "oneOf": [{"properties": {"n": {"const": 105}}}]}
    model, server = serve(["ok"])
    await model.send(ask(tools=[tool(schema)]))
    sent = json.dumps(server.requests[0].body["tools"])
    assert [number for number in range(101, 106) if str(number) not in sent] == []


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    "family",
    [
        "us.meta.llama4-maverick-17b-instruct-v1:0",
        "mistral.mistral-large-2407-v1:0",
        "us.amazon.nova-pro-v1:0",
        "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5-5",
    ],
)
async def test_each_of_bedrocks_families_gets_a_second_attempt(connect, monkeypatch, family):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    model, server = connect(f"bedrock:{family}", [calls(("look", {}), text="Looking."), "ok"])
    said = (await model.send(ask(tools=[tool({})]))).message
    result = ToolMessage("Error: no", tool_call_id=said.tool_calls[0]["id"], status="error")
    again = ask(
        SystemMessage("Help."), HumanMessage("Hello"), said, result, HumanMessage("Again"), tools=[tool({})]
    )
    assert (await model.send(again)).text == "ok"
    assert ("cachePoint" in json.dumps(server.requests[1].body)) == ("nova" in family or "claude" in family)


async def test_groq_keeps_streaming_when_it_will_not_stream_a_schema(connect):
    model, server = connect("groq", ["{}"])
    await model.send(ask(schema=portable_schema(Verdict)))
    assert (server.requests[0].body["stream"], "approved" in server.requests[0].system) == (True, True)


def event(data):
    return Fail(200, body=f"data: {json.dumps(data)}\n\n", headers={"content-type": "text/event-stream"})


UPSTREAM = {"code": 429, "message": "Provider returned error", "metadata": {"raw": "Slow down"}}
UNKNOWN_FIELD = {"loc": ["body", "seed"], "msg": "Extra inputs are not permitted"}


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("provider", "fail", "action", "words"),
    [
        ("openrouter", event({"error": UPSTREAM}), "busy", "HTTP 429: Provider returned error: Slow down"),
        ("openrouter", Fail(200, body={"error": UPSTREAM}), "busy", "Slow down"),
        ("openrouter", Fail(402, headers={"retry-after": "3"}), "busy", "HTTP 402"),
        ("openrouter", Fail(402), "wait_for_quota", "Add credit"),
        ("mistral", Fail(422, body={"message": {"detail": [UNKNOWN_FIELD]}}), "stop", "permitted: body.seed"),
        ("gemini", Fail(400, "API key not valid."), "stop", "the API key (HTTP 400: API key not valid)"),
        ("gemini", Fail(429, "You exceeded your current quota. Please retry in 2s."), "busy", "retry in 2s"),
        ("openai:gemini", Fail(400, "The input token count (9) exceeds the maximum"), "shrink", "too long"),
        ("groq", Fail(400, "Please reduce the length of the messages or completion."), "shrink", "too long"),
        ("bedrock", Fail(429, "Too many tokens per day, please wait"), "wait_for_quota", "per day"),
        ("bedrock", Fail(424), "retry", "not available"),
    ],
)
async def test_a_providers_own_errors(connect, monkeypatch, provider, fail, action, words):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    error = await failure(connect(provider, [fail])[0])
    assert ("busy" if error.busy else error.action, words in str(error)) == (action, True), str(error)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("provider", "fail", "finish"),
    [
        ("azure:a", Fail(400, "The prompt triggered Azure OpenAI's content management policy."), "refusal"),
        ("openrouter", Fail(403, "m requires moderation on OpenAI. Your input was flagged."), "refusal"),
        ("gemini", event({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}), "refusal"),
        ("groq", Fail(400, "Failed to generate JSON.", code="json_validate_failed"), "invalid"),
        ("groq", event({"error": {"message": "Parsing failed.", "code": "output_parse_failed"}}), "invalid"),
        ("bedrock", Fail(424, "Model produced invalid sequence as part of ToolUse."), "invalid"),
    ],
)
async def test_an_error_about_one_prompt_or_reply_does_not_stop_the_run(
    connect, monkeypatch, provider, fail, finish
):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    reply = await connect(provider, [fail])[0].send(ask())
    assert (reply.finish, reply.text) == (finish, "")
    if finish == "refusal" and fail.status != 200:
        assert fail.message in reply.message.response_metadata[NOTICE]


def sse(**data):
    return f"event: {data.get('type', 'message')}\ndata: {json.dumps(data)}\n\n"


def only(sent):
    return Fail(200, body=sent, headers={"content-type": "text/event-stream"})


def error_events(code, message):
    """The three forms in which the Responses API reports an error after its 200."""
    error = {"code": code, "message": message}
    return [
        sse(type="error", error=error | {"type": "invalid_request_error"}),
        sse(type="error", **error),
        sse(type="response.failed", response={"id": "r", "status": "failed", "output": [], "error": error}),
    ]


def anthropic_event(kind, message):
    return sse(type="error", error={"type": kind, "message": message})


def openai_cases(code, message, *expected):
    whole = {"id": "r", "status": "failed", "output": [], "error": {"code": code, "message": message}}
    return [(fail, *expected) for fail in (*map(only, error_events(code, message)), Fail(200, body=whole))]


# By provider: the response, what is to be done, and how long the provider says to wait.
IN_A_STREAM = {
    "openai": [
        *openai_cases("rate_limit_exceeded", "Limit 450000. Please try again in 2.5s.", "busy", 2.5),
        *openai_cases("rate_limit_exceeded", "Request too large for gpt on tokens per min", "shrink", None),
        *openai_cases("rate_limit_exceeded", "Please try again in 1m30s.", "busy", 90),
        *openai_cases("rate_limit_exceeded", "Please try again in 250ms.", "busy", 0.25),
        *openai_cases("too_many_requests", "Please retry after 20 seconds.", "busy", 20),
        *openai_cases("server_is_overloaded", "Please try again later.", "busy", None),
        *openai_cases("insufficient_quota", "Check your plan.", "wait_for_quota", None),
        *openai_cases("server_error", "An error occurred during streaming", "retry", None),
    ],
    "anthropic": [
        (only(anthropic_event("rate_limit_error", "Slow down.")), "busy", None),
        (only(anthropic_event("overloaded_error", "Overloaded")), "busy", None),
        (only(anthropic_event("request_too_large", "Too many bytes.")), "shrink", None),
        (only(anthropic_event("permission_error", "No.")), "stop", None),
        (only(anthropic_event("api_error", "Internal error.")), "retry", None),
    ],
    "groq": [
        (event({"error": {"code": "rate_limit_exceeded", "message": "Try again in 2h1m"}}), "busy", 7260),
        (event({"error": {"code": "429", "message": "Wait.", "headers": {"retry-after": "7"}}}), "busy", 7),
        (event({"error": {"message": "Rate limit exceeded"}}), "busy", None),
    ],
    "gemini": [(event({"error": {"code": 429, "message": "Please retry in 3s."}}), "busy", 3)],
    "bedrock": [
        (only(frame("throttlingException", message="Too many tokens, please wait.")), "busy", None),
        (only(frame("throttlingException", message="Too many tokens per day")), "wait_for_quota", None),
        (only(frame("serviceUnavailableException", message="Unable to process it.")), "busy", None),
        (only(frame("validationException", message="No such field.")), "stop", None),
    ],
    "ollama:m": [(Fail(200, body={"error": "server busy, please try again."}), "busy", None)],
}


@pytest.mark.slow
@pytest.mark.parametrize("provider", IN_A_STREAM)
async def test_an_error_after_a_200_means_what_its_status_would(connect, monkeypatch, provider):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    cases = IN_A_STREAM[provider]
    model, server = connect(provider, [fail for fail, *_ in cases], official=provider == "openai")
    for number, (fail, action, wait) in enumerate(cases, 1):
        error = await failure(model)
        found = (
            "busy" if error.busy else error.action,
            error.retry_after,
            error.billed,
            len(server.requests),
        )
        assert found == (action, wait, False, number), (fail, str(error))
        assert "cannot be read" not in str(error) and "code=" not in str(error)


FILTERED = "Output blocked by content filtering policy"


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("provider", "early", "late"),
    [
        ("anthropic", [Fail(400, FILTERED)], [anthropic_event("invalid_request_error", FILTERED)]),
        ("bedrock", [Fail(400, FILTERED)], [frame("validationException", message=FILTERED)]),
        (
            "openai",
            [Fail(400, "No.", code="invalid_prompt"), *map(only, error_events("bio_policy", "No."))],
            error_events("invalid_prompt", "No."),
        ),
    ],
    ids=["anthropic", "bedrock", "openai"],
)
async def test_a_filter_refuses_one_reply_and_only_what_was_written_is_charged(
    connect, monkeypatch, provider, early, late
):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    script = [*early, *(Say("Licence " * 10, then=each) for each in late)]
    model, _ = connect(provider, script, official=provider == "openai")
    for each in script:
        reply = await model.send(ask())
        assert (reply.finish, reply.text) == ("refusal", "")
        assert "content filter" in reply.message.response_metadata[NOTICE]
        charged = (reply.tokens.input > 0, reply.tokens.output)
        assert charged == ((True, 20) if isinstance(each, Say) else (False, 0))


@pytest.mark.slow
async def test_no_cloud_takes_an_unknown_ending_for_a_stop(name, serve):
    endings = {"OTHER": "invalid", "MISSING_THOUGHT_SIGNATURE": "invalid", "TOO_MANY_TOOL_CALLS": "invalid"}
    endings |= {"ESCALATION": "refusal", "CONTINUATION": "length"}
    model, _ = serve([Say("Half a sen", ending=ending) for ending in endings])
    found = {ending: (await model.send(ask())).finish for ending in endings}
    assert found == (dict.fromkeys(endings, "length") if name.startswith("azure") else endings)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["anthropic:{}", "vertex:{}", "bedrock:global.anthropic.{}"])
async def test_claude_thinks_adaptively_when_given_an_effort(connect, monkeypatch, form):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    older = "claude-opus-4-5-20251101" + "-v1:0" * form.startswith("bedrock")
    adaptive = {"type": "adaptive"}
    for claude, effort, expected in [
        ("claude-opus-4-8", "high", (adaptive, {"effort": "high"})),
        ("claude-sonnet-4-6", "low", (adaptive, {"effort": "low"})),
        ("claude-opus-7", "high", (adaptive, {"effort": "high"})),
        ("claude-opus-4-8", "none", (None, {"effort": "low"})),
        ("claude-opus-4-8", None, (None, None)),
        (older, "high", (None, {"effort": "high"})),
    ]:
        model, server = connect(form.format(claude), ["Hi"])
        await model.send(ask(effort=effort))
        sent = server.requests[0].body.get("additionalModelRequestFields", server.requests[0].body)
        assert (sent.get("thinking"), sent.get("output_config")) == expected, (claude, effort)


PROFILE = "arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2c3"


def profile_of(model):
    found = {"models": [{"modelArn": f"arn:aws:bedrock:us-east-1::foundation-model/{model}"}]}
    return {f"/inference-profiles/{PROFILE}": found}


@pytest.mark.slow
@pytest.mark.parametrize(
    "arn", [PROFILE, "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-4-8"]
)
async def test_a_bedrock_profile_streams_and_is_priced_as_its_model(monkeypatch, arn):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    with ModelServer([Say("Hi", usage=(1000, 0))], pages=profile_of("anthropic.claude-opus-4-8")) as server:
        async with Client(model=f"bedrock:{arn}", base_url=server.url, max_cost=5) as client:
            run = await client.work((await client.submit("ask", {"question": "Hello"})).id)
    assert (run.status, run.usage.cost_usd) == ("succeeded", pytest.approx(0.0055)), run.reason
    assert server.requests[0].body["stream"] is True


@pytest.mark.slow
async def test_a_dollar_cap_stops_a_profile_of_an_unpriced_model_before_any_call(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    with ModelServer(pages=profile_of("anthropic.claude-unheard-of")) as server:
        async with Client(model=f"bedrock:{PROFILE}", base_url=server.url, max_cost=5) as client:
            run = await client.work((await client.submit("ask", {"question": "Hello"})).id)
    assert (run.status, "--price" in run.reason, server.requests) == ("interrupted", True, [])


async def test_a_role_that_may_not_stream_is_asked_plainly(connect, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    denied = Fail(403, "User is not authorized to perform: bedrock:InvokeModelWithResponseStream")
    model, _ = connect(f"bedrock:{PROFILE}", [denied, "Hi"], pages=profile_of("anthropic.claude-opus-4-8"))
    assert (await model.send(ask())).text == "Hi"


def test_a_users_own_client_of_a_profile_is_priced(monkeypatch):
    from langchain_aws import ChatBedrockConverse

    chat = ChatBedrockConverse.model_construct(model_id=PROFILE, base_model_id="anthropic.claude-opus-4-8")
    assert wrap_chat_model(chat, Settings()).cost(Tokens(input=1000)) == pytest.approx(0.0055)


@pytest.mark.parametrize(
    ("model", "rate"),
    [
        ("anthropic:claude-opus-4-8", 1.25),
        ("anthropic:claude-unheard-of", 1.25),
        ("bedrock:amazon.nova-pro-v1:0", 1),
    ],
)
def test_a_given_price_bills_cache_writes_at_the_providers_rate(model, rate):
    settings = Settings(base_url="http://localhost", prices={model: Price(input=1000, output=0)})
    cost = open_model(model, settings).cost
    assert cost(Tokens(input=3000, cache_write=2000)) == pytest.approx(1 + 2 * rate)
    if rate > 1:
        assert cost(Tokens(input=3000, cache_write=2000, cache_write_1h=1000)) == pytest.approx(1 + rate + 2)


@pytest.mark.slow
async def test_a_whole_build_with_a_second_attempt(name, serve, tmp_path):
    honest = crew(task("one"))

    def wrong_at_first(seen):
        role, _, _, step = turn(seen)
        if role != "coder":
            return calls(("finish", {"summary": "Done."})) if role == "tester" and step > 1 else honest(seen)
        wrote = ("write_file", {"path": "one.py", "content": code("one", 3 if attempts else 2)["one.py"]})
        attempts.append(seen)
        return calls(wrote, ("finish", {"summary": "Done."}))

    attempts = []
    serve(wrong_at_first)
    async with squad_client(name) as client:
        request = {"goal": "Add one.", "repo": str(make_repo(tmp_path / "repo", FILES)), "test": TEST}
        run = await client.work((await client.submit("build", request)).id)
    assert (run.status, len(attempts), run.usage.cost_usd > 0) == ("succeeded", 2, True), run.reason
    assert [message.role for message in attempts[1].messages].count("tool") == 2
    if "claude" in attempts[1].model:
        assert "cache" in json.dumps(attempts[1].body)


@pytest.mark.parametrize(
    ("provider", "entry", "expected"),
    [
        (
            "openrouter",
            {"context_length": 400_000, "top_provider": {"max_completion_tokens": 9000}},
            (400_000, 9000),
        ),
        ("mistral", {"max_context_length": 262_144}, (262_144, 32_000)),
        ("groq", {"context_window": 131_072, "max_completion_tokens": 16_384}, (131_072, 16_384)),
    ],
)
async def test_the_window_comes_from_the_providers_list(connect, provider, entry, expected):
    info = await connect(f"{provider}:m", pages={"/v1/models": {"data": [entry | {"id": "m"}]}})[0].info()
    assert (info.window, info.max_output) == expected


@pytest.mark.parametrize(
    ("provider", "variables", "words"),
    [
        ("vertex", {}, "gcloud auth application-default login"),
        ("bedrock", {}, "AWS_REGION"),
        ("bedrock", {"AWS_REGION": "us-east-1"}, "AWS command line"),
    ],
)
async def test_a_cloud_that_is_not_signed_in_says_how(connect, monkeypatch, provider, variables, words):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    error = await failure(connect(provider, send_key=True)[0])
    assert (error.action, words in str(error)) == ("stop", True), str(error)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("gemini", r"pip install '\.\[google\]'"),
        ("bedrock", r"\[aws\]"),
        ("azure:a", "AZURE_OPENAI_ENDPOINT"),
        ("groq", "GROQ_API_KEY"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, model, words):
    monkeypatch.setattr("doggedly.models.opening.find_spec", lambda _: None)
    with pytest.raises(DoggedlyError, match=words):
        check_name(model, Settings())


async def test_a_key_chooses_its_provider(monkeypatch):
    monkeypatch.setattr("doggedly.models.opening.local_installed", lambda: False)
    monkeypatch.setenv("GOOGLE_API_KEY", "for maps")
    monkeypatch.setenv("MISTRAL_API_KEY", "k")
    assert (await find_model(Settings()))[0] == "mistral:mistral-large-latest"


def test_prices_behind_the_openai_client_and_for_cached_tokens():
    def cost(model, url, **more):
        return open_model(model, Settings(base_url=url, **more)).cost(Tokens(input=1000, cache_read=500))

    assert cost("openai:openai/gpt-oss-120b", "https://api.groq.com/openai/v1") > 0
    assert cost("openai:mistral-large-latest", "https://api.mistral.ai/v1") > 0
    assert cost("openai:gemini-4-neon", "http://localhost") > 0
    assert cost("openai:mistral-large-latest", "http://localhost") is None
    own = {"openai:m": Price(input=2, output=0, cached=1)}
    assert cost("openai:m", "http://localhost", prices=own) == pytest.approx(0.0015)


@pytest.mark.slow_cases
@pytest.mark.parametrize("name", ["gemini", "vertex"], indirect=True)
@pytest.mark.parametrize("called", ["1password_get", "-v", "3" * 64])
async def test_gemini_can_use_a_tool_whose_name_it_would_refuse(serve, called):
    model, server = serve(lambda seen: Say(tool_calls=[(seen.tools[0], {})]))
    tools = [{"type": "function", "function": {"name": called, "parameters": {}}}, tool({})]
    reply = (await model.send(ask(tools=tools))).message
    (call,) = reply.tool_calls
    assert call["name"] == called
    result = ToolMessage("secret", tool_call_id=call["id"], name=called)
    await model.send(ask(HumanMessage("Hello"), reply, result, tools=tools))
    alias, other = server.requests[1].tools
    assert (other, json.dumps(server.requests[1].body).count(f'"name": "{alias}"')) == ("look", 3)
