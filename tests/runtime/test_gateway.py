import asyncio

import pytest
from pydantic import BaseModel

from doggedly import Budget, Client, DoggedlyError
from doggedly.base.errors import ProviderError
from doggedly.runtime.client import receipt
from doggedly.runtime.gateway import retrying
from doggedly.testing import ScriptedModel
from tests.support.graphs import agent, begin, speak
from tests.support.processes import eventually
from tests.support.servers import Fail, ModelServer, Say


class Priced(ScriptedModel):
    def cost(self, tokens):
        return (tokens.input + tokens.output) / 1000


@pytest.mark.slow
async def test_a_spent_budget_waits_keeps_its_totals_and_resumes():
    model = ScriptedModel(list("abcde"))
    async with Client(model=model, agents=[agent(*[speak] * 5, parallel=True)]) as client:
        run = await begin(client, budget=Budget(calls=2), yes=True)
        assert (run.status, run.usage.calls, run.usage.cost_usd) == ("waiting", 2, None)
        assert (await client.work(run.id)).approvals == run.approvals
        (question,) = run.approvals
        await client.answer(run.id, question.id, approve=True)
        assert (await client.work(run.id)).usage.calls == 4
        run = await client.work(run.id, budget=Budget(calls=5))
    assert (run.status, sorted(run.output["said"]), run.approvals) == ("succeeded", list("abcde"), [])


@pytest.mark.slow
@pytest.mark.parametrize("budget", [Budget(tokens=1000), Budget(usd=1)])
async def test_parallel_calls_never_pass_the_limit(budget):
    model = Priced(lambda request: "x" * 3 * (min(request.max_output, 250) - 1))
    async with Client(model=model, agents=[agent(*[speak] * 8, parallel=True)]) as client:
        run = await begin(client, budget=budget)
    assert (run.status, run.usage.calls) == ("waiting", 3)
    assert run.usage.input_tokens + run.usage.output_tokens <= 1000


async def test_a_reply_cut_by_the_budget_is_not_passed_on():
    model = ScriptedModel([ScriptedModel.cut("half"), "whole"])
    async with Client(model=model, agents=[agent(speak)]) as client:
        run = await begin(client, budget=Budget(tokens=1000))
        assert (run.status, run.usage.calls) == ("waiting", 1)
        assert (await client.work(run.id, budget=Budget(tokens=50_000))).output == {"said": ["whole"]}


async def test_time_runs_out_between_steps_without_any_model():
    async def nap(context):
        await asyncio.sleep(0.7)

    async with Client(agents=[agent(nap, nap, nap)]) as client:
        run = await begin(client, budget=Budget(seconds=0.1))
        assert (run.status, run.approvals[0].kind) == ("waiting", "budget")
        await client.answer(run.id, run.approvals[0].id, approve=False)
        assert (await client.work(run.id)).status == "failed"


async def test_a_dollar_cap_needs_a_price():
    async with Client(model=ScriptedModel([]), agents=[agent(speak)]) as client:
        with pytest.raises(DoggedlyError, match="--price"):
            await client.submit("mine", {}, budget=Budget(usd=1))
        assert await client.runs() == []


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("errors", "status", "requests"),
    [
        ([ProviderError("retry", "Busy.", retry_after=0.01)] * 2, "succeeded", 3),
        ([ProviderError("retry", "Busy.", retry_after=0.01)] * 3, "interrupted", 3),
        ([ProviderError("retry", "Busy.", retry_after=3600)], "waiting", 1),
        ([ProviderError("wait_for_quota", "No credit.")], "waiting", 1),
        ([ProviderError("stop", "Wrong key.")], "interrupted", 1),
        ([ProviderError("shrink", "Too long.")], "failed", 1),
    ],
)
async def test_provider_errors(errors, status, requests):
    model = ScriptedModel([*errors, "ok"])
    async with Client(model=model, agents=[agent(speak)], retries=2) as client:
        run = await begin(client)
        assert (run.status, len(model.requests)) == (status, requests)
        assert (await client.work(run.id)).status == ("failed" if status == "failed" else "succeeded")


@pytest.mark.slow
async def test_a_call_in_flight_is_kept_when_another_branch_breaks():
    async def reply(request):
        if len(model.requests) == 2:
            return ProviderError("stop", "Down.")
        await asyncio.sleep(0.1)
        return "ok"

    model = ScriptedModel(reply)
    async with Client(model=model, agents=[agent(speak, speak, parallel=True)]) as client:
        run = await begin(client)
        assert (run.status, run.usage.calls) == ("interrupted", 1)
        assert (await client.work(run.id)).usage.calls == 2
    assert len(model.requests) == 3


class Colour(BaseModel):
    name: str


async def choose(context):
    return (await context.structured("critic", "Choose.", Colour)).name


async def test_structured_output_is_asked_for_again_until_it_is_whole_and_valid():
    model = ScriptedModel(
        [ScriptedModel.cut('{"name": "re"}'), {"colour": 1}, 'Here:\n```\n{"name": "red"}\n```']
    )
    async with Client(model=model, agents=[agent(choose)]) as client:
        assert (await begin(client)).output == {"said": ["red"]}
    assert "`name` is missing" in model.requests[-1].messages[-1].content


async def test_structured_output_gives_up():
    async with Client(model=ScriptedModel(["no"] * 3), agents=[agent(choose)]) as client:
        run = await begin(client)
    assert run.status == "failed"
    assert "no usable answer in 3 tries" in run.reason


CLAUDE = "anthropic:claude-sonnet-5-5"


@pytest.mark.slow
async def test_calls_that_time_out_count_against_the_budget_and_show_in_the_receipt():
    with ModelServer(lambda seen: Say("late", delay=60)) as server:
        options = {"model": CLAUDE, "base_url": server.url, "request_timeout": 0.5}
        async with Client(agents=[agent(speak)], **options) as client:
            run = await begin(client, budget=Budget(usd=0.5))
            spent = receipt.spend(run, await client.spend(run.id))
    most = sum(seen.body["max_tokens"] for seen in server.requests) * 10 / 1e6
    assert (run.status, run.usage.calls) == ("waiting", len(server.requests))
    assert 0 < most <= run.usage.cost_usd <= 0.5
    assert "abandoned" in spent


@pytest.mark.slow
async def test_a_refused_request_costs_nothing_and_a_broken_stream_does():
    script = [Fail(500, headers={"retry-after": "0"}), Say("one two", breaks=True), "whole"]
    with ModelServer(script) as server:
        async with Client(agents=[agent(speak)], model="openai:m", base_url=server.url) as client:
            run = await begin(client)
            states = [(part.state, part.usage.calls) for part in await client.spend(run.id)]
    assert (run.output, states) == ({"said": ["whole"]}, [("abandoned", 1), ("finished", 1)])


async def test_a_call_that_was_in_flight_when_the_run_stopped_still_counts():
    async def hang(request):
        await asyncio.Event().wait()

    async with Client(model=(model := ScriptedModel(hang)), agents=[agent(speak)]) as client:
        run = await client.submit("mine", {}, budget=Budget(calls=1))
        working = asyncio.create_task(client.work(run.id))
        await eventually(lambda: model.requests)
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)
        run = await client.work(run.id)
        spent = receipt.spend(run, await client.spend(run.id))
    assert (run.status, len(model.requests)) == ("waiting", 1)
    assert "never answered" in spent and "no model calls" not in spent


@pytest.mark.slow
async def test_the_time_limit_ends_a_call_in_flight():
    async def hang(request):
        await asyncio.Event().wait()

    async with Client(model=ScriptedModel(hang), agents=[agent(speak)]) as client:
        run = await begin(client, budget=Budget(seconds=1.5))
    assert (run.status, list(run.approvals[0].value), run.usage.calls) == ("waiting", ["max_time"], 1)


async def test_a_thinking_model_is_not_given_too_little_room_to_answer():
    with ModelServer() as server:
        async with Client(agents=[agent(speak)], model=CLAUDE, base_url=server.url) as client:
            run = await begin(client, budget=Budget(usd=0.05))
    assert (run.status, run.approvals[0].kind, server.requests) == ("waiting", "budget", [])


@pytest.mark.parametrize(("busy", "least", "most"), [(True, 180, 300), (False, 10, 30)])
async def test_an_overloaded_provider_is_waited_for_for_minutes(busy, least, most):
    async def fail():
        raise ProviderError("retry", "Overloaded.", busy=busy)

    async def note(value):
        waits.append(value)

    waits = []
    with pytest.raises(ProviderError):
        await retrying(5, lambda: 3600, lambda _: asyncio.sleep(0)).copy(sleep=note)(fail)
    assert least < sum(waits) < most


async def test_a_langchain_tool_can_be_offered():
    from langchain_core.tools import tool

    @tool
    def add(numbers: list[int]) -> int:
        """Add up."""

    async def offer(context):
        return (await context.complete("writer", "Add.", tools=[add])).message.tool_calls[0]["args"]

    async with Client(
        model=ScriptedModel([ScriptedModel.call("add", numbers="[1]")]), agents=[agent(offer)]
    ) as client:
        assert (await begin(client)).output == {"said": [{"numbers": [1]}]}
