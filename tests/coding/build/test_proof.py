"""What the squad does with the judge's findings."""

import pytest

from doggedly.coding.build.receipt import present
from doggedly.testing import ScriptedModel
from doggedly.testrun.execution import Execution
from tests.support.judging import FIXED, SHOP, TEST_TOTAL, quick_proof
from tests.support.repos import git, make_repo
from tests.support.squad import (
    APPROVE,
    THOROUGH,
    build,
    calc_repo,
    call,
    code,
    honest,
    prompts,
    spec,
    task,
    writes,
)

LAZY = {"tests/test_one.py": "from one import one\n\n\ndef test_one():\n    assert one(7) is not None\n"}
EXACT = "from one import one\n\n\ndef test_more():\n    assert one(2) == {}\n"
NOTHING = call("finish", summary="Nothing to add.")


@pytest.mark.parametrize(
    ("second", "proof", "note"),
    [
        (writes({"tests/test_more.py": EXACT.format(6)}), "proven", "added tests after"),
        (writes({"tests/test_more.py": EXACT.format(7)}), "checked", "Either it or the code is wrong"),
        (writes({"tests/test_more.py": EXACT.format("one(2)")}), "checked", "catch nothing more"),
        (NOTHING, "checked", "added none"),
    ],
    ids=["a good test", "a failing test", "a useless test", "nothing"],
)
async def test_survivors_go_back_to_the_tester_once(tmp_path, second, proof, note):
    script = honest(task("one")) | {"tester:one": [writes(LAZY), second]}
    run, model = await build(calc_repo(tmp_path), script, settings=THOROUGH)
    assert (run.status, quick_proof(run.output), model.unused) == ("succeeded", proof, [])
    assert ("tests/test_more.py" in run.output["files"]) == (proof == "proven")
    assert "Survived: one.py:2" in prompts(model, "tester")[1]
    assert ("Survived: one.py:2" in prompts(model, "reviewer")[0]) == (proof == "checked")
    assert note in run.output["tasks"][0]["notes"][0]


async def test_the_diff_decides_and_not_the_planners_label(tmp_path):
    script = honest(task("one"), task("real", kind="other")) | {"coder:real": [writes(code("real", 1))]}
    run, _ = await build(calc_repo(tmp_path), script, settings=THOROUGH)
    assert (quick_proof(run.output), run.output["gaps"]) == ("checked", ["real.py:1: No test runs `real`."])


async def test_a_test_that_flaked_once_is_not_excused_when_it_is_broken_later(tmp_path, monkeypatch):
    run_tests, flaked = Execution.run, []

    async def flaky(self, suite, repository, commit, **more):
        report = await run_tests(self, suite, repository, commit, **more)
        if len(report["results"]) == 2 and "one.py" in await repository.files(commit) and not flaked:
            flaked.append(report["results"]["tests/test_calc.py::test_add"].update(status="failed"))
        return report

    monkeypatch.setattr(Execution, "run", flaky)
    script = honest(task("one"), task("four", "one"))
    script["coder:four"] = [writes(code("four") | {"calc.py": "def add(a, b):\n    return 0\n"})]
    run, _ = await build(calc_repo(tmp_path), script, attempts=1, jobs=1)
    assert (run.status, run.output["tasks"][0]["flaky"]) == ("failed", ["tests/test_calc.py::test_add"])
    assert "test_add" in run.output["tasks"][1]["reason"]


async def test_source_with_a_test_like_name_is_kept_and_a_dropped_test_is_told(tmp_path):
    kept = {"src/openapi-spec.js": "export const spec = {};\n", "fixtures/countries.json": "[]\n"}
    mine = {"tests/test_mine.py": EXACT.format(6)}
    script = honest(task("one")) | {"coder:one": [writes(code("one") | kept | mine)[:-1], NOTHING]}
    run, model = await build(calc_repo(tmp_path), script)
    assert run.output["files"] == sorted([*kept, "one.py", "tests/test_one.py"])
    assert prompts(model, "coder")[1].count("will not be kept") == 1
    assert "Left out of the branch: tests/test_mine.py" in present(run.output)


async def test_a_test_that_is_named_only_in_prose_need_not_pass(tmp_path):
    repo = calc_repo(tmp_path, **{"tests/test_net.py": "def test_network():\n    assert int('1') == 2\n"})
    said = "test_network was already failing and is unrelated"
    run, _ = await build(repo, honest(task("one")) | {"tester:one": [writes(spec("one"), said)]})
    assert (run.status, run.output["red_to_green"]) == ("succeeded", ["tests/test_one.py::test_one"])


async def test_giving_up_is_a_dispute_only_if_it_names_tests(tmp_path):
    reason = "I need the vendor's docs, so I cannot implement or test this"
    run, _ = await build(
        calc_repo(tmp_path), honest(task("one")) | {"coder:one": [call("give_up", reason=reason)]}
    )
    assert (run.status, run.reason) == ("failed", f"Task `one` failed. The coder gave up: {reason}")


async def test_a_dispute_over_the_users_test_reaches_the_user_even_on_the_last_attempt(tmp_path):
    script = honest(task("one")) | {"coder:one": [call("give_up", reason="It is wrong.", tests=["test_add"])]}
    run, _ = await build(calc_repo(tmp_path), script, attempts=1)
    assert (run.status, run.approvals[0].kind) == ("waiting", "dispute")


async def test_the_tester_cannot_change_a_test_that_the_user_named(tmp_path):
    bent = {path: text.replace("9", "14") for path, text in TEST_TOTAL.items()}
    script = honest(task("fix")) | {
        "tester:fix": [writes(bent), NOTHING],
        "coder:fix": [writes({"shop.py": FIXED})],
    }
    run, model = await build(
        make_repo(tmp_path / "repo", SHOP | TEST_TOTAL), script, must_pass=["test_total"]
    )
    assert (quick_proof(run.output), run.output["files"]) == ("proven", ["shop.py"])
    assert "they are frozen" in prompts(model, "tester")[1]


async def test_generated_files_do_not_push_the_fix_out_of_the_review(tmp_path):
    table = "".join(f"row {number} of a table that a program wrote\n" for number in range(3000))
    script = honest(task("one")) | {"coder:one": [writes({"a.txt": table, "z.txt": table} | code("one"))]}
    script["reviewer:one"] = [call("read_file", path="a.txt", end=3), APPROVE]
    run, model = await build(calc_repo(tmp_path), script)
    first, second = prompts(model, "reviewer")
    assert "+def one(x):" in first
    assert "z.txt (new, +3,000 -0; too large to show)" in first
    assert "row 2 of" in second
    assert "not shown the diff of a.txt (it opened the file), z.txt" in present(run.output)


async def test_work_that_a_model_puts_in_its_reply_is_taken(tmp_path):
    (test,) = spec("one").values()
    script = honest(task("one")) | {"tester:one": [f"Here it is:\n```python\n{test}```"]}
    run, _ = await build(calc_repo(tmp_path), script)
    assert quick_proof(run.output) == "proven"
    assert git(tmp_path / "repo", "show", f"{run.output['branch']}:tests/test_one.py").strip() == test.strip()


async def test_a_model_that_keeps_writing_no_file_is_asked_for_whole_ones(tmp_path):
    ((path, source),) = code("one").items()
    nameless = "```python\nx = 1\n```\n```python\ny = 2\n```"
    script = honest(task("one")) | {
        "coder:one": [nameless, nameless + "\n", f"{path}\n```python\n{source}```"]
    }
    run, model = await build(calc_repo(tmp_path), ScriptedModel(script))
    assert [bool(seen.tools) for seen in model.requests if seen.role == "coder"] == [True, True, False]
    assert (quick_proof(run.output), "You wrote no file" in prompts(model, "coder")[1]) == ("proven", True)
