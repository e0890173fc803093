import asyncio
import json
import os
import signal
import subprocess
import sys
import uuid

import pytest
from click.testing import CliRunner

import doggedly
from doggedly.cli.main import cli
from tests.support.judging import FIX, FIXED, QUICK, changed
from tests.support.processes import eventually, running
from tests.support.sandbox import sandbox_name


def verify(repo, **options):
    return doggedly.verify(repo, sandbox=sandbox_name(), **QUICK | options)


def test_it_loads_no_langgraph_and_no_database_and_agrees_with_the_command(tmp_path, home):
    repo = changed(tmp_path, FIX)
    script = (
        "import doggedly, json, sys\n"
        f"verdict = doggedly.verify(sys.argv[1], 'main', mutants=1, sandbox={sandbox_name()!r})\n"
        "print(json.dumps([verdict.to_json(), list(sys.modules)]))"
    )
    output, modules = json.loads(subprocess.check_output([sys.executable, "-c", script, repo]))
    assert (output["proof"], output["red_to_green"]) == ("proven", ["tests/test_total.py::test_total"])
    assert not [
        name for name in modules if name.startswith(("lang", "sqlite3", "psycopg", "doggedly.runtime"))
    ]
    assert not list(home.glob("*.db")) and not list(home.glob("trees/*"))
    words = ["verify", "--repo", str(repo), "--mutants", "1", "--sandbox", sandbox_name(), "--json"]
    assert json.loads(CliRunner().invoke(cli, words).stdout)["output"] == output


async def test_a_failure_is_a_verdict_also_inside_a_running_loop(tmp_path):
    repo, lines = changed(tmp_path, {"shop.py": FIXED.replace("'shop'", "'store'")}), []
    verdict = verify(repo, check="API_TOKEN=q8w7e6r5t4y3u2i1 false", progress=lines.append)
    assert verdict.proof == "none" and verdict.failure.startswith("tests/test_name.py::test_name")
    assert [(each.kind, each.effect) for each in verdict.findings if each.test] == [
        ("regression", "fails")
    ] * 2
    assert "The whole suite: 1 failed" in lines and "q8w7" not in repr(verdict)


@pytest.mark.slow
def test_the_baseline_is_stored_until_gc(tmp_path, home):
    repo, first, second = changed(tmp_path, FIX), [], []
    verify(repo, progress=first.append)
    verify(repo, progress=second.append)
    assert [any("untouched code" in line for line in lines) for lines in (first, second)] == [True, False]
    (home / "trees/%28scratch%29killed/.records").mkdir(parents=True)
    CliRunner().invoke(cli, ["gc", "--days", "0"], catch_exceptions=False)
    assert not list(home.glob("reports/*.json")) and not list(home.glob("trees/*"))


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rev": "nowhere"}, "nowhere"),
        ({"progress": True}, "takes a function"),
        ({"mutant": 3}, "mutants"),
        ({"mutants": -1}, "mutants"),
        ({"rev": "main"}, "no change"),
        ({"must_pass": "test_missing"}, "no such test"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(tmp_path, options, message):
    with pytest.raises(doggedly.DoggedlyError, match=message):
        verify(changed(tmp_path, FIX), **options)


def test_no_change_can_be_allowed(tmp_path):
    verdict = verify(changed(tmp_path, FIX), rev="main", allow_empty=True)
    assert (verdict.proof, verdict.failure) == ("none", None)


def test_an_error_names_the_arguments_for_its_flags(tmp_path):
    with pytest.raises(doggedly.DoggedlyError, match="In Python, --repo is the argument `repo`"):
        verify(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("call", ["asyncio.run(inside())", "ThreadPoolExecutor().submit(judge).result()"])
def test_ctrl_c_stops_a_running_check(tmp_path, call):
    mark = uuid.uuid4().hex
    script = (
        "import asyncio, doggedly, sys\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        f"def judge(): doggedly.verify(sys.argv[1], check='sleep 300; echo ' + {mark[:9]!r} {mark[9:]!r}, "
        f"sandbox={sandbox_name()!r})\n"
        f"async def inside(): judge()\n{call}"
    )
    argv = [sys.executable, "-c", script, changed(tmp_path, FIX)]
    with subprocess.Popen(argv, start_new_session=True, stderr=subprocess.PIPE) as child:
        asyncio.run(eventually(lambda: running(mark)))
        os.killpg(child.pid, signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
    assert not running(mark)
