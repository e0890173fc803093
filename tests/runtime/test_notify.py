import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import doggedly
from doggedly.testing import ScriptedModel
from tests.support.graphs import agent, begin, confirm, speak


@contextmanager
def hook(*statuses):
    """Yields a loopback URL that answers with these statuses, and the list of what it was sent."""
    received, left = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(left.pop(0))
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/a-secret", received
        finally:
            server.shutdown()


def client_of(*steps, notify):
    return doggedly.Client(model=ScriptedModel(["$(touch planted)"]), agents=[agent(*steps)], notify=notify)


async def notices(client, run):
    return [event.message async for event in client.events(run.id) if event.kind == "notice"]


@pytest.mark.slow
async def test_a_command_is_told_once_of_each_question_and_of_the_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with client_of(confirm, speak, notify="cat >> told") as client:
        run = await begin(client)
        await client.work(run.id)
        await client.answer(run.id, run.approvals[0].id, approve=True)
        ended = await client.work(run.id)
        await client.work(run.id)
    told = [json.loads(line) for line in (tmp_path / "told").read_text().splitlines()]
    assert len({each.pop("notification_id") for each in told}) == 2
    assert told == [run.to_json(), ended.to_json()]
    assert not (tmp_path / "planted").exists()


async def test_a_url_is_told_of_a_cancellation_and_a_failed_delivery_can_be_repeated():
    with hook(200, 500, 204) as (url, received):
        async with client_of(confirm, notify=url) as client:
            run = await begin(client)
            await client.cancel(run.id)
            (notice,) = await notices(client, run)
            await client.work(run.id)
    assert [each["status"] for each in received] == ["waiting", "cancelled", "cancelled"]
    assert received[1] == received[2]
    assert "answered 500" in notice
    assert "a-secret" not in notice


@pytest.mark.parametrize(
    ("command", "cause"),
    [("echo no mailer >&2; exit 3", "exited with 3 (no mailer)"), ("sleep 60", "took over")],
)
async def test_a_command_that_fails_or_hangs_is_logged_and_changes_no_status(command, cause, monkeypatch):
    monkeypatch.setattr("doggedly.runtime.notify._SECONDS", 0.2 if "sleep" in command else 20)
    async with client_of(speak, notify=command) as client:
        run = await begin(client)
        (notice,) = await notices(client, run)
    assert (run.status, cause in notice) == ("succeeded", True)
