import pytest

from doggedly.base.errors import DoggedlyError
from doggedly.runtime.registry import Registry
from doggedly.server import listening
from doggedly.server.policy import Policy, checked_policy, offered_agents


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"models": ["nobody:x"]}, "no model provider `nobody`"),
        ({"tools": ["no_such_module:f"]}, "Cannot import"),
        ({"tools": ["shlex:quote"], "approve": ["qoute"]}, "Did you mean `quote`"),
        ({"search": "tavily"}, "TAVILY_API_KEY"),
        ({"search": "nowhere"}, "no search service"),
        ({"settings": {"max_calls": -1}}, "max_calls"),
    ],
)
async def test_an_operators_mistake_is_found_at_the_start(flags, message, monkeypatch):
    monkeypatch.delenv("TAVILY_API_KEY", raising=False)
    with pytest.raises(DoggedlyError, match=message):
        await checked_policy(Policy(offers={}, **flags))


async def test_so_is_a_desk_whose_tools_do_not_load(tmp_path):
    (desk := tmp_path / "desk.toml").write_text('[routes.a]\ndescription = "A"\ntools = ["json:nothing"]')
    with pytest.raises(DoggedlyError, match="has no `nothing`"):
        await checked_policy(Policy(offers=offered_agents(Registry()), desk=desk))


async def test_the_first_allowed_model_is_the_default():
    policy = await checked_policy(Policy(offers={}, models=["ollama:a", "ollama:b"]))
    assert policy.settings == {"model": "ollama:a"}


def test_two_agents_cannot_share_a_name():
    with pytest.raises(DoggedlyError, match="already an agent called `ask`"):
        offered_agents(Registry(), ["doggedly.agents.ask:AGENT"])


def test_tokens(monkeypatch):
    assert listening.choose_token("127.0.0.1") != listening.choose_token("127.0.0.1")
    monkeypatch.setenv("DOGGEDLY_TOKEN", "short")
    with pytest.raises(DoggedlyError, match="16 characters"):
        listening.choose_token("0.0.0.0")
