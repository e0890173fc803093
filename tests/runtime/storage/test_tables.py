"""The same behaviour on SQLite and on Postgres."""

import asyncio
from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from doggedly.base.errors import DoggedlyError, UnknownRun
from doggedly.runtime.migrations import schema
from doggedly.runtime.run import Answer, Approval, Handover, Usage
from doggedly.runtime.storage import approvals, effects, events, handovers, ledger, runs, turns
from doggedly.runtime.storage.approvals import Question
from doggedly.runtime.storage.records import Records

AWKWARD = "nul \0 half \ud83d 100% ? '; DROP TABLE runs; -- \\u0000 é 🐕"
CLEANED = AWKWARD.replace("\0", "\ufffd").replace("\ud83d", "\ufffd")
COLUMNS = {"agent": "x", "version": 1, "request": "", "origin": {}, "settings": {}, "turn_input": {}}
ENTRY = ledger.Entry(
    key="k",
    checkpoint="first",
    role="coder",
    task=None,
    model="m",
    prompt="p",
    shape="s",
    reply={"text": AWKWARD},
    finish="stop",
    input_tokens=3_000_000_000,
    output_tokens=2,
    cached_tokens=1,
    cost=0.25,
)


async def test_a_run_keeps_any_text_and_its_id_is_taken_once(backend):
    def work(sql):
        assert runs.create(sql, id="c", input={"text": AWKWARD}, **COLUMNS)
        assert not runs.create(sql, id="c", input={}, **COLUMNS)
        runs.set_status(sql, "c", "failed", AWKWARD, output={AWKWARD: 1})

    await backend.database.write(work)
    run = (await backend.database.read(lambda sql: runs.get(sql, "c"))).run
    assert (run.input, run.output, run.reason) == ({"text": AWKWARD}, {AWKWARD: 1}, CLEANED)
    assert await backend.database.read(runs.counts) == {"queued": 2, "failed": 1}
    with pytest.raises(UnknownRun):
        await backend.database.read(lambda sql: runs.get(sql, AWKWARD))


async def test_a_transaction_that_raises_changes_nothing(backend):
    def work(sql):
        runs.set_status(sql, "a", "failed")
        raise KeyError

    with pytest.raises(KeyError):
        await backend.database.write(work)
    assert await backend.database.read(runs.counts) == {"queued": 2}


async def test_pages_miss_no_run_that_shares_its_time_with_another(backend):
    def work(sql):
        for number in range(7):
            runs.create(sql, id=f"r{number}", input={}, **COLUMNS)
            runs.update(sql, f"r{number}", status="failed", created=1_700_000_000.123456 + number // 4)
        pages = [runs.page(sql, statuses=["failed"], before=None, limit=3)]
        while pages[-1]:
            pages.append(runs.page(sql, statuses=["failed"], before=pages[-1][-1].id, limit=3))
        return [[run.id for run in page] for page in pages]

    assert await backend.database.write(work) == [["r6", "r5", "r4"], ["r3", "r2", "r1"], ["r0"], []]


async def test_events_from_several_writers_count_up_without_gaps(backend, connect):
    writers = [backend, await connect()] * 15
    await asyncio.gather(
        *(each.database.write(lambda sql: events.add(sql, "a", "x", "")) for each in writers)
    )
    found = await backend.database.read(lambda sql: events.after(sql, "a", 5, 100))
    assert [event.id for event in found] == list(range(6, 31))


async def test_a_keyed_event_is_added_once_with_any_text(backend):
    def add(sql):
        events.add(sql, "a", AWKWARD, AWKWARD, data={"text": AWKWARD}, key="k")

    await backend.database.write(add)
    await backend.database.write(add)
    (event,) = await backend.database.read(lambda sql: events.after(sql, "a", 0, 10))
    assert (event.kind, event.message) == (CLEANED, CLEANED)
    assert event.data == {"text": AWKWARD}


async def test_the_first_answer_stands(backend):
    first, second = (Question(approval=Approval(id=name, question=AWKWARD)) for name in "12")

    def work(sql):
        assert [approvals.add(sql, "a", each) for each in (first, second, first)] == [True, True, False]
        approvals.set_answer(sql, "a", "1", Answer(approved=False, note=AWKWARD))
        approvals.set_answer(sql, "a", "1", Answer(approved=True))
        assert runs.get(sql, "a").run.approvals == [second.approval]
        approvals.withdraw_all_but(sql, "a", [])
        return approvals.answered(sql, "a"), approvals.open_ones(sql, "a")

    answered = replace(first, answer=Answer(approved=False, note=AWKWARD))
    assert await backend.database.write(work) == ([answered], [])


async def test_the_ledger_counts_a_call_once_and_a_fork_pays_nothing(backend):
    unpriced = replace(ENTRY, key="k2", checkpoint="second", role="tester", cost=None)
    paid = Usage(calls=1, input_tokens=3_000_000_000, output_tokens=2, cached_tokens=1, cost_usd=0.25)

    def work(sql):
        ledger.add(sql, "a", ENTRY)
        ledger.add(sql, "a", ENTRY)
        assert runs.get(sql, "a").run.usage == paid
        ledger.add(sql, "a", unpriced)
        assert [part.usage for part in ledger.spend(sql, "a")] == [paid, replace(paid, cost_usd=None)]
        assert ledger.tally(sql, "a", "role", "task") == {("coder", None): 1, ("tester", None): 1}
        ledger.inherit(sql, "a", "b", {"first"})
        return ledger.entries(sql, "b"), ledger.spend(sql, "b"), ledger.find(sql, "b", "k2")

    assert await backend.database.write(work) == ([ENTRY], [], None)


async def test_one_of_several_writers_begins_an_effect(backend, connect):
    writers = [backend, await connect()] * 3
    begun = await asyncio.gather(
        *(each.database.write(lambda sql: effects.begin(sql, "a", "k", "pay", None)) for each in writers)
    )
    assert sum(begun) == 1

    def work(sql):
        assert effects.outcome(sql, "a", "k") is None
        effects.finish(sql, "a", "k", {"result": AWKWARD})
        effects.inherit(sql, "a", "b")
        return effects.outcome(sql, "b", "k")

    assert await backend.database.write(work) == {"result": AWKWARD}


async def test_records_and_conversations_reach_another_process(backend, connect):
    mine, theirs = Records(backend.database), Records((await connect()).database)
    key = await mine.put({"log": AWKWARD})
    assert await theirs.put({"log": AWKWARD}) == key
    assert await theirs.get(key) == {"log": AWKWARD}
    await mine.remember(AWKWARD, 1)
    await mine.remember(AWKWARD, 2)
    assert (await theirs.recall(AWKWARD), await theirs.recall("other")) == (2, None)
    opening = await mine.extend(None, [HumanMessage(AWKWARD)])
    whole = await theirs.conversation((await mine.extend(opening.head, [AIMessage("Yes.")])).head)
    assert [message.content for message in whole.messages] == [CLEANED, "Yes."]


async def test_a_newer_schema_is_refused(backend, connect):
    await backend.database.write(lambda sql: sql.execute("INSERT INTO schema_version VALUES (99)").rowcount)
    with pytest.raises(DoggedlyError, match="Upgrade doggedly"):
        await connect()


async def test_a_migration_runs_once_when_many_start_together(backend, connect, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "ALTER TABLE runs ADD COLUMN later TEXT"])
    newer, *_ = await asyncio.gather(*(connect() for _ in range(4)))
    rows = await newer.database.read(lambda sql: sql.execute("SELECT later FROM runs").fetchall())
    assert [row["later"] for row in rows] == [None, None]


async def test_many_can_be_the_first_to_open_it(connect):
    async def start():
        saver = await (await connect()).saver()
        return await saver.aget_tuple({"configurable": {"thread_id": "a"}})

    assert await asyncio.gather(*(start() for _ in range(6))) == [None] * 6


async def test_the_queue_orders_by_priority_and_a_ticket_keeps_its_place(backend):
    def work(sql):
        handovers.add(sql, "a", Handover(reason="First", priority="high", since=5))
        handovers.add(sql, "a", Handover(reason=AWKWARD, priority="low", since=9))
        runs.set_status(sql, "b", "waiting")
        seen = runs.get(sql, "a").run.handed_over, handovers.queue(sql)
        handovers.remove(sql, "a", None)
        runs.update(sql, "a", turn=1)
        return *seen, handovers.queue(sql), [turn.number for turn in turns.earlier(sql, "a")]

    kept = Handover(reason=AWKWARD, priority="high", since=5)
    assert await backend.database.write(work) == ([kept], ["a", "b"], ["b"], [0])
