"""The graphs of langgraph.json, driven as its server drives them."""

import json
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from doggedly.runtime.registry import BUILT_IN, load

ROOT = Path(__file__).parents[2]
GRAPHS = json.loads((ROOT / "langgraph.json").read_text())["graphs"]


def test_every_agent_loads_and_shows_its_own_nodes():
    assert list(GRAPHS) == list(BUILT_IN)
    for reference in GRAPHS.values():
        graph = load(reference, ROOT)
        assert graph.checkpointer is None
        assert [name for name, _ in graph.get_subgraphs()] == ["work"]
        assert graph.get_input_jsonschema()["properties"]


async def test_a_budget_and_an_approval_are_interrupts(tmp_path, monkeypatch):
    refund = {"name": "issue_refund", "args": {"order_id": 1001, "amount": 5}}
    calls = [{"role": "assistant", "tool_calls": [refund]}, {"role": "assistant", "text": "Done."}]
    (tmp_path / "replies.json").write_text(json.dumps({"calls": calls}))
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))
    graph = load(GRAPHS["ask"], ROOT).copy({"checkpointer": InMemorySaver()})

    async def send(entry, **choices):
        context = {"model": f"replay:{tmp_path / 'replies.json'}", **choices}
        return await graph.ainvoke(entry, {"configurable": {"thread_id": "1"}}, context=context, version="v2")

    kit = {"tools": ["examples.shop.shop:issue_refund"], "approve": ["issue_refund"]}
    (spent,) = (await send({"question": "Refund me.", **kit}, max_calls=0)).interrupts
    assert "budget of 0 calls" in str(spent.value)
    for entry in (None, Command(resume="no")):
        (asked,) = (await send(entry, max_calls=5)).interrupts
        assert (asked.value["value"], (tmp_path / "shop.db").exists()) == (refund["args"], False)
    done = await send(Command(resume=True), max_calls=5)
    assert (done.value["status"], done.value["output"]["answer"]) == ("succeeded", "Done.")
    assert (tmp_path / "shop.db").exists()
