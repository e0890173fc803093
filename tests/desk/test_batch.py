import asyncio
import csv
import json
import shutil
from collections import Counter

import pytest
from click.testing import CliRunner

import doggedly
from doggedly.base.errors import ProviderError
from doggedly.cli.main import cli
from doggedly.cli.triage import triage
from doggedly.desk import batch
from doggedly.desk.desk import read_desk
from doggedly.testing import ScriptedModel
from tests.support.graphs import begin
from tests.support.servers import ModelServer


@pytest.fixture
def given(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "_CHUNK", 3)

    def make(*tickets, **more):
        (tmp_path / "in.csv").write_text(
            "id,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(tickets))
        )
        return {"desk": shop, "batch": tmp_path / "in.csv", "out": tmp_path / "out.csv", **more}

    return make


def written(request):
    with request["out"].open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


async def test_rows_run_side_by_side_and_bad_ones_spoil_nothing(given):
    meeting = asyncio.Barrier(2)

    async def script(request):
        text = request.messages[-1].text
        if "huge" in text:
            return ProviderError("shrink", "too long")
        if request.role == "router":
            return "delivery"
        await asyncio.wait_for(meeting.wait(), 20)
        return f"=SUM({text})"

    request = given("a", "", '"never closed', "huge", "b")
    async with doggedly.Client(model=ScriptedModel(script)) as client:
        run = await begin(client, "triage", request)
    assert (run.status, run.output["errors"], run.output["routes"]) == (
        "succeeded",
        3,
        {"person": 3, "delivery": 2},
    )
    rows = written(request)
    assert [(row["id"], row["reply"]) for row in rows if not row["error"]] == [
        ("0", "'=SUM(a)"),
        ("4", "'=SUM(b)"),
    ]


@pytest.mark.slow
async def test_a_row_that_waits_for_a_person_holds_up_no_other(given, refunds):
    def script(request):
        if request.role == "router":
            return "refund"
        wants = request.messages[-1].text == "pay me"
        return ScriptedModel.call("issue_refund", order_id=1001, amount=5) if wants else "Done."

    request = given("pay me", *"abcdefgh", "pay me")
    async with doggedly.Client(model=ScriptedModel(script)) as client:
        run = await begin(client, "triage", request)
        assert [row["reply"] for row in written(request)] == ["", *["Done."] * 8, ""]
        assert sorted(approval.question[:7] for approval in run.approvals) == ["Row 10:", "Row 1: "]
        for approve in (True, False):
            await client.answer(run.id, run.approvals[0].id, approve=approve)
            run = await client.work(run.id)
    assert (run.status, run.usage.calls, refunds()) == ("succeeded", 22, [(1001, 5)])


async def test_one_budget_holds_for_the_whole_batch_and_no_row_is_redone(given, monkeypatch):
    monkeypatch.setattr(batch, "_MAX_WAITING", 2)
    model = ScriptedModel(lambda request: "delivery")
    request = given(*(f"ticket {n}" for n in range(20)), route_only=True)
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", request, max_calls=5)
        assert (run.status, [approval.kind for approval in run.approvals]) == ("waiting", ["budget"])
        assert Counter(row["route"] for row in written(request)) == {"delivery": 5, "": 15}
        run = await client.work(run.id, max_calls=20)
    assert (run.status, run.output["routes"], len(model.requests)) == ("succeeded", {"delivery": 20}, 20)


async def test_a_fork_leaves_the_original_results_alone(given, tmp_path):
    request = given("a", "b", route_only=True)
    async with doggedly.Client(model=ScriptedModel(["refund"] * 2 + ["delivery"] * 2)) as client:
        run = await begin(client, "triage", request)
        await client.work((await client.fork(run.id, at=1, id="other")).id)
    assert [row["route"] for row in written(request)] == ["refund"] * 2
    assert [row["route"] for row in written({"out": tmp_path / "out-other.csv"})] == ["delivery"] * 2


async def test_handed_over_rows_queue_and_staffs_answer_reaches_the_file(given):
    script = {"router": ["person", "legal"], "summarizer": ["Odd.", "Sues."]}
    request = given("odd", "lawyer", "", jobs=1)
    async with doggedly.Client(model=ScriptedModel(script)) as client:
        run = await begin(client, "triage", request)
        assert [(each.row, each.priority) for each in run.handed_over] == [
            (2, "urgent"),
            (1, "normal"),
            (3, "normal"),
        ]
        with pytest.raises(doggedly.DoggedlyError, match=r"--row .* 2, 1, 3"):
            await client.reply(run.id, "Which?", staff=True)
        await client.work((await client.reply(run.id, "We will call.", staff=True, row=2)).id)
        run = await client.close_ticket(run.id, row=3)
    assert ([each.row for each in run.handed_over], written(request)[1]["reply"]) == ([1], "We will call.")


async def test_a_score_hides_its_column_runs_no_tool_and_can_teach(shop, tmp_path):
    desk = shutil.copytree(shop.parent, tmp_path / "copy") / "desk.toml"
    rows = "a,Refund\nb,refund\nc,refund\nd,other\ne,\n"
    (tmp_path / "in.csv").write_text(f"text,summary\n{rows}")
    model = ScriptedModel(["refund", "delivery", "delivery", "person", "refund"])
    request = {"desk": desk, "batch": tmp_path / "in.csv", "score": "summary", "learn": True, "jobs": 1}
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", request)
    score = run.output["score"]
    assert (score["accuracy"], score["unlabelled"], score["unknown_labels"]) == (0.5, 1, {"other": 1})
    assert score["confusions"] == [{"expected": "refund", "got": "delivery", "count": 2}]
    assert [each.messages[-1].text.rpartition("Ticket: ")[2] for each in model.requests] == [*"abcde"]
    assert (read_desk(desk).routes["refund"].examples[:2], run.handed_over) == (["c", "b"], [])


async def test_the_input_is_never_overwritten(given):
    request = given("a")
    async with doggedly.Client(model=ScriptedModel([])) as client:
        with pytest.raises(doggedly.DoggedlyError, match="would overwrite"):
            await client.submit("triage", request | {"out": request["batch"]})


def test_another_model_does_not_repeat_a_batchs_refunds(given):
    request = given("pay me")
    model = ScriptedModel(
        {
            "router": ["refund"],
            "assistant": [ScriptedModel.call("issue_refund", order_id=1001, amount=5), "Done."],
        }
    )

    async def work():
        async with doggedly.Client(model=model) as client:
            run = await begin(client, "triage", request)
            await client.answer(run.id, run.approvals[0].id, approve=True)
            await client.work(run.id)

    asyncio.run(work())
    again = CliRunner().invoke(
        cli, ["triage", *(f"--{key}={value}" for key, value in request.items()), "--model=ollama:other"]
    )
    assert again.exit_code == 2 and "has already run tools" in again.stderr


def test_the_same_command_carries_on(given):
    request = given("a", "b", "c", "d")
    with ModelServer([{"route": "refund"}] * 4) as server:
        words = [f"--{key}={value}" for key, value in request.items()]
        words += ["--route-only", "--json", "--model=ollama:any", f"--base-url={server.url}"]
        assert CliRunner().invoke(triage, [*words, "--max-calls=2"]).exit_code == 3
        assert CliRunner().invoke(triage, [*words, "--max-calls=9"]).exit_code == 0
        request["out"].unlink()
        again = CliRunner().invoke(triage, words)
    assert json.loads(again.stdout)["usage"]["calls"] == 4
    assert [row["route"] for row in written(request)] == ["refund"] * 4


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
async def test_no_file_keeps_terminal_escapes(shop, tmp_path, suffix):
    title, link = "\x1b]0;owned\x07", "\x1b]8;;http://a.test\x1b\\here\x1b]8;;\x1b\\"
    noisy = f"\x1b[31m=red\x1b[0m{title} {link}\x1bc\x9b2J\x08\x7f\u202e\rnext\tcafé\r\nend"
    clean = "=red here\nnext\tcafé\r\nend"
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": noisy, f"note{title}": [noisy]}))
    out, reply = tmp_path / f"out{suffix}", tmp_path / "reply.txt"
    model = ScriptedModel(lambda request: "delivery" if request.role == "router" else noisy)
    async with doggedly.Client(model=model) as client:
        await begin(client, "triage", {"desk": shop, "batch": tmp_path / "in.jsonl", "out": out})
        await begin(client, "triage", {"desk": shop, "ticket": noisy, "out": reply})
    if suffix == ".csv":
        (row,) = written({"out": out})
        assert (row["text"], row["reply"], json.loads(row["note"])) == (f"'{clean}", f"'{clean}", [clean])
    else:
        row = json.loads(out.read_text())
        assert (row["text"], row["reply"], row["note"]) == (clean, clean, [clean])
    assert reply.read_bytes().decode() == f"{clean}\n"


async def test_a_ticket_that_is_cut_to_fit_is_named_in_the_log(given):
    model = ScriptedModel(lambda request: "delivery" if request.role == "router" else "Soon.")
    async with doggedly.Client(model=model) as client:
        run = await begin(client, "triage", given("Where is it?", "Where is it? " * 16_000))
        log = [event.message async for event in client.events(run.id)]
    assert [line[:6] for line in log if "middle was left out" in line] == ["Row 2:"]
