"""Users' graphs that a release left waiting at a question. If this fails, do not remake the file."""

import sys

import pytest

from doggedly import Client
from tests.runtime.native.graphs import payments
from tests.runtime.native.graphs.payments import PAYEES
from tests.stored import archive
from tests.stored.own_graphs.make import FILE, SHAPES


@pytest.mark.parametrize("stage", ["first", "later"])
@pytest.mark.parametrize("shape", SHAPES)
async def test_each_payee_is_asked_about_and_paid_once(shape, stage, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    archive.unpack(FILE, tmp_path)
    (effects := tmp_path / "effects").write_text("ann: yes\n" if stage == "later" else "")
    monkeypatch.setitem(sys.modules, "tests.engine.native.graphs.payments", payments)  # its name at the time
    monkeypatch.setenv("EFFECTS", str(effects))
    monkeypatch.setattr("tests.runtime.native.graphs.payments.delay", lambda name: PAYEES.index(name) / 20)
    async with Client(home=tmp_path / "home") as client:
        run, asked = await client.get(f"{shape}-{stage}"), []
        if stage == "first":
            before, run = ids(run), await client.work(run.id)
            assert before <= ids(run)
        while run.approvals:
            asked.append((approval := run.approvals[0]).kind)
            yes = approval.kind == "interrupt" or "ann" in approval.question
            await client.answer(run.id, approval.id, approve=yes, note="yes")
            run = await client.work(run.id)
    assert (run.status, asked.count("interrupt")) == ("succeeded", 2 if stage == "later" else 3), run.reason
    # Nothing says which of three calls with the same words had the first approval, so none runs on it.
    paid = ["ann"] if (shape, stage) == ("same_words", "later") else PAYEES
    assert sorted(effects.read_text().splitlines()) == [f"{name}: yes" for name in paid]


def ids(run):
    return {approval.id for approval in run.approvals}
