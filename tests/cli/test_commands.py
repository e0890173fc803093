"""The command line, as a user meets it."""

import asyncio
import json
import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from doggedly.cli.main import cli
from tests.support.repos import git
from tests.support.sandbox import sandbox_name
from tests.support.servers import ModelServer
from tests.support.squad import build, calc_repo, call, code, honest, served, task, writes

GH = """#!/bin/sh
for word; do
  case $last$word in --body-file*) file=${word#--body-file=}; [ ! -f "$file" ] || cp "$file" "$0.body" ;; esac
  last=$word
done
echo https://example.org/pull/1
"""


def doggedly(*arguments, expect=0, stdin=None):
    result = CliRunner().invoke(cli, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result


def test_a_build_from_its_plan_to_the_users_branch(tmp_path, home):
    repo = calc_repo(tmp_path)
    planned = task("one")
    planned["description"] += " \x1b]0;title\x07"
    with ModelServer(served(planned)) as server:
        flags = [
            "--model",
            "openai:x",
            "--base-url",
            server.url,
            "--sandbox",
            sandbox_name(),
            "--max-calls",
            2,
        ]
        started = doggedly("build", "-", "--repo", repo, "--id", "a", *flags, stdin="Add one.", expect=3)
        approve = re.search(r"doggedly (approve a --approval \w+)", started.stderr)[1].split()
        assert "\x1b" not in started.output
        doggedly("approve", "a", expect=3)
        waiting = json.loads(doggedly(*approve, "--json", expect=3).stdout)  # a repeat answers nothing new
        assert (waiting["approvals"][0]["kind"], waiting["usage"]["calls"]) == ("budget", 2)
        assert "Proof: proven" in doggedly("resume", "a", "--max-calls", 9).stdout
    assert len(server.requests) == 4

    assert "coder, one: 1 call" in doggedly("show", "a").stdout
    assert "Add one." in doggedly("runs").stdout
    assert json.loads(doggedly("logs", "a", "--json").stdout)[-1]["message"] == "succeeded"
    step = next(step for step in json.loads(doggedly("history", "a", "--json").stdout) if step["calls"])
    assert "You are the planner" in doggedly("show", "a", "--at", step["number"]).stdout
    assert "no open question" in doggedly("approve", "a", expect=2).stderr
    assert not list(home.glob("trees/*"))
    assert json.loads(doggedly("gc", "--json").stdout)["runs"] == []
    assert "+def one(x):" in doggedly("diff", "a").stdout
    doggedly("apply", "a")
    assert (repo / "one.py").exists()
    assert not git(repo, "status", "--porcelain")


@pytest.mark.slow
def test_a_piped_diff_keeps_every_byte(tmp_path):
    repo = calc_repo(tmp_path, **{"menu.txt": b"caf\xe9\r\ntea\r\n", "cup.png": b"\x89PNG\0\xff"})
    edits = [call("edit_file", path="menu.txt", old="tea", new="milk"), call("run", command="echo >>cup.png")]
    script = honest(task("one")) | {"coder:one": [[*edits, *writes(code("one"))]]}
    run, _ = asyncio.run(build(repo, script))
    assert "Binary files" in json.loads(doggedly("diff", run.id, "--json").stdout)["diff"]
    subprocess.run(["git", "apply"], input=doggedly("diff", run.id).stdout_bytes, cwd=repo, check=True)
    assert (repo / "menu.txt").read_bytes() == b"caf\xe9\r\nmilk\r\n"
    assert (repo / "cup.png").read_bytes() == b"\x89PNG\0\xff\n"


def test_the_demo_says_that_it_replays():
    result = doggedly("demo", "--replay", "--json")
    assert "replays stored replies" in result.stderr
    output = json.loads(result.stdout)["output"]
    assert (output["proof"], output["tasks"][0]["attempts"]) == ("proven", 3)


def test_doctor_names_what_is_missing():
    found = json.loads(doggedly("doctor", "--json", "--model", "openai:x", expect=1).stdout)
    checks = {check["name"]: check for check in found["checks"]}
    assert checks["git"]["ok"]
    assert checks["database"]["ok"]
    assert "OPENAI_API_KEY" in checks["model"]["detail"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("show nothing", "no run `nothing`"),
        ("solve @nowhere.txt", "Cannot read nowhere.txt"),
        ("solve x --model nobody:x", "nobody"),
        ("solve x --model ollama:x --attempts 0", "attempts"),
        ("solve x --model ollama:x --max-cost 1", "--price"),
        ("solve x --model ollama:x --role-model codr=ollama:y", "Did you mean `coder`"),
        ("build x --model ollama:x", "git"),
        ("run nobody", "no agent `nobody`"),
        ("run solve --input {", "not valid JSON"),
    ],
)
def test_bad_usage_is_one_message_and_no_run(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doggedly(*arguments.split(), expect=2)
    assert words in result.stderr
    assert (result.stdout, doggedly("runs", "--json").stdout) == ("", "[]\n")


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [("--help", "asyncio pydantic lang"), ("runs", "pydantic lang"), ("show nothing", "lang doggedly.git")],
)
def test_a_command_imports_only_what_it_uses(words, unwanted):
    script = "from doggedly.cli.main import cli; import atexit, os, sys\n"
    script += f"atexit.register(lambda: (print(*sys.modules, flush=True), os._exit(0))); cli({words.split()})"
    imported = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    modules = imported.splitlines()[-1].split()
    assert "doggedly.cli.main" in modules
    assert [name for name in modules if name.startswith(tuple(unwanted.split()))] == []


def test_an_edited_plan_becomes_a_pull_request(tmp_path, monkeypatch):
    repo = calc_repo(tmp_path)
    git(tmp_path, "init", "--bare", "remote.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "remote.git"))
    gh = tmp_path / "bin/gh"
    gh.parent.mkdir()
    gh.write_text(GH)
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{gh.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("VISUAL", "sed -i.old s/one/two/g")
    with ModelServer(served(task("one"))) as server:
        flags = ["--model", "openai:x", "--base-url", server.url, "--sandbox", sandbox_name()]
        doggedly("build", "Add it.", "--repo", repo, "--id", "a", *flags, expect=3)
        doggedly("approve", "a", "--edit")
    assert doggedly("pr", "a").stdout == "https://example.org/pull/1\n"
    assert "red to green: tests/test_two.py::test_two" in gh.with_name("gh.body").read_text()
    assert "def two" in git(tmp_path / "remote.git", "show", "doggedly/a:two.py")
