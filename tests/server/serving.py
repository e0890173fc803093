"""A real server on a free loopback port: in a thread, or as the `serve` command."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import httpx

from doggedly.runtime.client.internal import InternalClient
from doggedly.server import app, listening
from doggedly.server.dispatch import LocalDispatcher
from doggedly.server.policy import Policy, offered_agents
from doggedly.server.service import Service

TOKEN = "a-token-for-tests"
AT_REST = ("succeeded", "failed", "cancelled", "waiting", "interrupted")


class Caller(httpx.Client):
    def __init__(self, url, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)
        self.url = url

    def start(self, agent="mine", input=None, **more):
        response = self.post("/api/runs", json={"agent": agent, "input": input or {}, **more})
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def run(self, run_id):
        return self.get(f"/api/runs/{run_id}").raise_for_status().json()

    def reaches(self, run_id, *statuses):
        return until(lambda: (run := self.run(run_id))["status"] in (statuses or AT_REST) and run)

    def act(self, run_id, verb, **body):
        return self.post(f"/api/runs/{run_id}/{verb}", json=body)

    def events(self, run_id, **options):
        return list(events_of(self.get(f"/api/runs/{run_id}/events", **options).raise_for_status()))


def events_of(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def until(check):
    for _ in range(2400):
        if found := check():
            return found
        time.sleep(0.025)
    raise AssertionError("It never happened.")


@contextmanager
def serving(*agents, model=None, concurrency=8, dispatcher=None, host_names=(), **allowed):
    """Yields a Caller. `allowed` are the fields of Policy."""
    started = Future()

    async def serve(listener):
        try:
            async with InternalClient(model=model, agents=agents) as client:
                policy = Policy(offers=offered_agents(client.registry), **allowed)
                service = Service(client, policy, dispatcher or LocalDispatcher(client, concurrency))
                server = listening.web_server(app.make_app(service, token=TOKEN, host_names=host_names))
                async with service.running():
                    started.set_result(server)
                    await server.serve([listener])
        except Exception as error:
            started.set_exception(error)

    with listening.listen("127.0.0.1", 0) as listener, Caller(listening.address(listener)) as caller:
        thread = threading.Thread(target=asyncio.run, args=[serve(listener)])
        thread.start()
        server = started.result()
        try:
            yield caller
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serve_command(*options, **variables):
    """Yields the process and a Caller that has the token."""
    command = [sys.executable, "-m", "doggedly", "serve", "--port", "0", *options]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | variables
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            token = variables.get("DOGGEDLY_TOKEN") or process.stdout.readline().split()[-1]
            with Caller(url, token) as caller:
                yield process, caller
        finally:
            process.kill()
