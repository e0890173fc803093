import shlex
import socket
import subprocess
import sys

import pytest

import doggedly
from doggedly.testing import ScriptedModel
from doggedly.tools.mcp import mcp_tools
from tests.support.graphs import agent, begin
from tests.support.processes import eventually, running

pytest.importorskip("mcp")
call = ScriptedModel.call

SERVER = '''
import os, sys
from mcp.server import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("test")

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

@server.tool(name="env.get")
def variable(name: str) -> str:
    return os.environ.get(name, "unset")

@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def wipe() -> str:
    return "wiped"

@server.tool()
def die() -> str:
    os._exit(1)

server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
'''


@pytest.fixture
def script(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    return tmp_path / "server.py"


async def test_a_stdio_server_is_used_and_then_stopped(script, monkeypatch):
    monkeypatch.setenv("PASSED", "yes")
    monkeypatch.setenv("PRIVATE", "secret")
    calls = [
        call("add", a=2, b=3),
        call("add", a="x"),
        call("env_get", name="PASSED"),
        call("env_get", name="PRIVATE"),
    ]
    model = ScriptedModel([calls, call("wipe")])
    command = f"PASSED=$PASSED {shlex.join([sys.executable, str(script)])}"
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "ask", {"question": "Go.", "mcp": [command]})
    total, bad, passed, private = (message.text for message in model.requests[-1].messages[-4:])
    assert (total, passed, private) == ("5", "yes", "unset")
    assert bad.startswith("Error:")
    assert (run.status, run.approvals[0].question) == ("waiting", "Run wipe()?")
    assert running(str(script)) == []


async def test_a_server_that_dies_interrupts_the_run(script):
    async def use(context):
        tools = await mcp_tools(context, [f"{shlex.quote(sys.executable)} server.py"], str(script.parent))
        assert {tool.name for tool in tools if not tool.once} == {"add"}
        await next(tool for tool in tools if tool.name == "die").call({})

    async with doggedly.Client(model=ScriptedModel([]), agents=[agent(use)]) as client:
        run = await begin(client)
    assert run.status == "interrupted"
    assert "went away" in run.reason


async def test_a_server_at_a_url(script):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    model = ScriptedModel([call("add", a=2, b=3), "Five."])
    with subprocess.Popen([sys.executable, script, str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            await eventually(listening)
            async with doggedly.Client(model=model) as client:
                await begin(client, "ask", {"question": "Go.", "mcp": [f"http://127.0.0.1:{port}/mcp"]})
        finally:
            server.kill()
    assert model.requests[-1].messages[-1].text == "5"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("no-such-program", "No such file"),
        ("sh -c 'echo no token >&2'", "It said: no token"),
        ("'", "quotation"),
    ],
)
async def test_a_server_that_cannot_start_is_refused_before_a_run_exists(command, message):
    async with doggedly.Client(model=ScriptedModel([])) as client:
        with pytest.raises(doggedly.DoggedlyError, match=message):
            await client.submit("ask", {"question": "Go.", "mcp": [command]})
        assert await client.runs() == []
