import asyncio
import datetime
import sys
import threading
from pathlib import Path
from typing import Annotated, Literal

import pytest
from langchain_core.tools import tool
from pydantic import BaseModel, Field

from doggedly.base.errors import DoggedlyError, ToolError
from doggedly.tools import functions

RELEASE = threading.Event()


class Guest(BaseModel):
    name: str


def book(
    day: datetime.date, /, guest: Annotated[Guest, Field(description="Who")], schema: Literal["a"] = "a"
):
    """Book a table."""
    return {"day": day, "guest": guest.name, "schema": schema}


async def double(number: int) -> int:
    await asyncio.sleep(0)
    return 2 * number


double.read_only = True


@tool
def shout(text: str) -> str:
    """Say it louder."""
    return text.upper()


shout.metadata = {"approve": True}


def leave():
    sys.exit(3)


def exhausted():
    return next(iter([]))


def hang():
    RELEASE.wait()


def opaque(lock: threading.Thread):
    return lock


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setattr(functions, "load", lambda name, folder: globals()[name])
    return lambda name, timeout=30: functions.load_tools(name, Path(), timeout)[0]


async def test_types_describe_and_convert_the_arguments(load):
    found = load("book")
    assert (found.description, found.parameters["required"]) == ("Book a table.", ["day", "guest"])
    assert found.parameters["properties"]["guest"]["properties"] == {"name": {"type": "string"}}
    result = await found.call({"day": "2026-01-02", "guest": {"name": "Zoë"}})
    assert result == '{"day":"2026-01-02","guest":"Zoë","schema":"a"}'


async def test_async_functions_and_langchain_tools(load):
    assert await load("double").call({"number": "21"}) == "42"
    assert await load("shout").call({"text": "hi"}) == "HI"


def test_a_tool_runs_once_unless_marked_read_only(load):
    marks = [(load(name).once, load(name).approve) for name in ("book", "double", "shout")]
    assert marks == [(True, False), (False, False), (True, True)]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("double", {}, "`number` is missing"),
        ("double", {"number": "many"}, "valid integer"),
        ("double", {"number": 1, "numbr": 2}, "Did you mean `number`"),
        ("shout", {}, "text"),
        ("leave", {}, "SystemExit: 3"),
        ("exhausted", {}, "StopIteration"),
    ],
)
async def test_what_goes_wrong_is_for_the_model(load, name, arguments, message):
    with pytest.raises(ToolError, match=message):
        await load(name).call(arguments)


async def test_a_function_that_hangs_times_out(load):
    with pytest.raises(ToolError, match="may still take effect"):
        await load("hang", timeout=0.01).call({})
    RELEASE.set()


@pytest.mark.parametrize("name", ["opaque", "RELEASE", "Guest"])
def test_what_cannot_be_a_tool_is_refused(load, name):
    with pytest.raises(DoggedlyError, match=f"`{name}` cannot be a tool"):
        load(name)
