"""Tasks that run at once."""

import asyncio

from doggedly.testing import ScriptedModel
from tests.support.judging import quick_proof
from tests.support.repos import git
from tests.support.squad import APPROVE, CALC, build, calc_repo, code, honest, prompts, task, writes


async def test_independent_tasks_overlap_and_land_in_the_plans_order(tmp_path):
    repo = calc_repo(tmp_path)
    script = honest(task("one"), task("four"), task("later", "one", "four"))
    both = asyncio.Barrier(2)

    async def reply(request):
        if request.role == "coder" and request.task != "later":
            await both.wait()
        return script[f"{request.role}:{request.task}" if request.task else request.role][0]

    run, _ = await build(repo, reply)
    assert (quick_proof(run.output), run.output["suite"]["after"]) == ("proven", "4 passed")
    subjects = git(repo, "log", "--reverse", "--format=%s", f"HEAD..{run.output['branch']}").splitlines()
    assert [subject.split()[1] for subject in subjects] == ["one(x),", "four(x),", "later(x),"]


async def test_a_conflict_goes_back_to_the_coder_with_the_facts(tmp_path):
    def appended(*names):
        return {"calc.py": "\n\n".join([CALC["calc.py"], *(code(name)[f"{name}.py"] for name in names)])}

    def tested(name):
        test = f"\n\ndef test_{name}():\n    import calc\n\n    assert calc.{name}(1) == {len(name)}\n"
        return {"tests/test_calc.py": CALC["tests/test_calc.py"] + test}

    script = honest(task("one"), task("four")) | {
        "tester:one": [writes(tested("one"))],
        "tester:four": [writes(tested("four"))],
        "coder:one": [writes(appended("one"))],
        "coder:four": [writes(appended("four")), writes(appended("one", "four"))],
        "reviewer:four": [APPROVE, APPROVE],
    }
    run, model = await build(calc_repo(tmp_path), script)
    assert (run.reason, quick_proof(run.output), run.output["suite"]["after"]) == (None, "proven", "3 passed")
    assert "conflict markers in calc.py" in prompts(model, "coder")[-1]
    assert "+def one(x):" in prompts(model, "coder")[-1]


async def test_tasks_that_pass_alone_and_fail_together_go_back_to_the_coder(tmp_path):
    leans = {"four.py": "from rate import RATE\n\n\ndef four(x):\n    return x * RATE\n"}
    script = honest(task("one"), task("four")) | {
        "coder:one": [writes(code("one") | {"rate.py": "RATE = 9\n"})],
        "coder:four": [writes(leans), writes(code("four"))],
        "reviewer:four": [APPROVE, APPROVE],
    }
    model = ScriptedModel(script)
    run, _ = await build(calc_repo(tmp_path, **{"rate.py": "RATE = 4\n"}), model)
    assert (quick_proof(run.output), model.unused) == ("proven", [])
    assert run.output["tasks"][1]["attempts"] == 2
    assert "63 == 28" in prompts(model, "coder")[-1]
    assert "+RATE = 9" in prompts(model, "coder")[-1]


async def test_a_task_waits_only_for_its_own_dependencies_and_for_those_with_its_files(tmp_path):
    tasks = [task("slow"), task("one"), task("later", "one"), task("same")]
    tasks[0]["files"] = tasks[3]["files"] = ["shared.py"]
    script, order, later_is_done = honest(*tasks), [], asyncio.Event()

    async def reply(request):
        if (request.role, request.task) == ("coder", "slow"):
            await later_is_done.wait()
        if (request.role, request.task) == ("reviewer", "later"):
            later_is_done.set()
        order.append((request.role, request.task))
        return script[f"{request.role}:{request.task}" if request.task else request.role][0]

    run, _ = await build(calc_repo(tmp_path), reply)
    assert (quick_proof(run.output), run.output["suite"]["after"]) == ("proven", "5 passed")
    assert order.index(("reviewer", "slow")) < order.index(("tester", "same"))
