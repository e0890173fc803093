import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, message_to_dict

from doggedly.base.errors import DoggedlyError, ProviderError
from doggedly.base.settings import Settings
from doggedly.models.model import Request
from doggedly.models.opening import check_name, open_model


@pytest.fixture
def recorded(tmp_path):
    def recorded(content):
        file = tmp_path / "run.json"
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return f"replay:{file}"

    return recorded


async def send(name, role, **options):
    """A new model each time, as after a resume."""
    request = Request(role=role, messages=[HumanMessage("Hello")], max_output=50, **options)
    return await open_model(name, Settings()).send(request)


async def test_replies_go_by_role_task_and_place(recorded):
    calls = [
        {"role": "coder", "task": "a", "tool_calls": [{"name": "run", "args": {"command": "ls"}}] * 2},
        {"role": "coder", "task": "b", "text": "other"},
        {"role": "coder", "task": "a", "message": message_to_dict(AIMessage("cut")), "finish": "length"},
    ]
    name = recorded({"calls": calls, "note": "ignored"})
    second, first = await send(name, "coder", task="a", index=1), await send(name, "coder", task="a")
    assert (second.text, second.finish) == ("cut", "length")
    assert len(first.message.tool_calls) == 2
    assert first.message == (await send(name, "coder", task="a")).message
    assert open_model(name, Settings()).cost(first.tokens) == 0
    with pytest.raises(ProviderError, match="no reply 2 for the coder on task b") as caught:
        await send(name, "coder", task="b", index=1)
    assert caught.value.action == "stop"


async def test_the_same_prompt_counts_for_more_than_the_place(recorded):
    name = recorded({"calls": [{"role": "r", "prompt": p, "text": str(n)} for n, p in enumerate("abb")]})
    asked = [("b", 0), ("a", 1), ("b", 2), ("new", 1)]
    assert [(await send(name, "r", prompt=p, index=n)).text for p, n in asked] == ["1", "0", "2", "1"]


async def test_info_by_role(recorded):
    name = recorded({"calls": [], "models": {"coder": {"window": 8192, "max_output": 3000, "tools": False}}})
    coder, planner = [await open_model(name, Settings(), role=role).info() for role in ("coder", "planner")]
    assert (coder.window, coder.max_output, coder.tools, planner.tools) == (8192, 3000, False, False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "cannot be read as JSON"),
        ("[" * 100_000, "cannot be read as JSON"),
        ({}, "`calls` is missing"),
        ({"calls": [{"role": "coder"}]}, "needs a `message`"),
        ({"calls": [{"role": "coder", "text": "", "finish": "done"}]}, r"calls\.0\.finish"),
    ],
    ids=range(5),
)
def test_bad_files(recorded, content, words):
    with pytest.raises(DoggedlyError, match=words):
        check_name(recorded(content), Settings())


async def test_a_bad_message(recorded):
    name = recorded({"calls": [{"role": "coder", "message": message_to_dict(HumanMessage("Hi"))}]})
    with pytest.raises(ProviderError, match="message_to_dict"):
        await send(name, "coder")
