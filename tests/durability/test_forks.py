"""Forks taken among parallel tasks."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send

import doggedly
from doggedly.testing import ScriptedModel
from tests.support import research
from tests.support.crew import FILES, TEST
from tests.support.graphs import agent, begin, confirm, speak
from tests.support.judging import quick_proof
from tests.support.repos import git, make_repo
from tests.support.squad import APPROVE, build, code, squad_client, task, writes

INNER = agent(speak, speak).build().compile()


class Fan(TypedDict):
    done: Annotated[dict, operator.or_]


def fan():
    async def work(name, runtime):
        inner = await INNER.ainvoke({}, context=runtime.context.for_task(name))
        return {"done": {name: inner["said"]}}

    return (
        StateGraph(Fan, doggedly.Context)
        .add_node("work", work)
        .add_conditional_edges(START, lambda _: [Send("work", name) for name in "ab"], ["work"])
    )


@pytest.mark.slow
async def test_a_fork_at_any_step_keeps_each_branchs_past_and_redoes_its_future():
    era = "old"

    async def reply(request):
        await asyncio.sleep(0.1 if (era, request.task) == ("old", "b") else 0)
        return f"{era} {request.task}"

    agents = [doggedly.Agent(name="mine", build=fan)]
    async with doggedly.Client(model=ScriptedModel(reply), agents=agents) as client:
        run = await begin(client)
        steps, era, kept = await client.history(run.id), "new", []
        for step in steps:
            fork = await client.work((await client.fork(run.id, at=step.number)).id)
            said = fork.output["done"]
            assert [[text[-1] for text in said[name]] for name in "ab"] == [["a", "a"], ["b", "b"]]
            assert all(said[name] == sorted(said[name], reverse=True) for name in "ab")
            kept.append(str(said).count("old"))
            assert fork.usage.calls == 4 - kept[-1]
            assert sum(each.calls for each in await client.history(fork.id)) == 4
        assert (kept, set(kept)) == (sorted(kept), {0, 1, 2, 3, 4})
        assert (await client.get(run.id), await client.history(run.id)) == (run, steps)


def spec(name):
    test = FILES["tests/test_calc.py"].replace("from calc import add", f"from {name} import {name}")
    return {f"tests/test_{name}.py": test.replace("add(1, 2), 3", f"{name}(1), {len(name)}")}


@pytest.mark.slow
async def test_a_fork_of_a_build_has_the_files_of_that_moment_and_a_branch_of_its_own(tmp_path):
    repo, first_is_done = make_repo(tmp_path / "repo", FILES), asyncio.Event()

    async def reply(request):
        if request.role == "reviewer":
            first_is_done.set()
            return APPROVE
        if (request.role, request.task) == ("coder", "four"):
            await first_is_done.wait()
        if request.role == "planner":
            return {"tasks": [task("one"), task("four")]}
        return writes((spec if request.role == "tester" else code)(request.task))

    run, _ = await build(repo, reply, test=TEST)
    other = {"four.py": "def four(x):\n    return 4 * x\n"}
    script = {"tester:one": [writes(spec("one"))], "coder:one": [writes(code("one"))]}
    model = ScriptedModel(script | {"coder:four": [writes(other)], "reviewer": [APPROVE] * 2})
    async with squad_client(model) as client:
        calls = [event async for event in client.events(run.id) if event.kind == "call"]
        (coding,) = [event for event in calls if (event.data["role"], event.task) == ("coder", "four")]
        (step,) = [
            each for each in await client.history(run.id) if each.checkpoint == coding.data["checkpoint"]
        ]
        fork = await client.work((await client.fork(run.id, at=step.number, id="other")).id)
    assert (fork.reason, quick_proof(fork.output)) == (None, "proven")
    assert git(repo, "diff", "--name-only", run.output["branch"], "doggedly/other") == "four.py"
    assert git(repo, "rev-parse", run.output["branch"]) == run.output["commit"]
    assert ("tester", "four") not in [(request.role, request.task) for request in model.requests]


async def test_a_forks_report_does_not_replace_the_originals(tmp_path):
    request = {
        "docs": research.write_docs(tmp_path),
        "out": str(tmp_path / "report.md"),
        "approve_plan": True,
    }
    model = research.scripted(research.plan(research.step("a", "Mara Voss")))
    run = await research.research(model, **request)
    async with doggedly.Client(model=model) as client:
        assert (await client.fork(run.id, at=1, id="other")).input["out"] == str(tmp_path / "report-other.md")


@pytest.mark.slow_cases
@pytest.mark.parametrize("again", [False, True])
async def test_a_fork_asks_before_it_repeats_an_effect_that_was_approved_in_its_past(again):
    paid = []

    async def idle(context):
        return None

    async def pay(context):
        async def transfer():
            paid.append(context.run_id)

        return await context.once("pay ann", transfer)

    async def answered(run, yes):
        await client.answer(run.id, run.approvals[0].id, approve=yes)
        return await client.work(run.id)

    async with doggedly.Client(agents=[agent(confirm, idle, pay)]) as client:
        run = await answered(await begin(client), True)
        at = next(step.number for step in await client.history(run.id) if step.nodes == ["idle1"])
        fork = await client.work((await client.fork(run.id, at=at)).id)
        assert [each.question for each in fork.approvals] == ["Do pay ann again?"]
        await answered(fork, again)
    assert paid == [run.id, fork.id][: 1 + again]
