import asyncio

import pytest
from langgraph.types import interrupt

from doggedly import Client, DoggedlyError
from doggedly.testing import ScriptedModel
from tests.support.graphs import agent, begin, confirm, speak


async def test_an_answer_sent_twice_does_not_answer_the_next_question():
    async def twice(context):
        return [await confirm(context), await confirm(context)]

    async with Client(agents=[agent(twice, confirm)]) as client:
        run = await begin(client)
        seen = []
        for approve in (True, False, True):
            assert run.status == "waiting"
            (question,) = run.approvals
            seen.append(question.id)
            await client.answer(run.id, question.id, approve=approve)
            run = await client.work(run.id)
            assert await client.answer(run.id, question.id, approve=approve) == run
        assert len(set(seen)) == 3
        assert run.output == {"said": [[True, False], True]}
        with pytest.raises(DoggedlyError, match="already approved"):
            await client.answer(run.id, seen[0], approve=False)


async def test_several_questions_are_open_at_once_and_a_call_before_one_is_not_repeated():
    async def draft(context):
        answer = await context.ask(await speak(context), value={"size": 1})
        return answer.value

    model = ScriptedModel(["one?", "two?"])
    async with Client(model=model, agents=[agent(draft, draft, parallel=True)]) as client:
        run = await begin(client)
        first, second = run.approvals
        await client.answer(run.id, second.id, approve=True, value={"size": 2})
        assert (await client.work(run.id)).approvals == [first]
        await client.answer(run.id, first.id, approve=True)
        run = await client.work(run.id)
    assert sorted(each["size"] for each in run.output["said"]) == [1, 2]
    assert run.usage.calls == len(model.requests) == 2


async def test_an_answer_that_arrives_during_a_drive_is_not_lost():
    release = asyncio.Event()

    async def slow(context):
        await context.ask("Start?")
        await context.emit("note", "started")
        await release.wait()

    async with Client(agents=[agent(confirm, slow, parallel=True)]) as client:
        run = await begin(client)
        ids = {approval.question: approval.id for approval in run.approvals}
        await client.answer(run.id, ids["Start?"], approve=True)
        working = asyncio.create_task(client.work(run.id))
        async for event in client.events(run.id, follow=True):
            if event.message == "started":
                await client.answer(run.id, ids["Go on?"], approve=True)
                release.set()
        assert (await working).status == "succeeded"


async def test_yes_approves_only_a_plan():
    async def plan(context):
        return (await context.ask("This plan?", kind="plan")).approved

    async with Client(agents=[agent(plan, confirm)], yes=True) as client:
        assert [approval.question for approval in (await begin(client)).approvals] == ["Go on?"]


@pytest.mark.slow
async def test_langgraphs_own_interrupt_is_an_approval():
    async def native(context):
        return [interrupt("Name?"), interrupt({"question": "Sure?"})]

    async with Client(agents=[agent(native)]) as client:
        run = await begin(client)
        await client.answer(run.id, run.approvals[0].id, approve=True, note="Ada")
        await client.work(run.id)
        run = await client.work(run.id)
        assert [approval.question for approval in run.approvals] == ["Sure?"]
        await client.answer(run.id, run.approvals[0].id, approve=False)
        assert (await client.work(run.id)).output == {"said": [["Ada", False]]}


async def test_a_half_done_effect_goes_to_a_person_and_is_never_repeated():
    refunds, started = [], asyncio.Event()

    async def refund():
        refunds.append(1)
        started.set()
        await asyncio.Event().wait()

    async def pay(context):
        return await context.once("a refund", refund)

    async with Client(agents=[agent(pay)]) as client:
        run = await client.submit("mine", {})
        working = asyncio.create_task(client.work(run.id))
        await started.wait()
        working.cancel()
        await asyncio.wait([working])
        assert (await client.get(run.id)).status == "interrupted"
        (question,) = (await client.work(run.id)).approvals
        assert question.kind == "effect"
        await client.answer(run.id, question.id, approve=True)
        assert (await client.work(run.id)).status == "succeeded"
    assert refunds == [1]
