"""An engineer's everyday jobs, with default settings."""

import pytest

from doggedly.testing import ScriptedModel
from tests.coding.build.test_squad import answer, begin
from tests.support.judging import quick_proof
from tests.support.repos import git
from tests.support.squad import (
    APPROVE,
    CALC,
    THOROUGH,
    build,
    calc_repo,
    call,
    code,
    honest,
    prompts,
    spec,
    squad_client,
    task,
    writes,
)

RENAMED = {
    path: text.replace("add(", "plus(").replace("import add", "import plus") for path, text in CALC.items()
}
PASSING = {"tests/test_more.py": "from calc import add\n\n\ndef test_more():\n    assert add(2, 5) == 7\n"}
FINISH = call("finish", summary="As it is.")


@pytest.mark.parametrize("kind", ["other", "behaviour"])
async def test_tests_that_a_rename_breaks_go_to_the_tester(tmp_path, kind):
    new = {"tests/test_plus.py": "import calc\n\n\ndef test_plus():\n    assert calc.plus(2, 2) == 4\n"}
    update = writes({"tests/test_calc.py": RENAMED["tests/test_calc.py"]})
    edit = call("write_file", path="calc.py", content=RENAMED["calc.py"])
    finish = FINISH if kind == "other" else call("finish", summary="Renamed.", outdated_tests=["test_add"])
    script = honest(task("rename", kind=kind)) | {
        "tester:rename": [update] if kind == "other" else [writes(new), update],
        "coder:rename": [[edit, finish]],
    }
    run, model = await build(calc_repo(tmp_path), script)
    assert (run.reason, run.output["tasks"][0]["attempts"], model.unused) == (None, 1, [])
    assert "calc.py:1: the public function `add` is gone" in run.output["flags"]
    assert git(tmp_path / "repo", "show", f"{run.output['branch']}:calc.py").startswith("def plus")


async def test_a_refactor_that_is_simply_wrong_goes_back_to_the_coder(tmp_path):
    script = honest(task("tidy", kind="other")) | {
        "tester:tidy": [call("finish", summary="The code is at fault.")],
        "coder:tidy": [
            writes({"calc.py": f"from operator import {name} as add\n"}) for name in ("sub", "add")
        ],
    }
    run, model = await build(calc_repo(tmp_path), script)
    assert (run.status, run.output["files"]) == ("succeeded", ["calc.py"])
    assert "The code is at fault." in prompts(model, "coder")[1]


@pytest.mark.parametrize(("kind", "role"), [("tests", "tester"), ("other", "coder")])
async def test_added_tests_are_delivered_with_the_wrong_versions_that_they_catch(tmp_path, kind, role):
    script = {
        "planner": [{"tasks": [task("more", kind=kind)]}],
        role: [writes(PASSING)],
        "reviewer": [APPROVE],
    }
    run, model = await build(calc_repo(tmp_path), script, settings=THOROUGH)
    assert (run.status, quick_proof(run.output), run.output["files"]) == (
        "succeeded",
        "checked",
        list(PASSING),
    )
    assert run.output["mutants"]["caught"] > 0
    assert model.unused == []


@pytest.mark.parametrize(
    "second", [FINISH, call("already_done", evidence="It adds."), call("give_up", reason="Fine.")]
)
async def test_a_bug_that_is_fixed_already_stops_with_the_evidence(tmp_path, second):
    run, model = await build(
        calc_repo(tmp_path), honest(task("bug")) | {"tester:bug": [writes(PASSING), second]}
    )
    assert (run.status, run.output["branch"], prompts(model, "coder")) == ("failed", None, [])
    assert "pass on the untouched code: tests/test_more.py::test_more" in run.reason


@pytest.mark.parametrize("approve", [True, False])
async def test_a_person_decides_on_a_change_to_how_tests_run(tmp_path, approve):
    edit = call("write_file", path="pytest.ini", content="[pytest]\naddopts = --strict-markers\n")
    script = honest(task("strict", kind="other"))
    script["coder:strict"] = [[edit, call("finish", summary="Done.", test_settings="The task asks for it.")]]
    async with squad_client(ScriptedModel(script)) as client:
        run = await begin(client, calc_repo(tmp_path), attempts=1)
        assert (run.approvals[0].kind, "+addopts" in run.approvals[0].detail) == ("settings", True)
        run = await answer(client, run, approve=approve)
    assert (run.status, run.output["files"]) == (("succeeded", ["pytest.ini"]) if approve else ("failed", []))


async def test_the_planner_can_look_and_ask_and_later_roles_start_from_what_it_read(tmp_path):
    looks = [call("read_file", path="calc.py"), call("history"), call("ask_person", question="Which name?")]
    plan = {"tasks": [task("one") | {"findings": "Nothing calls it yet."}]}
    model = ScriptedModel(honest(task("one")) | {"planner": [looks, "Not JSON.", plan]})
    async with squad_client(model) as client:
        run = await begin(client, calc_repo(tmp_path))
        assert run.approvals[0].question == "The planner asks: Which name?"
        run = await answer(client, run, approve=True, note="Call it one.")
    assert (quick_proof(run.output), "Call it one." in prompts(model, "planner")[1]) == ("proven", True)
    for role in ("tester", "coder"):
        assert "return a + b" in prompts(model, role)[0]
        assert "Nothing calls it yet." in prompts(model, role)[0]
    assert "+    assert one(7) == 21" in prompts(model, "coder")[0]


async def test_a_fault_that_the_reviewer_finds_in_the_tests_goes_to_the_tester(tmp_path):
    script = honest(task("one")) | {
        "tester:one": [writes(spec("one")), writes(PASSING)],
        "reviewer:one": [{"verdict": "reject", "notes": "Test the sum too.", "fault_in": "tests"}, APPROVE],
    }
    run, model = await build(calc_repo(tmp_path), script)
    assert (run.output["files"], model.unused) == (sorted(code("one") | spec("one") | PASSING), [])


async def test_it_can_start_from_another_revision(tmp_path):
    repo = calc_repo(tmp_path)
    first = git(repo, "rev-parse", "HEAD").strip()
    git(repo, "commit", "--allow-empty", "--message", "Later")
    run, _ = await build(repo, honest(task("one")), base="HEAD~1")
    assert (run.output["base"], quick_proof(run.output)) == (first, "proven")
