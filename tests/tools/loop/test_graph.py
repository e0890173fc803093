import asyncio
import json
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, StateGraph

import doggedly
from doggedly.base.errors import ProviderError, ToolError
from doggedly.models.model import Reply, Tokens
from doggedly.testing import ScriptedModel
from doggedly.tools.loop import build
from doggedly.tools.tool import Tool
from tests.support.graphs import begin

call = ScriptedModel.call


class Bench:
    """Tools that note their calls, and an agent that is only the loop."""

    def __init__(self):
        self.ran = []
        self.meeting = asyncio.Barrier(2)
        self.tools = [
            self.tool("look"),
            self.tool("write", ordered=True),
            self.tool("refund", approve=True, once=True),
            self.tool("finish", ends=True),
        ]
        loop = build(self.open).compile()

        async def work(state, runtime):
            given = {"role": "assistant", "system": "Be useful.", "prompt": "The task.", "kit": {}}
            given["max_steps"] = state.get("max_steps", 20)
            given |= {"heard": state["heard"]} if "heard" in state else {}
            return {"done": await loop.ainvoke(given, context=runtime.context)}

        state = TypedDict("State", {"max_steps": int, "heard": int, "done": dict})  # noqa: UP013
        self.agent = doggedly.Agent(
            name="mine",
            steerable=True,
            build=lambda: StateGraph(state, doggedly.Context).add_node(work).add_edge(START, "work"),
        )

    def tool(self, name, **marks):
        async def run(arguments):
            what = arguments["what"]
            if what == "bad":
                raise ToolError("That is no good.")
            if what.startswith("meet"):
                await asyncio.wait_for(self.meeting.wait(), 20)
            if what == "slow":
                await asyncio.sleep(0.05)
            self.ran.append(f"{name} {what}")
            return what + "x" * 100_000 if what.startswith("big") else f"{name} gave {what}"

        parameters = {"type": "object", "properties": {"what": {"type": "string"}}, "required": ["what"]}
        return Tool(name=name, description=f"The {name} tool.", parameters=parameters, call=run, **marks)

    async def open(self, context, kit):
        return self

    async def save(self):
        return {"ran": len(self.ran)}

    def client(self, model):
        return doggedly.Client(model=model, agents=[self.agent])

    async def run(self, script, max_steps=20, **options):
        self.model = ScriptedModel(script, **options)
        async with self.client(self.model) as client:
            run = await begin(client, input={"max_steps": max_steps})
        assert run.status == "succeeded", run.reason
        assert self.model.unused == []
        for request in self.model.requests:
            asked = [c["id"] for m in request.messages if isinstance(m, AIMessage) for c in m.tool_calls]
            assert asked == [m.tool_call_id for m in request.messages if isinstance(m, ToolMessage)]
        return run.output["done"]

    def seen(self, request=-1):
        return [message.text for message in self.model.requests[request].messages]


@pytest.fixture
def bench():
    return Bench()


async def test_a_result_goes_back_and_the_answer_ends_the_loop(bench):
    done = await bench.run([call("look", what="a"), "It is a."])
    assert (done["outcome"], done["answer"], done["kit"]) == ("answered", "It is a.", {"ran": 1})
    assert bench.seen()[-1] == "look gave a"


async def test_mistakes_go_back_as_messages_and_spare_their_siblings(bench):
    broken = AIMessage("", invalid_tool_calls=[{"name": "look", "args": '{"wh', "id": "b", "error": None}])
    await bench.run([[broken, call("look", what="bad"), call("lok"), call("look", what="a")], "Done."])
    bad, unknown, good, malformed = bench.seen()[-4:]
    assert (bad, good) == ("Error: That is no good.", "look gave a")
    assert "Did you mean `look`?" in unknown
    assert "not a valid JSON" in malformed


async def test_nothing_of_a_cut_reply_is_run(bench):
    cut = Reply(message=call("write", what="half"), finish="length", tokens=Tokens())
    done = await bench.run([cut, "", "Done."])
    assert (bench.ran, done["answer"]) == ([], "Done.")
    assert "cut off" in bench.seen(1)[-1]
    assert "empty" in bench.seen(2)[-1]


async def test_independent_calls_run_together_and_ordered_ones_alone(bench):
    meeting = [call("look", what="meet 1"), call("look", what="meet 2")]
    await bench.run(
        [meeting, [call("look", what="slow"), call("write", what="slow"), call("look", what="c")], "."]
    )
    assert bench.ran[2:] == ["look slow", "write slow", "look c"]


async def test_an_ending_call_counts_only_if_those_before_it_worked(bench):
    first = [call("write", what="bad"), call("finish", what="too soon")]
    done = await bench.run([first, [call("finish", what="now"), call("write", what="late")]])
    assert (done["outcome"], done["ended_by"], done["arguments"]) == ("ended", "finish", {"what": "now"})
    assert bench.ran == ["finish now"]


async def test_at_the_cap_it_sums_up_with_the_same_tools(bench):
    done = await bench.run([call("look", what="a"), call("look", what="b"), "So far: a, b."], max_steps=2)
    assert (done["outcome"], done["answer"]) == ("capped", "So far: a, b.")
    assert bench.model.requests[-1].tools == bench.model.requests[0].tools


async def test_repeating_is_pointed_out_and_then_stopped(bench):
    done = await bench.run(lambda request: call("look", what="a"))
    assert (done["outcome"], len(bench.ran), len(bench.model.requests)) == ("stuck", 4, 5)
    assert "exactly this before" in bench.seen(2)[-1]
    assert "look gave a" in done["answer"]


async def test_a_refusal_is_an_outcome(bench):
    done = await bench.run([Reply(message=AIMessage(""), finish="refusal", tokens=Tokens())])
    assert done["outcome"] == "refused"


async def test_a_full_window_starts_afresh_from_the_prompt_and_a_summary(bench):
    steps = iter([*(call("look", what=f"big {n}") for n in range(12)), "Done."])
    await bench.run(lambda r: "The notes." if r.role == "summarizer" else next(steps), window=4096)
    requests = bench.model.requests
    assert max(sum(len(m.text) for m in request.messages) for request in requests) < 3072 * 3
    after = [n + 1 for n, request in enumerate(requests) if request.role == "summarizer"]
    assert len(after) > 1
    system, prompt = bench.seen(after[-1])
    assert system == "Be useful."
    assert prompt.startswith("The task.")
    assert prompt.count("The notes.") == 1


async def test_an_overflow_that_was_not_foreseen_does_the_same(bench):
    script = [call("look", what="a"), ProviderError("shrink", "too long"), "Done."]
    done = await bench.run({"assistant": script, "summarizer": ["It saw a."]})
    assert done["answer"] == "Done."
    assert "It saw a." in bench.seen()[1]


async def test_a_prompt_that_can_never_fit_fails(bench):
    async with bench.client(ScriptedModel([ProviderError("shrink", "too long")])) as client:
        run = await begin(client)
    assert run.status == "failed"
    assert "does not fit" in run.reason


async def test_a_model_without_tools_calls_them_through_structured_output(bench):
    look = {"call": {"tool": "look", "arguments": {"what": "a"}}}
    answer = {"tool": "final_answer", "arguments": {"answer": "It is a."}}
    done = await bench.run([look, '{"call": {"tool": ', answer], tools=False)
    assert (bench.ran, done["answer"]) == (["look a"], "It is a.")
    first = bench.model.requests[0]
    assert not first.tools
    assert '"refund"' in json.dumps(first.schema)
    assert "look(what: string): The look tool." in bench.seen(0)[0]
    assert "look gave a" in bench.seen(1)[-1]


async def test_a_tool_that_is_being_repeated_leaves_the_schema_for_a_step(bench):
    look = {"tool": "look", "arguments": {"what": "a"}}
    await bench.run([look, look, "It is a."], tools=False)
    assert ['"look"' in json.dumps(request.schema) for request in bench.model.requests] == [True, True, False]


async def test_approval_uses_the_edit_and_repeats_no_sibling(bench):
    calls = [
        call("look", what="a"),
        call("refund", what="100"),
        call("refund", what="7"),
        call("look", what="b"),
    ]
    bench.model = ScriptedModel([calls, "Done."])
    async with bench.client(bench.model) as client:
        run = await begin(client, yes=True)
        assert (run.status, run.approvals[0].value, bench.ran) == ("waiting", {"what": "100"}, ["look a"])
        await client.answer(run.id, run.approvals[0].id, approve=True, value={"what": "10"})
        run = await client.work(run.id)
        await client.answer(run.id, run.approvals[0].id, approve=False, note="Once is enough.")
        run = await client.work(run.id)
    assert (run.status, bench.ran) == ("succeeded", ["look a", "refund 10", "look b"])
    assert 'changed the arguments to {"what": "10"}' in bench.seen()[-3]
    assert "Once is enough." in bench.seen()[-2]


async def test_nobody_is_asked_to_approve_a_call_that_lacks_an_argument(bench):
    await bench.run([call("refund"), "Sorry."])
    assert "`what` is missing" in bench.seen()[-1]


async def test_a_run_can_resume_with_a_model_that_has_no_tools(bench):
    async with bench.client(ScriptedModel([call("refund", what="5")])) as client:
        run = await begin(client)
        await client.answer(run.id, run.approvals[0].id, approve=True)
    bench.model = ScriptedModel({"summarizer": ["Refunded 5."], "assistant": ["Done."]}, tools=False)
    async with bench.client(bench.model) as client:
        run = await client.work(run.id)
    assert (run.output["done"]["answer"], bench.ran) == ("Done.", ["refund 5"])
    assert [message.type for message in bench.model.requests[-1].messages] == ["system", "human"]


async def test_a_hint_joins_the_conversation_after_the_results_of_a_whole_reply():
    model = ScriptedModel(
        [[call("look", what="a"), call("refund", what="b")], call("look", what="c"), "Done."]
    )
    async with doggedly.Client(model=model, agents=[Bench().agent]) as client:
        run = await begin(client, input={"heard": 0})
        await client.reply(run.id, "Look at c too.")
        await client.answer(run.id, run.approvals[0].id, approve=True)
        assert (await client.work(run.id)).output["done"]["heard"] == 1
    messages = model.requests[-1].messages
    assert [message.type for message in messages[2:]] == ["ai", "tool", "tool", "human", "ai", "tool"]
    assert "Look at c too." in messages[5].text
