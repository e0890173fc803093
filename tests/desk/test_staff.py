"""Handing over, rerouting, the queue, and what a reply may say."""

import asyncio
import json
import shutil

import pytest
from click.testing import CliRunner

import doggedly
from doggedly.cli.main import cli
from doggedly.testing import ScriptedModel
from tests.support.graphs import begin
from tests.support.servers import ModelServer

call = ScriptedModel.call
REFUND = call("issue_refund", order_id=1001, amount=249)
MADE_UP = "I've found your order. I will issue a full refund."


def command(*words, exit_code=0):
    result = CliRunner().invoke(cli, list(map(str, words)))
    assert result.exit_code == exit_code, result.output
    return result.stdout


async def beside(*words, **expected):
    """A command that drives no run, from a test that has an event loop of its own."""
    return await asyncio.to_thread(command, *words, **expected)


async def follow_up(client, run, text, **options):
    return await client.work((await client.reply(run.id, text, **options)).id)


async def test_handed_over_tickets_queue_by_priority_until_staff_answer_or_close_them(shop):
    summaries = ["Wants a job.", {"summary": "Is angry.", "priority": "high"}, "Has a lawyer."]
    script = {
        "router": ["person", "person", "legal", "refund"],
        "summarizer": summaries,
        "assistant": [REFUND],
    }
    async with doggedly.Client(model=ScriptedModel(script)) as client:
        for name in ("job", "angry", "lawyer", "refund"):
            await begin(client, "triage", {"ticket": name, "desk": shop}, id=name)
        queue = await client.runs(needs_person=True)
        assert [run.id for run in queue] == ["lawyer", "angry", "job", "refund"]
        assert [run.id for run in await client.runs(needs_person=True, before="angry", limit=1)] == ["job"]
        (first,) = queue[0].handed_over
        assert (queue[0].status, first.priority, first.reason) == ("succeeded", "urgent", "Has a lawyer.")

        answered = await follow_up(client, queue[0], "We will call you.", staff=True)
        assert (answered.output["reply"], answered.output["answered_by"]) == ("We will call you.", "staff")
    await beside("close", "job", "--note", "Spam.")
    await beside("close", "job", exit_code=2)
    listed = (await beside("runs", "--needs-person")).splitlines()[1:]
    assert [line.split()[:2] for line in listed] == [["angry", "high"], ["refund", "normal"]]
    assert "Is angry." in listed[0]


def test_staffs_answer_is_not_taken_for_the_customers_and_a_replay_keeps_it(shop, tmp_path):
    with ModelServer([{"route": "person"}, "Wants 249 back.", {"route": "refund"}, "Five days."]) as server:
        model = ["--model=ollama:any", f"--base-url={server.url}"]
        command("triage", "Pay me back.", "--desk", shop, "--id=t", *model)
        run = json.loads(command("reply", "t", "I have refunded you by hand.", "--staff", "--json"))
        assert (run["status"], run["usage"]["calls"], run["handed_over"]) == ("succeeded", 2, [])
        command("reply", "t", "When will I have it?")
    command("export", "t", "--out", tmp_path / "t.json")
    assert "Staff: I have refunded you by hand." in (tmp_path / "t.json").read_text()
    again = json.loads(command("replay", tmp_path / "t.json", "--trust", "--json"))
    assert (again["output"]["reply"], again["handed_over"]) == ("Five days.", [])


async def test_a_route_passes_a_conversation_on_with_its_past(shop, refunds):
    work = ["Within 30 days.", call("reroute", route="refund"), REFUND, "I have refunded it."]
    model = ScriptedModel({"router": ["policy"], "assistant": work})
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", {"ticket": "Can 1001 go back?", "desk": shop})
        run = await follow_up(client, run, "Just refund it, or let me talk to a human")
        await client.answer(run.id, run.approvals[0].id, approve=True)
        run = await client.work(run.id)
    assert (run.output["route"], run.output["routed_by"], run.handed_over) == ("refund", "assistant", [])
    assert (refunds(), model.unused) == ([(1001, 249)], [])
    taken_over = model.requests[-1].messages[1].text
    assert all(words in taken_over for words in ("Can 1001 go back?", "Within 30 days.", "Just refund it"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "reason", "priority"),
    [
        ([call("hand_over", reason="Wants a human.", priority="high")], "Wants a human.", "high"),
        (["I cannot."], "asks for a person", "normal"),
        ([call("reroute", route="legal")], "A summary.", "urgent"),
        (
            [call("reroute", route="refund"), call("reroute", route="policy")],
            "policy → refund → policy",
            "normal",
        ),
    ],
)
async def test_a_route_hands_over_in_the_middle_of_a_conversation(shop, work, reason, priority):
    script = {"router": ["policy"], "assistant": ["Within 30 days.", *work], "summarizer": ["A summary."]}
    async with doggedly.Client(model=ScriptedModel(script)) as client:
        run = await begin(client, "triage", {"ticket": "Can it go back?", "desk": shop})
        run = await follow_up(client, run, "Just refund it, or let me talk to a human")
    (handover,) = run.handed_over
    assert (reason in handover.reason, handover.priority) == (True, priority)
    assert run.output["reply"].startswith("Thank you. A person")


@pytest.mark.parametrize("tools", [True, False])
async def test_a_reply_that_claims_what_no_tool_did_is_handed_over(shop, tools):
    model = ScriptedModel({"router": ["refund"], "assistant": [MADE_UP] * 2}, tools=tools)
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", {"ticket": "1001 is broken.", "desk": shop})
    assert (run.output["route"], "refund" in run.output["reply"]) == ("person", False)
    assert "I will issue a full refund." in run.handed_over[0].reason


async def test_such_a_reply_is_first_redone_and_the_second_try_survives_a_wait(shop, refunds):
    model = ScriptedModel({"router": ["refund"], "assistant": [MADE_UP, REFUND, "I have refunded it."]})
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", {"ticket": "1001 is broken.", "desk": shop})
        await client.answer(run.id, run.approvals[0].id, approve=True)
        run = await client.work(run.id)
    assert (run.output["reply"], refunds(), run.usage.calls) == ("I have refunded it.", [(1001, 249)], 4)


async def test_a_refused_call_backs_no_claim(shop):
    work = [REFUND, "Your refund has been issued.", "I cannot refund it."]
    async with doggedly.Client(model=ScriptedModel({"router": ["refund"], "assistant": work})) as client:
        run = await begin(client, "triage", {"ticket": "1001 is broken.", "desk": shop})
        await client.answer(run.id, run.approvals[0].id, approve=False)
        assert (await client.work(run.id)).output["reply"] == "I cannot refund it."


async def test_a_model_can_check_replies_in_any_language(tmp_path):
    (tmp_path / "desk.toml").write_text('check_replies = "model"\n[routes.refund]\ndescription = "Geld"')
    findings = [{"unsupported": ["Erstattet."]}, {"unsupported": []}]
    model = ScriptedModel(
        {"router": ["refund"], "assistant": ["Erstattet.", "Welche Nummer?"], "critic": findings}
    )
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", {"ticket": "Geld zurück!", "desk": tmp_path / "desk.toml"})
    assert run.output["reply"] == "Welche Nummer?"


async def test_the_model_sees_the_subject_and_sender_but_cannot_choose_whose_order_it_sees(shop):
    looks = [call("find_order", order_id=1001, sender="bo@example.com"), call("find_order", order_id=1002)]
    model = ScriptedModel({"router": ["delivery"], "assistant": [looks, "Friday."]})
    given = {"subject": "Orders 1001 and 1002", "fields": {"Sender": "ana@example.com"}, "desk": shop}
    async with doggedly.Client(model=model) as client:
        await begin(client, "triage", given)
    routing, _, last = model.requests
    assert "Subject: Orders 1001 and 1002\nSender: ana@example.com" in routing.messages[-1].text
    assert list(last.tools[0]["function"]["parameters"]["properties"]) == ["order_id"]
    theirs, own = (message.text for message in last.messages[-2:])
    assert ("no order 1001" in theirs, "cast-iron pan" in own) == (True, True)


async def test_a_tool_that_needs_a_field_is_not_run_without_it(tmp_path):
    desk = 'trusted = { s = "sender" }\n[routes.a]\ndescription = "A"\ntools = ["shlex:quote"]'
    (tmp_path / "desk.toml").write_text(desk)
    model = ScriptedModel({"router": ["a"], "assistant": [call("quote", s="me"), "Sorry."]})
    async with doggedly.Client(model=model) as client:
        await begin(client, "triage", {"ticket": "Hello", "desk": tmp_path / "desk.toml"})
    assert "lacks the field" in model.requests[-1].messages[-1].text


async def test_help_articles_are_searched_and_their_quotes_checked(shop):
    search = call("search_docs", query="send back")
    wrong, right = (f'You have "within {days} days of delivery".' for days in (90, 30))
    model = ScriptedModel({"router": ["policy"] * 2, "assistant": [search, wrong, right, wrong, wrong]})
    async with doggedly.Client(model=model) as client:
        mended, held = [await begin(client, "triage", {"ticket": "How long?", "desk": shop}) for _ in "ab"]
    assert "anything unused within 30 days" in model.requests[2].messages[-1].text
    assert (mended.output["reply"], mended.output["quotes"][0]["source"]) == (right, "returns.md")
    assert "within 90 days" in held.handed_over[0].reason


async def test_a_draft_runs_no_effect_and_troubles_no_staff(shop, refunds):
    work = [call("find_order", order_id=1001), REFUND, "I have refunded it.", call("hand_over", reason="?")]
    async with doggedly.Client(model=ScriptedModel({"router": ["refund"], "assistant": work})) as client:
        run = await begin(client, "triage", {"ticket": "1001 is broken.", "desk": shop, "draft": True})
        assert (run.output["would_run"], refunds()) == (["issue_refund(order_id=1001, amount=249)"], [])
        assert "It would have run issue_refund" in await beside("show", run.id)
        assert (await follow_up(client, run, "More!")).handed_over == []


async def test_a_corrected_route_becomes_an_example(shop, tmp_path):
    desk = shutil.copytree(shop.parent, tmp_path / "copy") / "desk.toml"
    given = {"ticket": "Zorblax the whisk", "desk": desk, "route_only": True}
    async with doggedly.Client() as client:
        before = await begin(client, "triage", given)
        for route, exit_code in (("refnud", 2), ("policy", 0), ("Delivery", 0)):
            await beside("correct", before.id, route, exit_code=exit_code)
        after = await begin(client, "triage", given)
    assert (before.output["route"], after.output["route"]) == ("person", "delivery")
    assert "the ranking alone" in after.output["notes"][0]


async def test_routes_are_ranked_by_meaning(shop, embeddings):
    async with doggedly.Client() as client:
        for ticket, route in [
            ("I shall sue; expect an attorney", "legal"),
            ("Who won the tennis?", "person"),
        ]:
            run = await begin(client, "triage", {"ticket": ticket, "desk": shop, "route_only": True})
            assert (run.output["route"], run.usage.calls) == (route, 0)
