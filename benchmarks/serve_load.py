"""One `serve` process under load. The model is scripted: this shows the harness, not a model's quality.

python -m benchmarks.serve_load runs [--runs 200] [--streams 50]
python -m benchmarks.serve_load listing
python -m benchmarks.serve_load fuzz PATH_TO_SCHEMATHESIS
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from doggedly.runtime.storage import open_backend, runs
from tests.server.serving import serve_command
from tests.support.servers import ModelServer, calls

TOKEN = "a-token-for-this-benchmark"


def double(number: int) -> int:
    """Twice a number."""
    return 2 * number


@contextmanager
def served(script, *options):
    """Yields the home and a caller of a fresh server."""
    for name in [name for name in os.environ if name.startswith("DOGGEDLY_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as home, ModelServer(script) as models:
        own = {"DOGGEDLY_HOME": home, "DOGGEDLY_CONFIG": f"{home}/none", "DOGGEDLY_TOKEN": TOKEN}
        model = ["--model", "openai:scripted", "--base-url", models.url, "--window", "32000"]
        with serve_command(*model, *options, **own) as (_, api):
            yield Path(home), api


def metrics(text):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def many_runs(count, streams):
    """The model answers nobody until every run is waiting on it and every stream is open."""
    arrived, release = [], threading.Event()

    def script(seen):
        if seen.messages[-1].role == "tool":
            return seen.last
        arrived.append(seen.last)
        release.wait()
        return calls(("double", {"number": int(seen.last)}))

    with served(script, "--concurrency", str(count), "--tool", "benchmarks.serve_load:double") as (_, api):
        try:
            return asyncio.run(_load(api, count, streams, arrived, release))
        finally:
            release.set()


async def _load(api, count, streams, arrived, release):
    limits = httpx.Limits(max_connections=None)
    options = {"base_url": api.url, "headers": api.headers, "timeout": 600, "trust_env": False}
    async with httpx.AsyncClient(limits=limits, **options) as http, asyncio.timeout(900):

        async def submit(number):
            body = {"agent": "ask", "id": f"r{number}", "input": {"question": str(number)}}
            (await http.post("/api/runs", json=body)).raise_for_status()

        async def events(number):
            text = (await http.get(f"/api/runs/r{number}/events")).raise_for_status().text
            return [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data:")]

        async def gauges():
            await asyncio.sleep(0.5)
            return metrics((await http.get("/metrics")).raise_for_status().text)

        began = time.monotonic()
        await asyncio.gather(*map(submit, range(count)))
        following = asyncio.gather(*map(events, range(streams)))
        while (peak := await gauges())["doggedly_event_streams",] < streams or len(arrived) < count:
            pass
        latencies = [await asyncio.to_thread(_timed, api, "/api/runs") for _ in range(30)]
        release.set()
        while (last := await gauges())["doggedly_runs", "running"]:
            pass
        seconds = time.monotonic() - began
        logs = [await events(number) for number in range(count)]
        followed = await following
    answers = [api.run(f"r{number}")["output"].get("answer") for number in range(count)]
    faults = {
        "wrong or missing answers": sum(answer != str(2 * n) for n, answer in enumerate(answers)),
        "streams unlike their log": sum(a != b for a, b in zip(followed, logs, strict=False)),
        "retries and errors": sum(event["kind"] in ("retry", "error") for log in logs for event in log),
        "extra model calls": int(last["doggedly_model_calls_total",]) - 2 * count,
    }
    print(f"running at once: {peak['doggedly_runs', 'running']:.0f}")
    print(f"streams open at once: {peak['doggedly_event_streams',]:.0f}")
    print(f"listing meanwhile: median {statistics.median(latencies):.0f} ms")
    print(f"memory meanwhile: {peak['process_resident_memory_bytes',] / 1e6:.0f} MB")
    print(f"in all: {seconds:.0f} s, {last['process_cpu_seconds_total',]:.0f} s of the server's CPU")
    print(faults)
    return not any(faults.values())


def _timed(api, path):
    began = time.perf_counter()
    api.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def listing():
    """Two servers, asked in turn, so that other load on the machine falls on both alike."""
    with ExitStack() as stack:
        servers = {}
        for size in (100, 10_000):
            home, api = stack.enter_context(served(lambda _: "An answer. " * 30))
            api.reaches(api.start("ask", {"question": "A question?"}, id="r0"), "succeeded")
            asyncio.run(_copy_run(home, size))
            servers[size] = api
        ratios = []
        for query in ("", "?status=succeeded", "?status=waiting", "?status=interrupted", "?before=r75"):
            rounds = [[_timed(api, f"/api/runs{query}") for api in servers.values()] for _ in range(200)]
            small, large = (statistics.median(times) for times in zip(*rounds, strict=True))
            ratios.append(large / small)
            print(f"/api/runs{query:20} 100: {small:5.1f} ms  10,000: {large:5.1f} ms  {large / small:.2f}x")
    return max(ratios) <= 2


async def _copy_run(home, size):
    def copy(sql):
        first = runs.get(sql, "r0")
        same = {"agent": "ask", "version": 1, "origin": {}, "request": "", "settings": first.settings}
        for number in range(1, size):
            runs.create(sql, id=f"r{number}", input=first.run.input, turn_input=first.turn_input, **same)
            runs.update(sql, f"r{number}", status="succeeded", output=first.run.output)

    backend = await open_backend(home, None)
    await backend.database.write(copy)
    await backend.close()


def fuzz(program, examples):
    """Most requests name real runs, in several states, so that they get past the 404."""
    with served(lambda _: "An answer.") as (home, api):
        for name, budget in {"ended": None, "waits": {"calls": 0}, "waits-too": {"calls": 0}}.items():
            api.reaches(api.start("ask", {"question": "Why?"}, id=name, budget=budget))
        (home / "schemathesis.toml").write_text(
            '[dictionaries.runs]\nvalues = ["ended", "waits", "waits-too"]\n'
            '[dictionaries.agents]\nvalues = ["ask", "refine"]\n'
            '[parameters]\n"path.id" = { dictionary = "runs", probability = 0.8 }\n'
            '"path.name" = { dictionary = "agents", probability = 0.5 }\n'
            '"body.agent" = { dictionary = "agents", probability = 0.8 }\n'
        )
        checks = (
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        )
        command = [program, "run", f"{api.url}/openapi.json", "--header", f"Authorization: Bearer {TOKEN}"]
        command += ["--checks", checks, "--max-examples", str(examples), "--seed", "1"]
        passed = subprocess.run([*command, "--phases", "examples,coverage,fuzzing"], cwd=home).returncode == 0
        statuses = Counter()
        for (name, *labels), value in metrics(api.get("/metrics").text).items():
            if name == "doggedly_http_requests_total":
                statuses[labels[1]] += int(value)
    print("answers by status:", dict(sorted(statuses.items())))
    return passed and not any(status.startswith("5") for status in statuses)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    load = parts.add_parser("runs")
    load.add_argument("--runs", type=int, default=200)
    load.add_argument("--streams", type=int, default=50)
    load.set_defaults(run=lambda given: many_runs(given.runs, given.streams))
    parts.add_parser("listing").set_defaults(run=lambda _: listing())
    fuzzing = parts.add_parser("fuzz")
    fuzzing.add_argument("program", type=os.path.abspath)
    fuzzing.add_argument("--examples", type=int, default=50)
    fuzzing.set_defaults(run=lambda given: fuzz(given.program, given.examples))
    given = parser.parse_args()
    sys.exit(0 if given.run(given) else 1)


if __name__ == "__main__":
    main()
