"""`solve` with a model that has the marks of a small one. The replies are scripted."""

import pytest

from doggedly.coding.solve import graph
from doggedly.testing import ScriptedModel
from tests.coding.solve.test_solve import RIGHT, TASK, TESTS, block, solve
from tests.support.judging import quick_proof
from tests.support.squad import prompts, squad_client

ADDS = "def double(x):\n    return x + x\n"
SQUARES = "def double(x):\n    return x * x\n"  # right for both examples
WRONG = "def double(x):\n    return x + 1\n"
HALF = "def double(x):\n    return x\n"


def small(*versions, **roles):
    return ScriptedModel({"coder": [block(each) for each in versions], **roles}, tools=False, window=8192)


def delivered(tmp_path):
    return (tmp_path / "out/solution.py").read_text()


async def test_code_that_only_meets_the_examples_is_outvoted(tmp_path):
    model = small(SQUARES, WRONG, WRONG, RIGHT, ADDS, ADDS, RIGHT)
    run = await solve(tmp_path, model)
    assert (run.status, quick_proof(run.output), delivered(tmp_path), model.unused) == (
        "succeeded",
        "proven",
        RIGHT,
        [],
    )
    assert "4 versions passed the tests and behaved alike on" in run.output["notes"][0]
    assert len(set(prompts(model, "coder"))) == 2
    assert [asked.temperature for asked in model.requests[:3]] == [0, 0, 0.8]


@pytest.mark.slow
async def test_an_unconfirmed_version_is_delivered_but_not_claimed(tmp_path):
    run = await solve(tmp_path, small(SQUARES, RIGHT, ADDS, WRONG, WRONG, WRONG), attempts=6)
    assert (run.status, quick_proof(run.output), delivered(tmp_path)) == ("failed", "none", RIGHT)
    assert "not confirmed" in run.reason


@pytest.mark.slow
async def test_when_none_passes_the_first_of_the_closest_is_kept(tmp_path):
    run = await solve(tmp_path, small(WRONG, HALF, HALF.replace("x\n", "-x\n"), "def ("), attempts=4)
    assert (run.status, delivered(tmp_path)) == ("failed", HALF)


@pytest.mark.slow
async def test_the_users_tests_need_no_second_opinion(tmp_path):
    (tmp_path / "t.py").write_text(TESTS)
    model = small(SQUARES, RIGHT)
    run = await solve(tmp_path, model, tests=str(tmp_path / "t.py"))
    assert (run.status, run.output["attempts"]) == ("succeeded", 2)
    assert "double(3) == 6" in prompts(model, "coder")[0]


async def test_without_examples_there_is_no_plan_and_the_coder_learns_the_names(tmp_path):
    model = small(RIGHT, tester=[block("assert double(3) == 6\nassert double(1) == 2\n")])
    run = await solve(tmp_path, model, "Multiply a number by two.", attempts=2)
    assert (run.status, run.output["tests_by"], len(run.output["red_to_green"])) == ("succeeded", "model", 2)
    assert "It must define: double" in prompts(model, "coder")[0]


@pytest.mark.slow
async def test_a_failed_check_is_mended_rather_than_tried_afresh(tmp_path):
    model = small(ADDS, RIGHT)
    check = "! grep -s 'x + x' solution.py"
    run = await solve(tmp_path, model, attempts=2, check=[check])
    assert run.status == "succeeded"
    assert ADDS in prompts(model, "coder")[1]


async def test_a_persons_hint_reaches_the_next_sample():
    model = small(WRONG, RIGHT)
    async with squad_client(model) as client:
        run = await client.submit("solve", {"task": TASK, "attempts": 3, "ask_after": 1})
        run = await client.work(run.id)
        await client.answer(run.id, run.approvals[0].id, approve=True, note="Multiply.")
        assert (await client.work(run.id)).status == "succeeded"
    assert "Multiply." in prompts(model, "coder")[1]


@pytest.mark.slow
async def test_assertions_keep_the_variables_that_they_use(tmp_path):
    model = small(RIGHT, tester=[block("six = double(3)\nassert six == 6\n")])
    assert (await solve(tmp_path, model, "Write double(x).", attempts=1)).status == "succeeded"


@pytest.mark.slow
async def test_an_endless_loop_costs_one_attempt(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "_NO_ENDLESS_LOOPS", graph._NO_ENDLESS_LOOPS.replace("=10", "=3"))
    run = await solve(tmp_path, small("def double(x):\n    while True:\n        pass\n", RIGHT), attempts=2)
    assert (run.status, run.output["attempts"]) == ("succeeded", 2)


@pytest.mark.slow
async def test_candidates_take_the_place_of_sampling(tmp_path):
    script = {f"coder:solve#{n}": [block(code)] for n, code in enumerate([SQUARES, RIGHT, ADDS], 1)}
    model = ScriptedModel(script, tools=False, window=8192)
    run = await solve(tmp_path, model, candidates=3)
    assert (run.status, delivered(tmp_path), model.unused) == ("succeeded", RIGHT, [])
    assert [each["candidates"] for each in run.output["differences"][0]["results"]] == [[1], [2, 3]]
    assert len({(asked.prompt, asked.temperature) for asked in model.requests}) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply",
    [
        f"```python\n{RIGHT}",  # the server stopped at the fence
        f"{block(RIGHT).rstrip()}\n\nOr rather:\n\n{block(WRONG)}",
        ScriptedModel.cut(f"{block(RIGHT).rstrip()}\n\nHowever, the most efficient way"),
        ScriptedModel.cut(f"{block(RIGHT).rstrip()}\nHowever, you can also write:\n\n```python\ndef"),
        f"Here it is:\n```\n{RIGHT}```\nOr rather:\n{block(WRONG)}",
    ],
)
async def test_the_first_block_is_taken_whatever_follows_it(tmp_path, reply):
    model = ScriptedModel([reply], tools=False, window=8192)
    assert ((await solve(tmp_path, model, attempts=1)).status, delivered(tmp_path)) == ("succeeded", RIGHT)


async def test_a_block_that_was_cut_off_is_not_taken(tmp_path):
    model = ScriptedModel([ScriptedModel.cut(f"```python\n{RIGHT}")], tools=False, window=8192)
    assert "cut off" in (await solve(tmp_path, model, attempts=1)).reason
