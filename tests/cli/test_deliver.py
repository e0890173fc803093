"""From a scripted build to the user's branch, with the real judge."""

import asyncio
import json
import shlex

import pytest

from doggedly.testing import ScriptedModel
from tests.cli.test_commands import doggedly
from tests.support import github
from tests.support.repos import commit_files, git, write_files
from tests.support.sandbox import sandbox_name
from tests.support.squad import APPROVE, build, calc_repo, code, honest, squad_client, task, writes

QUICK = {"mutants": 0, "coverage": False}
CALLER = "import calc\n\n\ndef test_twice():\n    assert calc.twice(2) == 4\n"
SPEC = "import calc\n\n\ndef test_double():\n    assert calc.double(2) == 4\n"
ADD = "def add(a, b):\n    return a + b\n\n\n"


@pytest.fixture(autouse=True)
def no_git_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


def built(repo, script, settings=QUICK, **request):
    return asyncio.run(build(repo, script, settings=settings, **request))[0]


@pytest.mark.slow
def test_a_new_caller_of_what_the_run_renamed_stops_the_merge_in_a_moved_repository(tmp_path):
    repo = calc_repo(tmp_path, **{"calc.py": ADD + "def twice(x):\n    return x * 2\n"})
    script = {
        "tester": [writes({"tests/test_double.py": SPEC})],
        "coder": [writes({"calc.py": ADD + "def double(x):\n    return x * 2\n"})],
        "reviewer": [APPROVE],
    }
    run = built(repo, script, plan=False)
    repo = repo.rename(tmp_path / "moved")
    for command in ("diff", "apply", "pr"):
        assert "--repo" in doggedly(command, run.id, expect=2).stderr
    assert "+def double" in doggedly("diff", run.id, "--repo", repo).stdout

    head = commit_files(repo, {"tests/test_twice.py": CALLER})
    refusal = doggedly("apply", run.id, "--repo", repo, expect=1).stderr
    command = shlex.split(refusal.splitlines()[-1])
    assert command[:3] + command[4:] == ["doggedly", "reply", run.id, "--onto", "main"]
    assert "test_twice" in command[3] and git(repo, "rev-parse", "HEAD") == head

    commit_files(repo, {"tests/test_twice.py": CALLER.replace("twice(2)", "add(2, 2)")})
    applied = json.loads(doggedly("apply", run.id, "--repo", repo, "--json").stdout)
    assert "nothing regressed: 3 passed" in applied["message"]
    assert "double" in (repo / "calc.py").read_text()


@pytest.mark.slow
def test_a_test_that_the_run_mended_must_still_pass_until_the_coder_has_seen_to_it(tmp_path):
    files = {"rate.py": "RATE = 2\n", "calc.py": ADD, "tests/test_double.py": SPEC}
    repo = calc_repo(tmp_path, **files)
    by_rate = "from rate import RATE\n\n\n" + ADD + "def double(x):\n    return x * RATE\n"
    script = {"coder": [writes({"calc.py": by_rate})], "reviewer": [APPROVE]}
    run = built(repo, script, plan=False, must_pass=["tests/test_double.py::test_double"])
    commit_files(repo, {"rate.py": "RATE = 3\n"})
    *_, text, _, onto = shlex.split(doggedly("apply", run.id, expect=1).stderr.splitlines()[-1])
    assert "test_double" in text

    async def send_back():
        mended = writes({"calc.py": ADD + "def double(x):\n    return x * 2\n"})
        async with squad_client(ScriptedModel({"coder": [mended], "reviewer": [APPROVE]})) as client:
            await client.reply(run.id, text, onto=onto)
            assert (await client.work(run.id, max_calls=run.usage.calls)).status == "waiting"
            await client.cancel(run.id)
            await client.reply(run.id, "Go on with that.")
            return await client.work(run.id, max_calls=100)

    assert asyncio.run(send_back()).status == "succeeded"
    assert doggedly("apply", run.id).stdout == f"Merged doggedly/{run.id} into main: 1 file changed.\n"


def test_the_accepted_tasks_of_a_cancelled_run_become_a_pull_request(tmp_path, monkeypatch):
    repo = calc_repo(tmp_path)
    run = built(repo, honest(task("one"), task("two", "one")), QUICK | {"max_calls": 4}, jobs=1)
    doggedly("cancel", run.id)
    with github.serving(tmp_path, monkeypatch) as hub:
        origin = hub.add_remote(repo, "origin", "acme", "main")
        assert "--partial" in doggedly("pr", run.id, expect=2).stderr
        address = doggedly("pr", run.id, "--partial", "-m", "feat: one").stdout
    (pull,) = hub.pulls
    assert (address.strip(), pull["title"], pull["baseRefName"]) == (pull["url"], "feat: one", "main")
    assert git(origin, "diff", "--name-only", "main", f"doggedly/{run.id}").split() == [
        "one.py",
        "tests/test_one.py",
    ]


@pytest.mark.slow
def test_a_follow_up_that_fails_halfway_leaves_the_accepted_result_on_offer(tmp_path, monkeypatch):
    repo = calc_repo(tmp_path)
    run = built(repo, honest(task("one")), attempts=1)
    patch = doggedly("diff", run.id).stdout
    script = honest(task("two"), task("six", "two")) | {"coder:six": [writes(code("six", 1))]}

    async def ask_for_more():
        async with squad_client(ScriptedModel(script)) as client:
            await client.reply(run.id, "And two and six.")
            return await client.work(run.id)

    assert asyncio.run(ask_for_more()).status == "failed"
    tip = git(repo, "rev-parse", f"doggedly/{run.id}")
    assert doggedly("diff", run.id).stdout == patch
    assert json.loads(doggedly("show", run.id, "--json").stdout)["accepted"] == run.output
    with github.serving(tmp_path, monkeypatch) as hub:
        origin = hub.add_remote(repo, "origin", "acme", "main")
        doggedly("pr", run.id)
    assert git(origin, "rev-parse", f"doggedly/{run.id}") == run.output["commit"]
    assert "red to green: tests/test_one.py" in hub.pulls[0]["body"] and "FAILED" not in hub.pulls[0]["body"]
    assert "--partial" in doggedly("apply", run.id).stderr
    assert git(repo, "rev-parse", "HEAD") == run.output["commit"]
    doggedly("apply", run.id, "--partial")
    assert git(repo, "rev-parse", "HEAD") == tip != run.output["commit"]


def test_resume_takes_what_the_tests_lacked(tmp_path):
    needs = "import os\nimport rates\n\n\ndef test_rate():\n    assert os.environ['REGION'] == rates.REGION\n"
    repo = calc_repo(tmp_path, **{"tests/test_calc.py": needs})
    write_files(tmp_path, {"lib/rates.py": "REGION = 'eu'\n"})
    commit_files(repo, {"calc.py": "ONE = 1\n"})
    start = ("verify", "--repo", repo, "--base", "HEAD~", "--id", "v", "--sandbox", sandbox_name())
    doggedly(*start, "--mutants", 0, "--no-coverage", "--env", "REGION=eu", expect=4)
    mended = (
        "--readable",
        tmp_path / "lib",
        "--env",
        f"PYTHONPATH={tmp_path}/lib",
        "--test",
        "python -m pytest",
    )
    run = json.loads(doggedly("resume", "v", *mended, "--json").stdout)
    assert run["input"]["variables"][0] == "REGION=eu" and run["output"]["suite"]["after"] == "1 passed"
    assert "Start a new run" in doggedly("resume", "v", "--test", "true", expect=2).stderr
