"""`export` and `replay`, through the command line."""

import asyncio
import json
import shutil
import sys

import pytest
from click.testing import CliRunner
from langgraph.types import interrupt

import doggedly
from doggedly import Client
from doggedly.cli.main import cli
from doggedly.testing import ScriptedModel
from tests.support import research
from tests.support.crew import FILES, TEST
from tests.support.graphs import agent, begin, speak
from tests.support.repos import git, make_repo
from tests.support.sandbox import sandbox_name
from tests.support.squad import APPROVE, build, call, code, task, writes

SHOP = '''
from pathlib import Path

def refund(order: int) -> str:
    """Pay money back."""
    with Path(__file__).with_name("paid").open("a") as paid:
        paid.write(f"{order}\\n")
    return f"Refunded order {order}."
'''
SPEC = FILES["tests/test_calc.py"].replace("from calc import add", "from one import one")
SPEC = SPEC.replace("add(1, 2)", "one(1)")


def run(*words):
    return CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """Exports a run, with any changes to the file, and moves to an empty home."""

    def export(run_id, change=None):
        file = tmp_path / "run.json"
        assert run("export", run_id, "--out", file).exit_code == 0
        if change:
            change(data := json.loads(file.read_text()))
            file.write_text(json.dumps(data))
        monkeypatch.setenv("DOGGEDLY_HOME", str(tmp_path / "elsewhere"))
        return file

    return export


@pytest.fixture
def refunded(tmp_path):
    """An `ask` run of two turns, in which a person changed the order and approved its refund."""
    (tmp_path / "replayed_shop.py").write_text(SHOP)

    async def converse():
        async with Client(model=ScriptedModel([call("refund", order=1), "Done.", "Welcome."])) as client:
            kit = {"tools": ["replayed_shop:refund"], "approve": ["refund"], "folder": str(tmp_path)}
            asked = await begin(client, "ask", {"question": "Refund me.", **kit})
            await client.answer(asked.id, asked.approvals[0].id, approve=True, value={"order": 2})
            await client.work(asked.id)
            await client.reply(asked.id, "Thanks.")
            return await client.work(asked.id)

    yield asyncio.run(converse())
    del sys.modules["replayed_shop"]
    sys.path.remove(str(tmp_path))


@pytest.mark.slow
def test_a_build_reaches_the_same_tree_in_a_clone_that_has_moved_on(tmp_path, exported):
    repo = make_repo(tmp_path / "repo", FILES)
    script = {
        "planner": [{"tasks": [task("one")]}],
        "tester": [writes({"tests/test_one.py": SPEC})],
        "coder": [writes(code("one"))],
        "reviewer": [APPROVE],
    }
    first, _ = asyncio.run(build(repo, script, test=TEST))
    tree, file = git(repo, "rev-parse", f"{first.output['commit']}^{{tree}}"), exported(first.id)
    git(tmp_path, "clone", "--quiet", "--no-local", "--single-branch", "repo", "clone")
    git(tmp_path / "clone", "rm", "--quiet", "calc.py")
    git(tmp_path / "clone", "commit", "--quiet", "--message", "Move on")
    shutil.rmtree(repo)

    other = make_repo(tmp_path / "other", {"a": "a"})
    assert "Give --repo a checkout that has this commit" in run("replay", file, "--repo", other).stderr
    again = run("replay", file, "--repo", tmp_path / "clone", "--id", "again", "--sandbox", sandbox_name())
    assert (again.exit_code, "It went as recorded, to the tree" in again.stderr) == (0, True), again.stderr
    assert git(tmp_path / "clone", "rev-parse", "doggedly/again^{tree}") == tree


def test_answers_effects_and_replies_come_from_the_file(tmp_path, refunded, exported):
    file = exported(refunded.id)
    refused = run("replay", file)
    assert (refused.exit_code, "import replayed_shop:refund" in refused.stderr) == (2, True)
    assert json.loads(run("runs", "--json").stdout) == []

    again = run("replay", file, "--trust", "--json", "--id", "again")
    assert (again.exit_code, json.loads(again.stdout)["output"]) == (0, refunded.output)
    assert "Refunded order 2." in run("logs", "again").stdout
    assert (tmp_path / "paid").read_text() == "2\n"


def test_an_effect_that_was_not_recorded_is_never_run(tmp_path, refunded, exported):
    file = exported(refunded.id, lambda data: data["effects"].clear())
    for words in (["replay", file, "--trust", "--id", "again"], ["resume", "again"]):
        stopped = run(*words)
        assert (stopped.exit_code, "no result for refund(order=2)" in stopped.stderr) == (4, True)
    assert (tmp_path / "paid").read_text() == "2\n"


def test_the_file_is_a_recording_for_any_command(exported):
    first = doggedly.run("ask", {"question": "Why?"}, model=ScriptedModel(["Because."], window=4000))
    file = exported(first.id)
    data = json.loads(file.read_text())
    assert data["models"] == {"assistant": {"window": 4000, "max_output": 1000, "tools": True}}
    assert data["messages"][data["calls"][0]["prompt"]]["message"]["data"]["content"] == "Why?"
    assert run("ask", "Why?", "--model", f"replay:{file}").stdout == "Because.\n"


def test_no_key_and_no_endpoint_is_exported(exported, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-1234")
    model = ScriptedModel(["It printed sk-made-up-1234."])
    first = doggedly.run("ask", {"question": "Why?"}, model=model, base_url="http://127.0.0.1:1/hidden")
    text = exported(first.id).read_text()
    assert ("sk-made-up" in text, "hidden" in text, "It printed [secret]." in text) == (False, False, True)


@pytest.mark.parametrize("name", ["SIGNINGKEY", "MY_TOKENS"])
def test_a_variable_whose_name_only_hints_at_a_secret_is_not_exported(exported, monkeypatch, name):
    monkeypatch.setenv(name, "made-up-1")
    first = doggedly.run("ask", {"question": "Why?"}, model=ScriptedModel(["It printed made-up-1."]))
    text = exported(first.id).read_text()
    assert ("made-up-1" in text, "It printed [secret]." in text) == (False, True)


async def gate(context):
    return [interrupt("Which?"), (await context.ask("Sure?")).note, (await context.ask("Sure?")).note]


MINE = agent(speak, gate)


@pytest.mark.slow
def test_a_users_graph_needs_trust_and_gets_each_answer_in_its_turn(exported):
    async def converse():
        async with Client(model=ScriptedModel(["a"])) as client:
            asked = await begin(client, f"{__name__}:MINE")
            for note in "xyz":
                await client.answer(asked.id, asked.approvals[0].id, approve=True, note=note)
                asked = await client.work(asked.id)
            return asked

    file = exported(asyncio.run(converse()).id)
    assert "run the agent" in run("replay", file).stderr
    assert json.loads(run("replay", file, "--trust", "--json").stdout)["output"] == {"said": ["a", [*"xyz"]]}


def test_a_batch_needs_neither_its_files_nor_writes_beside_them(tmp_path, exported):
    (tmp_path / "desk.toml").write_text('[routes.refund]\ndescription = "Money back"\n')
    (tmp_path / "in.csv").write_text("ticket\nPay me back\nHello\n")
    request = {"desk": tmp_path / "desk.toml", "batch": tmp_path / "in.csv", "route_only": True}
    first = doggedly.run("triage", request, model=ScriptedModel(lambda _: {"route": "refund"}))
    table, file = (tmp_path / "in-triaged.csv").read_text(), exported(first.id)
    for name in ("desk.toml", "in.csv", "in-triaged.csv"):
        (tmp_path / name).unlink()
    assert run("replay", file, "--id", "again").exit_code == 0
    assert (tmp_path / "elsewhere/out/again/triaged.csv").read_text() == table
    assert not (tmp_path / "in-triaged.csv").exists()


def test_research_reads_again_only_with_trust_and_never_writes_its_out(tmp_path, exported):
    (tmp_path / "docs").mkdir()
    request = {"docs": research.write_docs(tmp_path / "docs"), "out": str(tmp_path / "report.md")}
    model = research.scripted(research.plan(research.step("a", "Arden Bridge")))
    first = asyncio.run(research.research(model, **request))
    file = exported(first.id)
    assert f"read {tmp_path / 'docs'}" in run("replay", file).stderr
    again = run("replay", file, "--trust", "--json")
    assert (again.exit_code, json.loads(again.stdout)["output"]["answer"]) == (0, first.output["answer"])
    assert not (tmp_path / "report.md").exists()


def unstarted(name, request):
    async def submit():
        async with Client(model=ScriptedModel([])) as client:
            return (await client.submit(name, request)).id

    return asyncio.run(submit())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"setup": "make"}, "run, with the network, make"),
        ({"mcp": ["server"]}, "start the MCP server server"),
        ({"readable": ["/data"]}, "show the tests /data"),
        ({"variables": ["A_TOKEN"]}, "the variable A_TOKEN"),
        ({}, "with no sandbox"),
    ],
)
def test_a_build_gets_nothing_outside_the_sandbox_unasked(tmp_path, exported, monkeypatch, change, message):
    first = unstarted("build", {"goal": "Go.", "repo": make_repo(tmp_path / "repo", FILES)})
    monkeypatch.setenv("DOGGEDLY_SANDBOX", "auto" if change else "none")
    refused = run("replay", exported(first, lambda data: data["run"]["input"].update(change)))
    assert (refused.exit_code, message in refused.stderr) == (2, True), refused.stderr


def test_a_build_of_uncommitted_work_needs_that_work(tmp_path, exported):
    repo = make_repo(tmp_path / "repo", {"a.txt": "committed"})
    (repo / "a.txt").write_text("first")
    file = exported(unstarted("build", {"goal": "Go.", "repo": repo, "uncommitted": True}))
    (repo / "a.txt").write_text("second")
    assert "with the same uncommitted work" in run("replay", file).stderr
    (repo / "a.txt").write_text("first")
    assert "no reply 1 for the planner" in run("replay", file, "--sandbox", sandbox_name()).stderr


def test_only_the_checked_input_reaches_the_graph(tmp_path, exported):
    def smuggle(data):
        data["turns"][0]["kit"]["tools"] = ["no_such_module:tool"]
        data["turns"].append({"kit": data["turns"][0]["kit"]})
        data["calls"] *= 2
        data["settings"] = {"sandbox": "none"}

    first = doggedly.run("ask", {"question": "Why?"}, model=ScriptedModel(["Because."]))
    assert run("replay", exported(first.id, smuggle)).exit_code == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade doggedly"),
        ({"format": None}, "not an exported run"),
        ({"agent_version": 99}, "version 99 of `solve`"),
        ({"turns": [{}]}, "are damaged"),
        ({"effects": [{"task": None, "name": "a", "outcome": {}}]}, "`effects.0.outcome`"),
        ({"calls": 3}, "`calls`"),
    ],
)
def test_a_bad_file_is_refused(exported, change, message):
    refused = run("replay", exported(unstarted("solve", {"task": "Go."}), lambda data: data.update(change)))
    assert (refused.exit_code, message in refused.stderr) == (2, True), refused.stderr


def test_a_replay_that_goes_another_way_says_so(exported):
    first = doggedly.run("ask", {"question": "Why?"}, model=ScriptedModel(["Because."]))
    again = run("replay", exported(first.id, lambda data: data["run"].update(status="failed")))
    assert (again.exit_code, "differs from the recording" in again.stderr) == (1, True)
