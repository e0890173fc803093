import pytest

from doggedly import DoggedlyError
from doggedly.runtime.client import changes, receipt
from doggedly.runtime.client.internal import InternalClient
from doggedly.testing import ScriptedModel
from tests.support.judging import quick_proof
from tests.support.sandbox import sandbox_name
from tests.support.squad import prompts, squad_client, writes

TASK = "Write double(x).\n>>> double(2)\n4\n>>> double(0)\n0"
RIGHT = "def double(x):\n    return x * 2\n"
TESTS = "from solution import double\n\n\ndef test_double():\n    assert double(3) == 6\n"


def block(source):
    return f"```python\n{source}```"


async def solve(tmp_path, model, task=TASK, **request):
    async with squad_client(model) as client:
        run = await client.submit("solve", {"task": task, "out": str(tmp_path / "out"), **request})
        return await client.work(run.id)


async def test_examples_are_the_tests_and_static_checks_come_first(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/solution.py").write_text("mine")
    replies = ["def double(x:\n", "def double(x):\n    return y\n", RIGHT]
    model = ScriptedModel([block(each) for each in replies], tools=False)
    run = await solve(tmp_path, model)
    assert (run.status, quick_proof(run.output), run.output["attempts"]) == ("succeeded", "proven", 3)
    assert (run.output["files"], run.output["tests_by"]) == (["solution.py"], "examples")
    assert "undefined name 'y'" in prompts(model, "coder")[2]
    assert (tmp_path / "out/solution.py").read_text() == RIGHT
    assert (tmp_path / "out/solution.py.1.bak").read_text() == "mine"


async def test_the_tester_writes_once_and_tests_that_pass_on_empty_code_are_refused(tmp_path):
    idle = TESTS.replace("== 6", "!= 7")
    script = {
        "planner": ["double(x) in solution.py."],
        "tester": [writes({"test_solution.py": idle}), writes({"test_solution.py": TESTS})],
        "coder": [writes({"solution.py": "def double(x):\n    return x\n"}), writes({"solution.py": RIGHT})],
    }
    model = ScriptedModel(script)
    run = await solve(tmp_path, model, "Write double(x).")
    assert (quick_proof(run.output), run.output["tests_by"], model.unused) == ("proven", "model", [])
    assert "empty implementation" in prompts(model, "tester")[1]


async def test_stuck_leads_to_a_fresh_start_a_new_plan_and_then_the_best_attempt(tmp_path):
    half = "def double(x):\n    return x  # {}\n"
    coder = [block(half.format(n)) for n in range(3)] + [block("def double(x):\n    return -1\n")] * 2
    model = ScriptedModel({"coder": [*coder, block(half.format(9))], "planner": ["Multiply."]}, tools=False)
    run = await solve(tmp_path, model, attempts=20)
    assert (run.status, run.output["outcome"], quick_proof(run.output)) == ("failed", "failed", "none")
    assert "stuck" in run.reason
    assert "Multiply." in prompts(model, "coder")[3]
    assert prompts(model, "coder")[3].count("- test_solution.py::test_example_1") == 3
    assert "return x" in (tmp_path / "out/solution.py").read_text()


async def test_several_files_named_by_the_users_tests(tmp_path):
    tests = tmp_path / "checks.py"
    tests.write_bytes(b"from shop.cart import total\r\nassert total([1, 2]) == 3\r\n")
    files = {"shop/cart.py": "from shop.maths import total\n", "shop/maths.py": "total = sum\n"}
    run = await solve(tmp_path, ScriptedModel([writes(files)]), "A cart.", tests=str(tests))
    assert (quick_proof(run.output), run.output["files"], run.output["tests_by"]) == (
        "proven",
        list(files),
        "user",
    )


@pytest.mark.parametrize(
    ("source", "words"), [("def test_a():\n    pass\n", "meaningful"), ("def (", "Python")]
)
async def test_the_users_tests_are_checked_before_a_run_exists(tmp_path, source, words):
    (tmp_path / "t.py").write_text(source)
    with pytest.raises(DoggedlyError, match=words):
        await solve(tmp_path, ScriptedModel([]), tests=str(tmp_path / "t.py"))


@pytest.mark.slow
async def test_in_a_task_of_several_modules_an_example_adds_to_the_testers_tests(tmp_path):
    task = "Write a.py with double(x) and b.py with triple(x). double(2) returns 4."
    tests = "from b import triple\n\n\ndef test_triple():\n    assert triple(2) == 6\n"
    script = {
        "planner": ["As it says."],
        "tester": [writes({"test_solution.py": tests})],
        "coder": [writes({"a.py": RIGHT, "b.py": "def triple(x):\n    return x * 3\n"})],
    }
    run = await solve(tmp_path, ScriptedModel(script), task)
    assert [test.partition("::")[2] for test in run.output["red_to_green"]] == [
        "test_triple",
        "test_example_1",
    ]


@pytest.mark.slow
async def test_a_reply_adds_to_the_code_or_tries_again(tmp_path):
    more = "from solution import triple\n\n\ndef test_triple():\n    assert triple(2) == 6\n"
    versions = ["def double(x):\n    return x\n", RIGHT, RIGHT + "\n\ndef triple(x):\n    return x * 3\n"]
    script = {
        "coder": [writes({"solution.py": each}) for each in versions],
        "tester": [writes({"test_more.py": more})],
    }
    async with squad_client(model := ScriptedModel(script)) as client:
        run = await client.work((await client.submit("solve", {"task": TASK, "attempts": 1})).id)
        for text in ("Multiply by two.", "Add triple(x)."):
            await client.reply(run.id, text)
            run = await client.work(run.id)
    assert (quick_proof(run.output), run.output["attempts"], len(run.output["red_to_green"])) == (
        "proven",
        3,
        3,
    )
    assert "Multiply by two." in prompts(model, "coder")[1]


@pytest.mark.slow
async def test_accepted_code_outlasts_follow_ups_that_fail_or_are_cancelled(tmp_path):
    more = {
        "test_more.py": "from solution import triple\n\n\ndef test_triple():\n    assert triple(2) == 6\n"
    }
    broken, better = "def triple(x):\n    return 'broken'\n", RIGHT + "\n\ndef triple(x):\n    return x * 3\n"
    script = {
        "coder": [
            writes({"solution.py": RIGHT}),
            writes({"solution.py": broken, "litter.py": "X = 1\n"}),
            writes({"solution.py": better}),
        ],
        "tester": [writes(more)] * 2,
    }
    solution = tmp_path / "out/solution.py"
    model = ScriptedModel(script)
    async with InternalClient(model=model, sandbox=sandbox_name(), mutants=0, coverage=False) as client:
        request = {"task": TASK, "attempts": 1, "out": str(solution.parent)}
        first = await client.work((await client.submit("solve", request)).id)
        patch = await changes.diff(client, first)

        async def still_on_offer(status):
            run = await client.get(first.id)
            assert (run.status, run.accepted, solution.read_text()) == (status, first.output, RIGHT)
            assert await changes.diff(client, run) == patch
            assert "\nProof: checked" in await receipt.receipt(client, run)
            return run

        await client.reply(first.id, "Add triple(x).")
        await still_on_offer("queued")
        await client.work(first.id)
        failed = await still_on_offer("failed")
        assert (failed.output["outcome"], failed.output["commit"]) == ("failed", first.output["commit"])
        assert "'broken'" in await changes.diff(client, failed, "follow-up")
        await client.reply(first.id, "Delete it all.")
        await client.work(first.id, max_calls=failed.usage.calls)
        await still_on_offer("waiting")
        await client.cancel(first.id)
        await still_on_offer("cancelled")
        solution.write_text("# my edit\n")
        assert (await client.reply(first.id, "Multiply by three.")).approvals == []
        run = await client.work(first.id, max_calls=100)
    assert (run.status, run.accepted, run.output["tasks"], solution.read_text()) == (
        "succeeded",
        None,
        [],
        better,
    )
    assert run.output["files"] == ["solution.py"]
    last = prompts(model, "coder")[-1]
    assert all(words in last for words in ("Add triple(x).", "Multiply by three."))
    assert not any(words in last for words in ("'broken'", "Delete it all."))
    assert solution.with_name("solution.py.1.bak").read_text() == "# my edit\n"
    assert "solution.py.1.bak" in run.output["notes"][-1]
