"""One task at a time, through real git and real tests."""

from pathlib import Path

import pytest

from doggedly import DoggedlyError
from doggedly.testing import ScriptedModel
from tests.support.judging import quick_proof
from tests.support.repos import git
from tests.support.squad import (
    APPROVE,
    CALC,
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

BUG = {"calc.py": "def add(a, b):\n    return a - b\n"}
DIRECT = {"plan": False, "review": False, "must_pass": ["tests/test_calc.py::test_add"]}


async def test_a_red_attempt_and_a_rejection_lead_to_one_proven_commit(tmp_path):
    repo = calc_repo(tmp_path)
    (repo / "draft.txt").write_text("mine")
    documented = {"twice.py": '"""Scaling."""\n' + code("twice")["twice.py"]}
    script = honest(task("twice")) | {
        "coder:twice": [writes(code("twice", 4)), writes(code("twice")), writes(documented)],
        "reviewer:twice": [{"verdict": "Reject", "notes": "Say what it is for."}, APPROVE],
    }
    run, model = await build(repo, script)

    assert (run.status, quick_proof(run.output), model.unused) == ("succeeded", "proven", [])
    (done,) = run.output["tasks"]
    assert (done["outcome"], done["attempts"]) == ("done", 3)
    assert done["red_to_green"] == done["model_written"] == ["tests/test_twice.py::test_twice"]
    assert "28 == 35" in prompts(model, "coder")[1]
    assert "Say what it is for." in prompts(model, "coder")[2]
    assert "+def twice(x):" in prompts(model, "reviewer")[0]
    branch = run.output["branch"]
    assert git(repo, "log", "--format=%s", f"HEAD..{branch}").strip() == task("twice")["description"][:-1]
    assert git(repo, "rev-parse", branch).strip() == run.output["commit"]
    assert git(repo, "status", "--porcelain").strip() == "?? draft.txt"


async def test_a_task_that_stays_red_fails_and_blocks_only_its_dependants(tmp_path):
    repo = calc_repo(tmp_path)
    script = honest(task("bad"), task("after", "bad"), task("other"))
    script["coder:bad"] = [writes(code("bad", 1)), writes(code("bad", 2))]
    run, _ = await build(repo, script, attempts=2)

    assert run.status == "failed"
    assert "Not done after 2 attempts" in run.reason
    assert [each["outcome"] for each in run.output["tasks"]] == ["failed", "blocked", "done"]
    assert git(repo, "diff", "--name-only", "HEAD", run.output["branch"]).split() == [
        "other.py",
        "tests/test_other.py",
    ]


async def test_a_rejection_at_the_cap_is_a_failure(tmp_path):
    script = honest(task("one")) | {"reviewer:one": [{"verdict": "reject", "notes": "Wrong."}]}
    run, _ = await build(calc_repo(tmp_path), script, attempts=1)
    assert (run.status, run.output["branch"], quick_proof(run.output)) == ("failed", None, "none")


async def test_whole_files_for_a_model_without_tools(tmp_path):
    model = ScriptedModel(
        [ScriptedModel.cut("calc.py\n```\ndef add"), f"calc.py\n```python\n{CALC['calc.py']}```"], tools=False
    )
    run, _ = await build(calc_repo(tmp_path, **BUG), model, **DIRECT)
    (done,) = run.output["tasks"]
    assert (quick_proof(run.output), done["attempts"], done["model_written"]) == ("proven", 2, [])
    assert "return a - b" in prompts(model, "coder")[0]


@pytest.mark.parametrize(
    ("first", "objection"),
    [
        ({"tests/test_one.py": "def test_one():\n    assert True\n"}, "must check a result"),
        ({"tests/test_one.py": "def test_one():\n    assert len('a') == 1\n"}, "No new test fails"),
        ({"tests/test_one.py": "def test_one():\n    assert nowhere(1) == 3\n"}, "fault of their own"),
        (spec("one") | code("one"), "Only tests may change"),
    ],
)
async def test_the_tester_is_asked_again(tmp_path, first, objection):
    script = honest(task("one")) | {"tester:one": [writes(first), writes(spec("one"))]}
    run, model = await build(calc_repo(tmp_path), script)
    assert quick_proof(run.output) == "proven"
    assert objection in prompts(model, "tester")[1]


async def test_the_tester_may_name_a_test_that_fails_already(tmp_path):
    script = honest(task("fix")) | {
        "tester:fix": [call("finish", summary="Covered.", tests=["test_add"])],
        "coder:fix": [writes({"calc.py": CALC["calc.py"]})],
    }
    run, _ = await build(calc_repo(tmp_path, **BUG), script)
    assert run.output["tasks"][0]["red_to_green"] == ["tests/test_calc.py::test_add"]


async def test_a_test_that_the_tester_removes_is_shown_and_costs_nothing_while_it_would_pass(tmp_path):
    script = honest(task("one")) | {"tester:one": [writes(spec("one") | {"tests/test_calc.py": ""})]}
    run, model = await build(calc_repo(tmp_path), script)
    assert quick_proof(run.output) == "proven"
    assert run.output["tasks"][0]["removed_tests"] == ["tests/test_calc.py::test_add"]
    assert "tests/test_calc.py:4 (old code): test_add was removed" in prompts(model, "reviewer")[0]


async def test_a_refactor_is_checked_and_a_red_baseline_test_does_not_block(tmp_path):
    repo = calc_repo(tmp_path, **{"tests/test_old.py": "def test_old():\n    assert int('1') == 2\n"})
    script = honest(task("tidy", kind="other")) | {
        "coder:tidy": [writes({"calc.py": "from operator import add\n"})]
    }
    run, _ = await build(repo, script)
    assert (run.status, quick_proof(run.output)) == ("succeeded", "checked")
    strict, _ = await build(repo, script, require_proof=True)
    assert strict.status == "failed"


async def test_a_check_must_pass(tmp_path):
    noisy = {"one.py": "# TODO\n" + code("one")["one.py"]}
    script = honest(task("one")) | {"coder:one": [writes(noisy), writes(code("one"))]}
    run, model = await build(calc_repo(tmp_path), script, check=["! grep -r TODO ."])
    assert (run.status, model.unused) == ("succeeded", [])


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"test": "no-such-runner"}, "interrupted", "cannot run"),
        ({"check": ["no-such-linter"]}, "interrupted", "no-such-linter"),
        ({"must_pass": ["test_ad"]}, "failed", "no such test"),
    ],
)
async def test_what_cannot_run_stops_before_any_model_call(tmp_path, request_, status, words):
    run, model = await build(calc_repo(tmp_path), {}, **request_)
    assert (run.status, model.requests) == (status, [])
    assert words in run.reason


async def begin(client, repo, **request):
    return await client.work((await client.submit("build", {"goal": "Go.", "repo": str(repo), **request})).id)


async def answer(client, run, **given):
    await client.answer(run.id, run.approvals[0].id, **given)
    return await client.work(run.id)


async def test_a_plan_is_rejected_then_edited_and_the_result_waits_too(tmp_path):
    repo = calc_repo(tmp_path)
    model = ScriptedModel(
        honest(task("mine")) | {"planner": [{"tasks": [task("a")]}, {"tasks": [task("b")]}]}
    )
    async with squad_client(model, yes=False) as client:
        run = await begin(client, repo, approve_result=True)
        assert "pytest" in run.approvals[0].detail
        run = await answer(client, run, approve=False, note="Call it b.")
        assert "Call it b." in prompts(model, "planner")[1]
        with pytest.raises(DoggedlyError, match="depends on `nothing`"):
            await answer(client, run, approve=True, value={"tasks": [task("mine", "nothing")]})
        run = await answer(client, run, approve=True, value={"tasks": [task("mine")]})
        assert (run.approvals[0].kind, git(repo, "branch", "--list", "doggedly/*").strip()) == ("result", "")
        run = await answer(client, run, approve=True)
    assert git(repo, "show", f"{run.output['branch']}:mine.py").strip() == code("mine")["mine.py"].strip()


async def test_a_hint_and_then_a_persons_edit_are_picked_up(tmp_path):
    model = ScriptedModel([writes({"calc.py": f"def add(a, b):\n    return {n}\n"}) for n in (0, 1)])
    async with squad_client(model) as client:
        run = await begin(client, calc_repo(tmp_path, **BUG), ask_after=1, **DIRECT)
        assert "0 == 3" in run.approvals[0].detail
        run = await answer(client, run, approve=True, note="Use plus.")
        assert "Use plus." in prompts(model, "coder")[1]
        tree = run.approvals[0].detail.rpartition("make in ")[2].removesuffix(" are picked up.")
        Path(tree, "calc.py").write_text(CALC["calc.py"])
        run = await answer(client, await client.work(run.id), approve=True)
    assert (quick_proof(run.output), run.output["tasks"][0]["attempts"]) == ("proven", 2)


async def test_a_disputed_test_goes_to_the_tester_once_and_then_to_a_person(tmp_path):
    wrong = {path: text.replace("21", "22") for path, text in spec("one").items()}
    dispute = call("give_up", reason="7 times 3 is 21.", tests=["test_one"])
    model = ScriptedModel(
        honest(task("one"))
        | {
            "tester:one": [writes(wrong), call("finish", summary="It is right."), writes(spec("one"))],
            "coder:one": [[writes(code("one"))[0], dispute], dispute],
        }
    )
    async with squad_client(model) as client:
        run = await begin(client, calc_repo(tmp_path))
        assert (run.status, run.approvals[0].kind) == ("waiting", "dispute")
        run = await answer(client, run, approve=True)
    assert (quick_proof(run.output), model.unused) == ("proven", [])
