import pytest

from doggedly.core.errors import DoggedlyError
from doggedly.engine.registry import Registry
from doggedly.server import listening, setup
from doggedly.server.policy import Policy


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"models": ["nobody:x"]}, "no model provider `nobody`"),
        ({"tools": ["no_such_module:f"]}, "Cannot import"),
        ({"search": "nowhere"}, "no search service"),
        ({"settings": {"max_calls": -1}}, "max_calls"),
    ],
)
async def test_an_operators_mistake_is_found_at_the_start(flags, message):
    with pytest.raises(DoggedlyError, match=message):
        await setup.checked(Policy(offers={}, **flags))


async def test_the_first_allowed_model_is_the_default():
    policy = await setup.checked(Policy(offers={}, models=["ollama:a", "ollama:b"]))
    assert policy.settings == {"model": "ollama:a"}


def test_two_agents_cannot_share_a_name():
    with pytest.raises(DoggedlyError, match="already an agent called `ask`"):
        setup.offers(Registry(), ["doggedly.agents.ask:AGENT"])


def test_tokens(monkeypatch):
    assert listening.choose_token("127.0.0.1") != listening.choose_token("127.0.0.1")
    monkeypatch.setenv("DOGGEDLY_TOKEN", "short")
    with pytest.raises(DoggedlyError, match="16 characters"):
        listening.choose_token("0.0.0.0")
