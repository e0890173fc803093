"""Names, endpoints, keys, and finding a model."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Settings
from doggedly.models import opening
from doggedly.models.model import Request
from doggedly.models.names import parse_name, resolve_endpoint
from doggedly.models.opening import check_name, find_model, open_model
from tests.support.servers import ModelServer

HELLO = Request(role="coder", messages=[HumanMessage("Hello")], max_output=50)
SERVED = ["anthropic", "openai", "deepseek", "ollama"]


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("antropic:x", {}, "Did you mean `anthropic`"),
        ("gpt-6", {}, "provider:name"),
        ("", {}, "provider:name"),
        ("ollama", {}, "ollama:NAME"),
        ("openai:", {}, "openai:NAME"),
        ("ollama: x", {}, "stray spaces"),
        ("anthropic", {}, "ANTHROPIC_API_KEY is not set"),
        ("openai:x", {"base_url": "https://api.openai.com/v1/"}, "OPENAI_API_KEY is not set"),
        ("openai:x", {"base_url": "localhost:8080"}, "not a usable URL"),
        ("openai:x", {"base_url": "http://localhost:port"}, "not a usable URL"),
        ("openai:x", {"base_url": "http://me:pw@localhost"}, "DOGGEDLY_API_KEY"),
        ("replay:missing.json", {}, "is not a file"),
        ("local", {}, "`local` extra"),
    ],
)
def test_bad_names(name, settings, words, monkeypatch):
    monkeypatch.setattr(opening, "find_spec", lambda package: None)
    with pytest.raises(DoggedlyError, match=words):
        check_name(name, Settings(**settings))


@given(st.sampled_from(["", "openai:", "ollama:"]), st.text(), st.sampled_from(["", "http://"]), st.text())
def test_any_name_and_url_pass_or_are_explained(provider, model, scheme, url):
    try:
        check_name(provider + model, Settings(base_url=scheme + url))
    except DoggedlyError as error:
        assert str(error)
    else:
        assert str(parse_name(provider + model)).startswith(provider + model)


@pytest.mark.parametrize(
    ("host", "url"),
    [("box", "http://box:11434"), (":9", "http://127.0.0.1:9"), ("[::1]", "http://[::1]:11434")],
)
def test_ollama_host(host, url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert resolve_endpoint("ollama", Settings()).url == url


def test_a_providers_endpoint_is_stronger_than_base_url():
    settings = Settings(base_url="http://all", endpoints={"openai": "http://own"})
    assert [resolve_endpoint(provider, settings).url for provider in ("openai", "ollama")] == [
        "http://own",
        "http://all",
    ]


def test_checking_a_name_loads_no_client():
    code = (
        "import sys, doggedly.models.opening as m; from doggedly.base.settings import Settings\n"
        "m.check_name('openai:x', Settings(base_url='http://localhost'))\n"
        "print({'openai', 'anthropic', 'ollama', 'genai_prices', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
@pytest.mark.parametrize("provider", SERVED)
async def test_an_endpoint_gets_only_the_key_meant_for_it(provider, connect, monkeypatch):
    async def headers(**settings):
        model, server = connect(f"{provider}:any", ["ok"], **settings)
        await model.send(HELLO)
        return str(server.requests[0].headers)

    with ModelServer() as elsewhere:
        for name in ("LANGSMITH_GATEWAY", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ORG_ID", "LANGSMITH_API_KEY"):
            monkeypatch.setenv(name, "private")
        for name in SERVED:
            monkeypatch.setenv(f"{name.upper()}_API_KEY", f"private-{name}")
            monkeypatch.setenv(f"{name.upper()}_CUSTOM_HEADERS", "X-Token: private")
        assert "private" not in await headers()
        assert f"private-{provider}" in await headers(send_key=True)
        monkeypatch.setenv("DOGGEDLY_API_KEY", "meant-for-it")
        sent = await headers()
        assert "meant-for-it" in sent and "private" not in sent


@pytest.mark.parametrize(
    ("name", "url", "key"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"),
        ("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    ],
)
async def test_sdk_variables_keep_their_meaning(name, url, key, monkeypatch):
    with ModelServer(["ok"]) as server:
        monkeypatch.setenv(url, server.url)
        monkeypatch.setenv(key, "its-key\n")
        model = open_model(name, Settings())
        await model.send(HELLO)
        await model.close()
    assert server.requests[0].headers["authorization"] == "Bearer its-key"


async def test_find_model_in_order(monkeypatch):
    monkeypatch.setattr(opening, "local_installed", lambda: False)
    with pytest.raises(DoggedlyError, match="ollama pull"):
        await find_model(Settings())

    monkeypatch.setattr(opening, "local_installed", lambda: True)
    names = ["big:cloud", "nomic-embed-text", "qwen3:8b", "older"]
    with ModelServer(pages={"/api/tags": {"models": [{"name": name} for name in names]}}) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.root)
        assert await find_model(Settings()) == ("ollama:qwen3:8b", f"Ollama is running at {server.root}")
    assert (await find_model(Settings()))[0] == "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"

    monkeypatch.setenv("DEEPSEEK_API_KEY", "key")
    assert await find_model(Settings()) == ("deepseek:deepseek-v4-pro", "DEEPSEEK_API_KEY is set")
    with pytest.raises(DoggedlyError, match="--model openai:NAME"):
        await find_model(Settings(base_url="http://localhost"))
