"""The benchmark of real commits, on a made-up history."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.history import commits
from benchmarks.history.report import report
from doggedly.coding.judging import as_output, no_verdict
from tests.support.proving import PROVEN, commit, shop
from tests.support.sandbox import sandbox_name


def measure(*words):
    command = [sys.executable, "-m", "benchmarks.history", *words]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_only_commits_that_change_both_tests_and_source_are_chosen(tmp_path):
    repo = shop(tmp_path)
    both = commit(repo, PROVEN)
    commit(repo, {"shop.py": ""})
    commit(repo, {"test_fee.py": "", "docs/conf.py": "", "README.md": ""})
    inline = commit(repo, {"src/lib.rs": "fn a() {}\n#[cfg(test)]\nmod tests {}\n"})
    commit(repo, {"src/lib.rs": "fn b() {}\n#[cfg(test)]\nmod tests {}\n"})
    assert (commits.latest(repo, 9), commits.latest(repo, 1)) == ([both, inline], [inline])


@pytest.mark.slow
def test_a_checkout_is_measured_once_and_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("DOGGEDLY_SANDBOX", sandbox_name())
    monkeypatch.setenv("DOGGEDLY_MUTANTS", "1")
    repo, out = shop(tmp_path / "shop"), tmp_path / "results.jsonl"
    commit(repo, PROVEN)
    files = {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}
    words = [repo, "--out", out, "--test", f"shop={sys.executable} -m pytest"]
    first, again = measure(*words), measure(*words)
    assert (first.returncode, first.stdout) == (0, again.stdout), first.stdout + first.stderr
    assert "1 are proven" in first.stdout and "medians over 1 of 1" in first.stdout
    (row,) = map(json.loads, out.read_text().splitlines())
    assert row["costs"].keys() == {"suite", "cold", "again", "stored", "quick", "quick_again"}
    assert {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()} == files


def test_costs_are_held_against_each_commits_own_bound():
    output = as_output(no_verdict() | {"level": "proven"})
    costs = {"suite": [2, 2], "cold": [9, 9], "stored": [7.5, 1], "again": [1, 1], "quick": [9, 9]}
    row = {"project": "shop", "output": output, "suite_exit_code": 0, "costs": costs}
    bounded = [line for line in report([row]).split("\n") if "times plus" in line]
    assert ["MISSED" in line for line in bounded] == [False, True, False, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "said"),
    [([], "git checkout"), (["--test", "other=make"], "no checkout's folder"), (["--out", "."], "results")],
)
def test_bad_arguments_are_refused(tmp_path, words, said):
    done = measure(tmp_path, *words)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False)
