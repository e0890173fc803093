"""The benchmark of `solve`, on a made-up problem and a scripted server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.sandbox import sandbox_name
from tests.support.servers import ModelServer, calls

PROBLEM = {
    "task_id": "Made/0",
    "prompt": 'def double(x):\n    """\n    >>> double(2)\n    4\n    """\n',
    "entry_point": "double",
    "test": "def check(candidate):\n    assert candidate(31) == 62\n",
}


def measure(tmp_path, *words):
    command = [sys.executable, "-m", "benchmarks.solve", tmp_path / "p.jsonl", "--work", tmp_path, *words]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.skipif(sandbox_name() == "none", reason="needs bubblewrap")
def test_hidden_tests_stay_hidden_catch_a_wrong_claim_and_are_not_paid_for_twice(tmp_path):
    (tmp_path / "p.jsonl").write_text(json.dumps(PROBLEM) + "\r\n", encoding="utf-8-sig")
    square = "def double(x):\n    return x * x\n"
    edit = calls(("write_file", {"path": "solution.py", "content": square}), ("finish", {"summary": ""}))
    paid = []
    with ModelServer(lambda seen: edit if seen.tools else square.replace("* x", "* 2")) as server:
        for _ in range(2):
            done = measure(tmp_path, "--model", "openai:mock", "--base-url", server.url)
            assert "One greedy call is right: 1 of 1" in done.stdout, done.stderr
            assert "say succeeded: 0 of 1" in done.stdout
            paid.append(len(server.requests))
    assert paid[0] == paid[1]
    assert not any("31" in seen.text for seen in server.requests)


@pytest.mark.slow
def test_another_file_is_refused(tmp_path):
    (tmp_path / "p.jsonl").write_text("a,b\n")
    done = measure(tmp_path, "--model", "ollama:none")
    assert (done.returncode, "not HumanEval's" in done.stderr) == (2, True)
