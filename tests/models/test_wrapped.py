import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel, GenericFakeChatModel
from langchain_core.messages import HumanMessage
from langchain_deepseek import ChatDeepSeek
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

from doggedly.base.errors import DoggedlyError, ProviderError
from doggedly.base.settings import Settings
from doggedly.models.model import Request
from doggedly.models.opening import wrap_chat_model
from tests.support.servers import ModelServer, Say

SCHEMA = {"title": "Empty", "type": "object", "properties": {}, "required": [], "additionalProperties": False}
REQUEST = Request(role="router", messages=[HumanMessage("Hello")], schema=SCHEMA, max_output=77)

CHATS = {
    "output_config": lambda s: ChatAnthropic(model="claude-sonnet-5-5", base_url=s.root, api_key="k"),
    "response_format": lambda s: ChatOpenAI(model="m", base_url=s.url, api_key="k"),
    "text": lambda s: ChatOpenAI(model="m", base_url=s.url, api_key="k", use_responses_api=True),
    "format": lambda s: ChatOllama(model="m", base_url=s.root),
    "messages": lambda s: ChatDeepSeek(model="deepseek-flash", base_url=s.url, api_key="k"),
}


@pytest.mark.parametrize("field", CHATS)
async def test_known_classes_get_the_schema_and_the_limit(field):
    with ModelServer([Say("{", finish="length")]) as server:
        reply = await wrap_chat_model(CHATS[field](server), Settings()).send(REQUEST)
    (seen,) = server.requests
    assert (reply.text, reply.finish, seen.schema) == ("{", "length", SCHEMA)
    assert "Empty" in str(seen.body[field])
    assert 77 in seen.body.get("options", seen.body).values()


async def test_any_other_class():
    model = wrap_chat_model(
        FakeListChatModel(responses=["{}"], profile={"max_input_tokens": 4000}), Settings()
    )
    info, reply = await model.info(), await model.send(REQUEST)
    assert (info.name, info.window, info.tools) == ("langchain:FakeListChatModel", 4000, False)
    assert (reply.text, reply.finish, model.cost(reply.tokens)) == ("{}", "stop", None)
    assert reply.tokens.input > 0


async def test_its_own_bug_is_not_retried():
    model = wrap_chat_model(GenericFakeChatModel(messages=(str(1 / 0) for _ in "x")), Settings())
    with pytest.raises(ProviderError, match="ZeroDivisionError") as caught:
        await model.send(REQUEST)
    assert caught.value.action == "stop"


def test_something_else_is_refused():
    with pytest.raises(DoggedlyError, match="LangChain chat model, not int"):
        wrap_chat_model(7, Settings())
