"""Several coders for one task. The replies are scripted."""

import asyncio
import json

import pytest
from click.testing import CliRunner

from doggedly import DoggedlyError
from doggedly.cli.main import cli
from doggedly.coding.build.receipt import present
from doggedly.testing import ScriptedModel
from tests.support.needs import need
from tests.support.repos import git, make_repo
from tests.support.sandbox import sandbox_name
from tests.support.squad import APPROVE, THOROUGH, build, calc_repo, call, prompts, squad_client, writes

TEST = {"tests/test_half.py": "from half import half\n\n\ndef test_half():\n    assert half(8) == 4\n"}
ODD = {"tests/test_odd.py": "from half import half\n\n\ndef test_odd():\n    assert half(5) == 2.5\n"}
EXACT, FLOORS, WRONG = "x / 2", "x // 2", "x + 2"
LONGER = "(\n        x * 0.5\n    )"
REJECT = {"verdict": "reject", "notes": "Not like that."}
NOTHING = call("finish", summary="The task does not say.")


def half(body, more=""):
    return writes({"half.py": f"def half(x):\n    return {body}\n{more}"})


def script(*bodies, tester=(), reviewer=(APPROVE,)):
    coders = {f"coder:task#{number}": [half(body)] for number, body in enumerate(bodies, 1)}
    return {"tester": [writes(TEST), *tester], "reviewer": list(reviewer), **coders}


async def compete(tmp_path, replies, count, **request):
    repo = calc_repo(tmp_path)
    run, model = await build(repo, replies, **{"plan": False, "candidates": count, "attempts": 1} | request)
    assert (run.status, model.unused) == ("succeeded", []), run.reason
    task = run.output["tasks"][0] | {"receipt": present(run.output)}
    return task, git(repo, "show", f"{run.output['branch']}:half.py"), model


def outcomes(task):
    return [each["outcome"] for each in task["candidates"]]


async def test_the_judge_prunes_and_agreement_outweighs_a_smaller_diff(tmp_path):
    need("bwrap")
    replies = script(FLOORS, WRONG, LONGER, "(\n\n        x / 2\n    )", tester=[NOTHING])
    task, code, model = await compete(tmp_path, replies, 4)
    assert (outcomes(task), "0.5" in code) == (["passed", "failed", "chosen", "passed"], True)
    (difference,) = task["differences"]
    assert [each["candidates"] for each in difference["results"]] == [[1], [3, 4]]
    for reader in (prompts(model, "tester")[-1], prompts(model, "reviewer")[0], " ".join(task["notes"])):
        assert difference["input"] in reader
    assert "#3 (this change)" in prompts(model, "reviewer")[0]
    assert "The task does not say." in " ".join(task["notes"])
    assert "It has a smaller diff than #4." in task["notes"][2]
    assert f"Left open: candidates that pass the tests differ on {difference['input']}" in task["receipt"]


async def test_a_further_test_overrules_the_majority(tmp_path):
    task, code, _ = await compete(tmp_path, script(FLOORS, FLOORS, LONGER, tester=[writes(ODD)]), 3)
    assert (outcomes(task), "0.5" in code) == (["failed", "failed", "chosen"], True)
    assert "tests/test_odd.py::test_odd" in task["red_to_green"]
    assert "Left open" not in task["receipt"]


async def test_a_further_test_that_no_candidate_passes_is_left_out(tmp_path):
    absurd = {path: text.replace("2.5", "99") for path, text in ODD.items()}
    task, _, _ = await compete(tmp_path, script(FLOORS, EXACT, tester=[writes(absurd)]), 2)
    assert task["red_to_green"] == ["tests/test_half.py::test_half"]
    assert "No candidate passes all" in " ".join(task["notes"])


async def test_the_reviewer_outweighs_a_smaller_diff(tmp_path):
    need("bwrap")
    task, code, model = await compete(tmp_path, script(LONGER, EXACT, reviewer=[REJECT, APPROVE]), 2)
    assert (outcomes(task), "0.5" in code) == (["chosen", "rejected"], True)
    assert "x / 2" in prompts(model, "reviewer")[0]
    assert "behaved alike" in " ".join(task["notes"])


async def test_proven_comes_before_checked(tmp_path):
    replies = script(EXACT, "(\n\n\n\n\n\n        x / 2\n    )", tester=[NOTHING] * 2)
    replies["coder:task#1"] = [half(EXACT, "def unused():\n    return 1\n")]
    run, _ = await build(calc_repo(tmp_path), replies, settings=THOROUGH, plan=False, candidates=2)
    rows = run.output["tasks"][0]["candidates"]
    assert [(each["proof"], each["outcome"]) for each in rows] == [
        ("checked", "passed"),
        ("proven", "chosen"),
    ]
    assert run.output["proof"] == "proven"


async def test_when_all_are_rejected_the_best_ones_coder_goes_on(tmp_path):
    replies = script(EXACT, EXACT, reviewer=[REJECT, REJECT | {"notes": "No."}, APPROVE]) | {
        "coder:task": [half(LONGER)]
    }
    task, code, model = await compete(tmp_path, replies, 2, attempts=2)
    assert (outcomes(task), "0.5" in code) == (["continued", "rejected"], True)
    assert "Not like that." in prompts(model, "coder")[-1]


async def test_when_none_passes_the_task_fails_and_says_why_for_each(tmp_path):
    run, _ = await build(calc_repo(tmp_path), script(WRONG, "0"), plan=False, candidates=2, attempts=1)
    assert (run.status, run.output["branch"]) == ("failed", None)
    assert all("test_half" in each["reason"] for each in run.output["tasks"][0]["candidates"])


async def test_a_dispute_is_heard_once(tmp_path):
    gives_up = [call("give_up", reason="The test is wrong.", tests=["test_half"])]
    replies = script(tester=[NOTHING]) | {"coder:task#1": gives_up, "coder:task#2": gives_up}
    task, _, _ = await compete(tmp_path, replies | {"coder:task": [half(EXACT)]}, 2, attempts=3)
    assert outcomes(task) == ["continued", "failed"]


async def test_in_another_language_the_tester_tells_them_apart(tmp_path):
    need("node")

    def test(given, wanted):
        check = f"require('node:assert').equal(require('../half.js')({given}), {wanted})"
        return f"require('node:test')('half of {given}', () => {check});\n"

    def version(body):
        return [writes({"half.js": f"module.exports = (x) => {body};\n"})]

    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "half.js": "module.exports = (x) => x;\n",
    }
    repo = make_repo(tmp_path / "repo", files | {"test/zero.test.js": test(0, 0)})
    replies = {
        "tester": [writes({"test/even.test.js": test(8, 4)}), writes({"test/odd.test.js": test(5, 2.5)})],
        "coder:task#1": version("x >> 1"),
        "coder:task#2": version("x / 2"),
    }
    run, model = await build(repo, replies, plan=False, review=False, candidates=2)
    assert outcomes(run.output["tasks"][0]) == ["failed", "chosen"]
    assert "x >> 1" in prompts(model, "tester")[-1]


def test_they_work_at_once_with_their_own_models_and_the_export_replays(tmp_path):
    both = asyncio.Barrier(2)

    async def meeting(reply):
        await asyncio.wait_for(both.wait(), 60)
        return reply

    first = ScriptedModel(script() | {"coder": [meeting(half(WRONG))]})
    second = ScriptedModel(
        [meeting(f"half.py\n```python\ndef half(x):\n    return {EXACT}\n```")], tools=False
    )
    request = {
        "goal": "Halve.",
        "repo": str(calc_repo(tmp_path)),
        "plan": False,
        "candidates": 2,
        "attempts": 1,
    }

    async def work():
        async with squad_client(first, role_models={"coder2": second}) as client:
            return await client.work((await client.submit("build", request)).id)

    run = asyncio.run(work())
    assert outcomes(run.output["tasks"][0]) == ["failed", "chosen"]
    file = str(tmp_path / "run.json")
    for words in (["export", run.id, "--out", file], ["replay", file, "--json", "--sandbox", sandbox_name()]):
        done = CliRunner().invoke(cli, words)
        assert done.exit_code == 0, done.output
    assert outcomes(json.loads(done.stdout)["output"]["tasks"][0]) == ["failed", "chosen"]


async def test_they_share_one_budget(tmp_path):
    model = ScriptedModel(script(EXACT, EXACT, EXACT))
    request = {"goal": "Halve.", "repo": str(calc_repo(tmp_path)), "plan": False, "candidates": 3}
    async with squad_client(model) as client:
        run = await client.work((await client.submit("build", request, max_calls=2)).id)
        assert (run.status, len(model.requests), len(run.approvals)) == ("waiting", 2, 1)
        await client.answer(run.id, run.approvals[0].id, approve=True, value={"max_calls": 9})
        run = await client.work(run.id)
    assert (run.status, len(model.requests), model.unused) == ("succeeded", 5, [])


async def test_too_many_are_refused(tmp_path):
    with pytest.raises(DoggedlyError, match="candidates"):
        await build(calc_repo(tmp_path), {}, candidates=9)
