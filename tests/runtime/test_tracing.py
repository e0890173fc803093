"""LangSmith hears of a run only when the user asks. The service here is a server of our own."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.forking import Command
from tests.support.servers import ModelServer, calls


@pytest.fixture
def uploads(monkeypatch):
    received = []

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(self.rfile.read(int(self.headers.get("content-length", 0))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"version": "0.10.0"}).encode())

        do_POST = do_PATCH = do_GET

        def log_message(self, *_):
            """Quiet."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("LANGSMITH_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("LANGSMITH_API_KEY", "made-up")
        monkeypatch.setenv("LANGSMITH_DISABLE_RUN_COMPRESSION", "true")
        yield received
        server.shutdown()


def ask(tmp_path, *flags):
    tool = '@tool\ndef shout(word: str) -> str:\n    """Shout."""\n    return word.upper()\n'
    (tmp_path / "loud.py").write_text(f"from langchain_core.tools import tool\n\n{tool}")
    with ModelServer([calls(("shout", {"word": "hi"})), "A private answer."]) as model:
        chosen = ["--model", "ollama:any", "--base-url", model.url, "--edit-format", "tools"]
        command = Command("ask", "Why?", "--tool", f"{tmp_path}/loud.py:shout", *chosen, *flags)
        assert command.wait() == 0, command.err


def test_the_shells_variables_do_not_turn_it_on(uploads, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "true")
    ask(tmp_path)
    assert uploads == []


def test_the_flag_does(uploads, tmp_path):
    ask(tmp_path, "--trace")
    assert b"A private answer." in b"".join(uploads)
