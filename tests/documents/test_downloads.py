"""The real hub client against a loopback hub. In a process of its own: the client reads its address once."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import doggedly

FILES = {"tokenizer.json": b"{}", "onnx/model_quantized.onnx": bytes(12_000_000)}
COMMIT = "1" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.partition(f"/resolve/{COMMIT}/")[2]
        tree = [
            {"type": "file", "path": path, "size": len(data), "oid": f"{len(data):040}"}
            for path, data in FILES.items()
        ]
        data = (
            FILES.get(name)
            or json.dumps(tree if "/tree/" in self.path else {"id": "a/b", "sha": COMMIT}).encode()
        )
        self.send_response(200)
        for header, value in {
            "content-length": len(data),
            "etag": f"{len(data):040}",
            "x-repo-commit": COMMIT,
        }.items():
            self.send_header(header, value)
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        """Quiet."""


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("DOGGEDLY_EMBEDDING_MODEL", "shop/meanings")
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
                monkeypatch.delenv(name)
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    "command",
    [["triage", "Hello", "--route-only"], ["ask", "Hello", "--docs", "notes.md"]],
    ids=["before the run exists", "during the run"],
)
async def test_a_download_is_told_on_stderr_and_in_the_log(hub, tmp_path, command):
    (tmp_path / "desk.toml").write_text(
        "".join(f'[routes.r{n}]\ndescription = "Topic {n}"\n' for n in range(13))
    )
    (tmp_path / "notes.md").write_text("Hello there.")
    calls = [{"role": role, "text": "person"} for role in ("router", "router", "assistant")]
    (tmp_path / "replies.json").write_text(json.dumps({"calls": calls}))
    arguments = [sys.executable, "-m", "doggedly", *command, "--model", "replay:replies.json", "--json"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    async with doggedly.Client() as client:
        events = client.events(json.loads(done.stdout)["id"])
        logged = [event.message async for event in events if event.kind == "download"]
    assert [line for line in done.stderr.splitlines() if line.startswith("Download")] == logged
    assert "shop/meanings" in logged[0] and hub in logged[0]
    assert len(logged) > 2 and "% of" in logged[1] and "100% of 12.0 MB" in logged[-1]
