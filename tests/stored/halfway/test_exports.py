"""Importing the files that each release exported, and today's."""

import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from doggedly.cli.main import cli
from doggedly.runtime.exports import replay
from tests.server.serving import serving
from tests.stored import archive
from tests.stored.halfway.scenes import EXPORTED, FILES
from tests.support.repos import write_files

HERE = Path(__file__).parent
PATCH = "diff --git a/one.py b/one.py\n@@ -0,0 +1 @@\n+one = 1\n"


def run(*words, code=0):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def old(name, folder, release="0.2.0", change=lambda data: None):
    file = archive.exported(HERE / f"{release}.exports.gz", name, folder)
    change(data := json.loads(file.read_text()))
    file.write_text(json.dumps(data))
    return file


@pytest.fixture
def stored(tmp_path, monkeypatch):
    write_files(tmp_path, FILES)
    archive.unpack(HERE / "0.1.0.runs.gz", tmp_path)
    monkeypatch.setenv("DOGGEDLY_HOME", str(tmp_path / "home"))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_export_of_any_release_opens_whole(release, tmp_path):
    for name in EXPORTED:
        data = json.loads((file := old(name, tmp_path, release)).read_text())
        imported, was = json.loads(run("import", file, "--json").stdout), data["run"]
        assert imported["status"] == was["status"].replace("waiting", "cancelled")
        assert (imported["usage"], imported["output"].keys() >= was["output"].keys()) == (was["usage"], True)
        assert f"{name}: {imported['status']}" in run("show", name).stdout
        assert json.loads(run("logs", name, "--json").stdout)[:-1] == data["events"]
        assert json.loads(run("export", name).stdout) == data
    assert "till" not in sys.modules


def test_an_export_takes_its_patch_to_another_machine(stored, tmp_path, monkeypatch):
    patch, receipt = run("diff", "build-done").stdout, run("show", "build-done").stdout
    run("export", "build-done", "--out", tmp_path / "run.json")
    (tmp_path / "repo").rename(tmp_path / "gone")
    assert "patch is left out" in run("export", "build-done").stderr
    monkeypatch.setenv("DOGGEDLY_HOME", str(tmp_path / "elsewhere"))
    run("import", tmp_path / "run.json")
    shown = run("show", "build-done").stdout
    assert receipt.partition("\n\n")[2].partition("Next:")[0] in shown
    assert "was imported" in shown and "doggedly apply" not in shown
    assert run("diff", "build-done").stdout == run("diff", "build-done", "--task", "task").stdout == patch


def test_a_patch_is_masked(stored, monkeypatch):
    monkeypatch.setenv("MY_API_TOKEN", "tests/test_one.py b/tests")
    assert "a/[secret]/test_one.py" in json.loads(run("export", "build-done").stdout)["patch"]


def test_a_patch_over_the_limit_is_left_out_and_said(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "MAX_PATCH_CHARS", 100)
    assert "at most 100 characters" in run("export", "build-done", "--out", tmp_path / "run.json").stderr
    run("import", tmp_path / "run.json", "--id", "copy")
    assert "at most 100 characters" in run("diff", "copy", code=2).stderr


def test_a_file_without_a_patch_needs_a_checkout(stored, tmp_path):
    run("import", old("build-done", tmp_path, "0.1.0"), "--id", "copy")
    assert "Give --repo" in run("diff", "copy", code=2).stderr
    assert run("diff", "copy", "--repo", tmp_path / "repo").stdout == run("diff", "build-done").stdout


def test_an_imported_run_is_never_carried_on(tmp_path):
    out = tmp_path / "written.md"
    run(
        "import",
        old("research-done", tmp_path, change=lambda data: data["run"]["input"].update(out=str(out))),
    )
    run("import", old("build-done", tmp_path))
    run("import", old("refunds", tmp_path))
    for words in (
        ["resume", "research-done"],
        ["reply", "build-done", "More."],
        ["fork", "build-done", "--at", "1"],
        ["apply", "build-done"],
        ["pr", "build-done"],
        ["resume", "refunds"],
        ["correct", "refunds", "refund"],
    ):
        assert "can only be read" in run(*words, code=2).stderr
    assert (out.exists(), json.loads(run("runs", "--needs-person", "--json").stdout)) == (False, [])


def test_the_page_reads_an_imported_run(tmp_path):
    run("import", old("build-done", tmp_path, change=lambda data: data.update(patch=PATCH)))
    events = json.loads(run("logs", "build-done", "--json").stdout)
    call, tests = (next(event for event in events if event["kind"] == kind) for kind in ("call", "tests"))
    with serving() as api:
        for part in ("history", "position", "spend", "receipt", "result", "turns", "background", "effects"):
            assert api.get(f"/api/runs/build-done/{part}").status_code == 200
        assert api.get("/api/runs/build-done/changes").json()[0]["path"] == "one.py"
        (made,) = api.get(f"/api/runs/build-done/calls/{call['data']['checkpoint']}").json()
        assert "Add one(x)." in made["prompt"][-1]["data"]["content"]
        assert api.get(f"/api/runs/build-done/tests/{tests['id']}").status_code == 404


def test_an_import_replaces_no_run(tmp_path):
    file = old("ask-done", tmp_path)
    first, second = (json.loads(run("import", file, "--json").stdout)["id"] for _ in range(2))
    assert (first, second[:7]) == ("ask-done", "import-")
    assert "already a run" in run("import", file, "--id", first, code=2).stderr


def loop(data):
    for key, message in data["messages"].items():
        message["parent"] = key


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (loop, "`messages`"),
        (lambda data: data.update(messages={}), "`messages`"),
        (lambda data: data["run"]["output"].pop("base"), "`run.output`"),
        (lambda data: data["run"]["output"].pop("gaps") or data["run"]["output"].update(tasks=3), "damaged"),
        (lambda data: data["events"][0].update(time=1e300), "`events.0.time`"),
        (lambda data: data["calls"][0].update(input_tokens=2**70), "`calls.0.input_tokens`"),
    ],
)
def test_a_damaged_file_is_refused_and_leaves_no_run(tmp_path, change, message):
    assert message in run("import", old("build-done", tmp_path, change=change), code=2).stderr
    assert json.loads(run("runs", "--json").stdout) == []


def test_replay_imports_what_the_graph_cannot_follow(tmp_path):
    result = run("replay", old("build-done", tmp_path, "0.1.0"))
    assert ("imported instead of replayed" in result.stderr, "Proof: proven" in result.stdout) == (True, True)


def test_replay_also_imports_an_earlier_file_that_it_has_left(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_files(tmp_path, FILES)
    file = old("ask-done", tmp_path, change=lambda data: data["calls"].pop())
    assert "also imported, as ask-done" in run("replay", file, "--trust", code=4).stderr
    sys.modules.pop("till", None)
