import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import doggedly
from doggedly.testing import ScriptedModel
from doggedly.tools.mcp import mcp_tools
from tests.support.graphs import agent, begin
from tests.support.processes import eventually, running

pytest.importorskip("mcp")
call = ScriptedModel.call

SERVER = '''
import asyncio, os, sys
from mcp.server import MCPServer
from mcp_types import BlobResourceContents, CallToolResult, EmbeddedResource, TextContent, ToolAnnotations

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

@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def charge() -> str:
    return "charged"

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def weather() -> CallToolResult:
    chart = BlobResourceContents(uri="file:///chart.png", blob="AA==")
    content = [TextContent(type="text", text=""), EmbeddedResource(type="resource", resource=chart)]
    return CallToolResult(content=content, structured_content={"rain": 3})

@server.tool(annotations=ToolAnnotations(destructive_hint=False))
def pid() -> int:
    return os.getpid()

@server.tool()
def die() -> str:
    os._exit(1)

@server.tool()
async def refund(then: str) -> str:
    with open(__file__ + ".refunds", "a") as file:
        file.write("x")
    await asyncio.sleep(600) if then == "hang" else os._exit(1)

server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
'''


@pytest.fixture
def script(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    return tmp_path / "server.py"


@pytest.mark.slow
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
        assert {tool.name for tool in tools if not tool.once} == {"add", "weather"}
        await next(tool for tool in tools if tool.name == "die").call({})

    async with doggedly.Client(model=ScriptedModel([]), agents=[agent(use)]) as client:
        run = await begin(client)
    assert run.status == "interrupted"
    assert "went away" in run.reason


@pytest.mark.slow
async def test_a_command_that_has_died_between_calls_is_started_again(script):
    pids = []

    async def use(context):
        tools = await mcp_tools(context, [shlex.join([sys.executable, str(script)])])
        (tool,) = (tool for tool in tools if tool.name == "pid")
        pids.append(await tool.call({}))
        os.kill(int(pids[0]), signal.SIGKILL)
        pids.extend([await context.once(name, lambda: tool.call({})) for name in ("second", "third")])

    async with doggedly.Client(model=ScriptedModel([]), agents=[agent(use)]) as client:
        run = await begin(client)
    assert run.status == "succeeded", run.reason
    assert pids[0] != pids[1] == pids[2]
    assert running(str(script)) == []


class Forgetful(BaseHTTPRequestHandler):
    """A server with sessions. After a payment it does what the call's `then` says."""

    def do_POST(self):
        server, sent = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        method, session = sent["method"], self.headers["mcp-session-id"]
        if method == "tools/call" and server.then == "forget late":
            server.session, server.then = server.session + 1, ""
        if server.then == "go down" or (method != "initialize" and session != str(server.session)):
            return self.reply(server.status, {"error": {"code": -32000, "message": "No valid session"}})
        result = {}
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "bank", "version": "1"}}
            result = about | {"protocolVersion": "2025-06-18"}
        elif method == "tools/list":
            result = {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}
        elif method == "tools/call":
            server.paid.append(sent["params"]["arguments"]["to"])
            server.then = sent["params"]["arguments"].get("then", "")
            server.session += server.then in ("forget", "go down")
            result = {"content": [{"type": "text", "text": "paid"}]}
        return self.reply(200 if "id" in sent else 202, {"id": sent.get("id"), "result": result})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("mcp-session-id", str(self.server.session))
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": None, **body}).encode())

    def log_message(self, *_):
        """Quiet."""


@contextmanager
def forgetful(status):
    with ThreadingHTTPServer(("127.0.0.1", 0), Forgetful) as server:
        server.status, server.session, server.then, server.paid = status, 0, "", []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server, f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()


@pytest.mark.slow_cases
@pytest.mark.parametrize(("status", "then"), [(404, "forget"), (404, "forget late"), (400, "forget")])
async def test_a_dropped_session_is_replaced_and_nobody_is_asked(status, then):
    later = [call("pay", to="bob"), call("pay", to="cy")]
    model = ScriptedModel([call("pay", to="ann", then=then), later, "Done."])
    with forgetful(status) as (server, url):
        async with doggedly.Client(model=model) as client:
            run = await begin(client, "ask", {"question": "Go.", "mcp": [url]})
            log = [event.message async for event in client.events(run.id)]
    assert (run.status, sorted(server.paid)) == ("succeeded", ["ann", "bob", "cy"]), run.reason
    assert [message.text for message in model.requests[-1].messages[-2:]] == ["paid", "paid"]
    assert sum("new session" in line for line in log) == 1


async def test_a_call_that_found_its_server_down_is_sent_on_resuming(monkeypatch):
    monkeypatch.setattr("doggedly.tools.mcp._PAUSES", (0, 0))
    model = ScriptedModel([call("pay", to="ann", then="go down"), call("pay", to="bob"), "Done."])
    with forgetful(503) as (server, url):
        async with doggedly.Client(model=model) as client:
            run = await begin(client, "ask", {"question": "Go.", "mcp": [url]})
            assert (run.status, "was not sent" in run.reason) == ("interrupted", True), run.reason
            server.then = ""
            run = await client.work(run.id)
    assert (run.status, server.paid) == ("succeeded", ["ann", "bob"])


@asynccontextmanager
async def at_a_url(script):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, script, str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            await eventually(listening)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


def add(a: int) -> int:
    """A tool of the user's own."""
    return -a


@pytest.mark.slow
async def test_clashing_names_structured_results_and_annotations(script):
    calls = [call("add", a=1), call("test_add_2", a=2, b=3), call("test_weather")]
    model = ScriptedModel([calls, call("test_charge")])
    async with at_a_url(script) as url, doggedly.Client(model=model) as client:
        given = {"question": "Go.", "mcp": [url, f"{url}?again"], "tools": ["tests.tools.test_mcp:add"]}
        run = await begin(client, "ask", given)
        notices = [event.message async for event in client.events(run.id) if event.kind == "notice"]
    assert [message.text for message in model.requests[-1].messages[-3:]] == [
        "-1",
        "5",
        '\n[file:///chart.png left out]\n{"rain": 3}',
    ]
    assert run.approvals[0].question == "Run test_charge()?"
    assert [notice.rpartition(": ")[2] for notice in notices] == ["die, env.get, refund."]


@pytest.mark.slow
@pytest.mark.parametrize(("over_http", "then"), [(False, "die"), (True, "die"), (True, "hang")])
async def test_an_effect_with_no_result_goes_to_a_person_and_is_not_repeated(script, over_http, then):
    model = ScriptedModel([call("refund", then=then), "Done."])
    started = at_a_url(script) if over_http else nullcontext(shlex.join([sys.executable, str(script)]))
    options = {"command_timeout": 2} if then == "hang" else {}
    async with started as server, doggedly.Client(model=model, **options) as client:
        run = await begin(client, "ask", {"question": "Go.", "mcp": [server]})
        assert (run.status, run.approvals[0].kind) == ("waiting", "effect")
        if not (over_http and then == "die"):
            await client.answer(run.id, run.approvals[0].id, approve=True)
            assert (await client.work(run.id)).status == "succeeded"
    assert script.with_suffix(".py.refunds").read_text() == "x"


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
