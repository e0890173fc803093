"""A full disk, lost work trees and a database that cannot be used: a clear message, and nothing lost."""

import json
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

import doggedly
from doggedly.cli.main import cli
from doggedly.testing import ScriptedModel
from tests.support.crew import FILES, TEST
from tests.support.judging import FIX, changed, quick_proof
from tests.support.needs import need
from tests.support.repos import make_repo, write_files
from tests.support.squad import build, call, code, squad_client, task, writes

TALLY = "tests.support.tally:graph"
# It runs where the home is a small file system of its own.
FILLS_UP = """
import json, os, pathlib, sys
from click.testing import CliRunner
from doggedly.cli.main import cli

def run(*words):
    result = CliRunner().invoke(cli, words, catch_exceptions=False)
    print(json.dumps([result.exit_code, result.stderr]))

home = pathlib.Path(os.environ["DOGGEDLY_HOME"])
(home / "ballast").write_bytes(bytes(15 << 20))
run("run", sys.argv[1], "--id", "mine", "--input", sys.argv[2])
with open(home / "rest", "wb", buffering=0) as rest:
    try:
        while True:
            rest.write(bytes(4096))
    except OSError:
        run("resume", "mine")
(home / "ballast").unlink()
run("resume", "mine")
"""


def run(*words):
    return CliRunner().invoke(cli, words, catch_exceptions=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "work",
    [
        ["--setup", "true"],  # a copy of the tree
        ["--check", "head -c 9000000 /dev/zero > big; made=$?; rm big; exit $made"],
        ["--uncommitted"],  # git
    ],
    ids=["copy", "command", "git"],
)
def test_a_disk_that_fills_during_a_copy_a_command_or_git(home, tmp_path, work):
    noise = random.Random(0).randbytes
    repo = changed(tmp_path, FIX | {"data.bin": noise(2 << 20)})
    if "--uncommitted" in work:
        write_files(repo, {"more.bin": noise(3 << 20)})
    small = [need("bwrap"), "--dev-bind", "/", "/", "--size", str(8 << 20), "--tmpfs", home]
    words = ["verify", "--repo", repo, "--sandbox", "none", "--mutants", "0", "--no-coverage", *work]
    done = subprocess.run([*small, sys.executable, "-m", "doggedly", *words], capture_output=True, text=True)
    assert (done.returncode, "The disk is full" in done.stderr) == (4, True), done.stderr


@pytest.mark.slow
def test_a_full_disk(home, tmp_path):
    request = json.dumps({"steps": 30, "weight": 20_000, "marks": str(tmp_path / "marks")})
    small = [need("bwrap"), "--dev-bind", "/", "/", "--size", str(16 << 20), "--tmpfs", home]
    done = subprocess.run([*small, sys.executable, "-c", FILLS_UP, TALLY, request], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    filling, full, mended = map(json.loads, done.stdout.splitlines())
    assert [filling[0], full[0], mended[0]] == [4, 4, 0], done.stdout
    assert "The disk is full" in filling[1] and "doggedly resume mine" in filling[1]
    assert "The disk is full" in full[1]
    marks = [int(line) for line in (tmp_path / "marks").read_text().split()]
    assert (marks, set(marks)) == (sorted(marks), set(range(1, 31)))
    assert len(marks) <= 32


@pytest.mark.slow
@pytest.mark.parametrize("when", ["waiting", "working"])
async def test_deleted_work_trees_are_made_again(home, tmp_path, when):
    test = (
        FILES["tests/test_calc.py"]
        .replace("calc import add", "one import one")
        .replace("add(1, 2)", "one(1)")
    )
    repo = make_repo(tmp_path / "repo", FILES | {"tests/test_one.py": test})
    first = [call("write_file", path="notes.txt", content="Kept."), call("run", command="true")]
    replies = [first, writes(code("one", 0)), writes(code("one"))]

    def reply(request):
        if when == "working" and len(replies) == 2:
            shutil.rmtree(home / "trees")
        return replies.pop(0)

    request = {"goal": task("one")["description"], "plan": False, "review": False, "ask_after": 1}
    waiting, model = await build(repo, reply, test=TEST, must_pass=["tests.test_one"], **request)
    assert waiting.status == "waiting", waiting.reason
    if when == "waiting":
        shutil.rmtree(home / "trees")
    async with squad_client(model) as client:
        await client.answer(waiting.id, waiting.approvals[0].id, approve=True)
        done = await client.work(waiting.id)
    assert (done.reason, quick_proof(done.output)) == (None, "proven")
    kept = subprocess.check_output(["git", "show", f"{done.output['branch']}:notes.txt"], cwd=repo)
    assert kept == b"Kept."


def waiting_run():
    return doggedly.run("ask", {"question": "Why?"}, model=ScriptedModel([]), id="mine", max_calls=0)


@pytest.mark.slow
@pytest.mark.parametrize("table", ["runs", "checkpoints", "writes", "messages", "events"])
def test_a_damaged_table_is_named(home, tmp_path, table):
    waiting_run()
    file = home / "doggedly.db"
    with closing(sqlite3.connect(file)) as database:
        ((size,),) = database.execute("PRAGMA page_size")
        pages = database.execute("SELECT rootpage FROM sqlite_master WHERE tbl_name = ?", (table,)).fetchall()
    with file.open("r+b") as opened:
        for (page,) in pages:
            opened.seek((page - 1) * size)
            opened.write(b"\xab" * size)
    (tmp_path / "replies.json").write_text('{"calls": [{"role": "assistant", "text": "Because."}]}')
    resumed = run("resume", "mine", "--max-calls", "5", "--model", f"replay:{tmp_path / 'replies.json'}")
    assert (resumed.exit_code, "doggedly.db is damaged" in resumed.stderr) == (4, True), resumed.stderr
    for words in (
        ["history"],
        ["show", "--at", "4"],
        ["export"],
        ["fork", "--at", "2", "--model", "ollama:a"],
    ):
        if table in ("runs", "checkpoints", "writes"):
            looked = run(*words, "mine")
            assert (looked.exit_code, "doggedly.db is damaged" in looked.stderr) == (4, True), words


def test_a_checkpoint_that_cannot_be_decoded_is_named(home):
    waiting_run()
    with closing(sqlite3.connect(home / "doggedly.db")) as database, database:
        database.execute("UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 50)")
    for words in (["history", "mine"], ["resume", "mine", "--model", "ollama:a"]):
        refused = run(*words)
        assert (refused.exit_code, "is damaged" in refused.stderr) == (4, True), refused.stderr


def test_a_newer_schema_is_refused_and_left_alone(home):
    waiting_run()
    file = home / "doggedly.db"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("INSERT INTO schema_version VALUES (999)")
    before = file.read_bytes()
    refused = run("resume", "mine")
    assert (refused.exit_code, "Upgrade doggedly" in refused.stderr) == (2, True)
    assert file.read_bytes() == before


def test_a_nodes_writes_are_stored_whole_or_not_at_all(home):
    """With its state stored and its next node lost, a graph would seem to have finished."""
    waiting_run()
    with closing(sqlite3.connect(home / "doggedly.db", isolation_level=None)) as database:
        database.execute(
            "CREATE TRIGGER cut BEFORE INSERT ON writes WHEN NEW.idx = 2 BEGIN SELECT RAISE(FAIL, 'cut'); END"
        )
        assert "cut" in doggedly.run(TALLY, {"steps": 2, "done": 0}, id="cut").reason
        stored = database.execute("SELECT channel FROM writes WHERE thread_id = 'cut'").fetchall()
        assert ("steps",) not in stored
