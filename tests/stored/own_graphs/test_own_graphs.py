"""Users' graphs that a release left waiting at a question. If this fails, do not remake the file."""

import sys

import pytest

from doggedly import Client
from tests.runtime.native.graphs import payments
from tests.runtime.native.graphs.payments import PAYEES
from tests.stored import archive
from tests.stored.own_graphs.make import FILE, SHAPES


def unpacked(tmp_path, monkeypatch, paid):
    (tmp_path / "home").mkdir()
    archive.unpack(FILE, tmp_path)
    (effects := tmp_path / "effects").write_text(paid)
    monkeypatch.setitem(sys.modules, "tests.engine.native.graphs.payments", payments)  # its name at the time
    monkeypatch.setenv("EFFECTS", str(effects))
    monkeypatch.setattr(payments, "delay", lambda name: PAYEES.index(name) / 20)
    return effects


@pytest.mark.slow_cases
@pytest.mark.parametrize("stage", ["first", "later"])
@pytest.mark.parametrize("shape", SHAPES)
async def test_each_payee_is_asked_about_and_paid_once(shape, stage, tmp_path, monkeypatch):
    effects = unpacked(tmp_path, monkeypatch, "ann: yes\n" if stage == "later" else "")
    async with Client(home=tmp_path / "home") as client:
        run, asked = await client.get(f"{shape}-{stage}"), []
        if stage == "first":
            before, run = questions(run), await client.work(run.id)
            assert before <= questions(run)
        while run.approvals:
            asked.append((approval := run.approvals[0]).kind)
            yes = approval.kind == "interrupt" or any(word in approval.question for word in ("ann", "order"))
            await client.answer(run.id, approval.id, approve=yes, note="yes")
            run = await client.work(run.id)
    # Nothing says which of three calls with the same words had the first approval, so none of them runs.
    unknown = (shape, stage) == ("same_words", "later")
    paid, left = (["ann"], 1) if unknown else (PAYEES, 2 if stage == "later" else 3)
    assert (run.status, asked.count("interrupt")) == ("succeeded", left), run.reason
    assert sorted(effects.read_text().splitlines()) == [f"{name}: yes" for name in paid]


@pytest.mark.parametrize("shape", ["tool_node", "agent", "subgraphs", "tasks"])
async def test_an_answer_that_is_given_before_the_conversion_is_used(shape, tmp_path, monkeypatch):
    effects = unpacked(tmp_path, monkeypatch, "")
    async with Client(home=tmp_path / "home") as client:
        first = min((await client.get(f"{shape}-first")).approvals, key=lambda each: each.question)
        await client.answer(f"{shape}-first", first.id, approve=True, note="yes")
        run = await client.work(f"{shape}-first")
    assert (effects.read_text(), questions(run)) == ("ann: yes\n", {"Pay bob?", "Pay cat?"})


def questions(run):
    return {approval.question for approval in run.approvals}


async def test_a_subgraph_gets_its_own_past_in_any_order(tmp_path, monkeypatch):
    effects = unpacked(tmp_path, monkeypatch, "ann: yes\n")
    monkeypatch.setattr(payments, "delay", lambda name: PAYEES[::-1].index(name) / 10)
    async with Client(home=tmp_path / "home") as client:
        run = await client.get("subgraphs-later")
        while run.approvals:
            approval = run.approvals[0]
            assert "ann" not in approval.question
            await client.answer(run.id, approval.id, approve=True, note=approval.question)
            run = await client.work(run.id)
    assert sorted(effects.read_text().splitlines()) == ["ann: yes", "bob: Pay bob?", "cat: Pay cat?"]


async def test_a_task_does_not_take_a_result_by_order_unasked(tmp_path, monkeypatch):
    effects = unpacked(tmp_path, monkeypatch, "ann: yes\n")
    async with Client(home=tmp_path / "home") as client:
        [question] = questions(await client.work("tasks-later"))
    assert ("same order" in question, effects.read_text()) == (True, "ann: yes\n")
