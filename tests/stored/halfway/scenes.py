"""Runs that stop halfway, and their exports. `make` runs this file with a release's own code."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

from doggedly import Client
from doggedly.testing import ScriptedModel

call = ScriptedModel.call
VOSS = "Mara Voss was born in Lisbon in 1890."
EXPORTED = ("batch-done", "batch", "refunds", "build-done", "build", "research-done", "ask-done")
FILES = {
    "desk.toml": (
        '[routes.refund]\ndescription = "Money back"\ntools = ["till:refund"]\napprove = ["refund"]\n'
    ),
    "till.py": (
        "from pathlib import Path\n\n\ndef refund(order: int) -> str:\n"
        '    """Refund an order."""\n    with Path(__file__).with_name("refunds.txt").open("a") as file:\n'
        '        print(order, file=file)\n    return "Refunded."\n'
    ),
    "tickets.csv": "text\nRefund order 1\nRefund orders 2 and 3\nRefund order 4\n",
    "docs/voss.md": f"# Mara Voss\n\n{VOSS}\n",
    "repo/calc.py": "def add(a, b):\n    return a + b\n",
    "repo/tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
TEST = "from one import one\n\n\ndef test_one():\n    assert one(7) == 21\n"
FINISH = call("finish", summary="Done.")


def reply(request):
    """Every role but the coder, who writes its file in one reply and finishes in the next."""
    if request.role == "assistant":
        orders = re.findall(r"\d+", request.messages[1].text)
        made = sum(message.type == "tool" for message in request.messages)
        return call("refund", order=int(orders[made])) if orders[made:] else "I have refunded it."
    step = {"id": "a", "description": "Look", "tool": "search_docs", "input": "Mara Voss", "depends_on": []}
    return {
        "router": {"route": "refund"},
        "tester": [call("write_file", path="tests/test_one.py", content=TEST), FINISH],
        "coder": FINISH
        if request.index
        else call("write_file", path="one.py", content="def one(x):\n    return x * 3\n"),
        "reviewer": {"verdict": "approve", "notes": ""},
        "planner": {"steps": [step]},
        "researcher": {"findings": [{"claim": VOSS, "quote": VOSS}]},
    }.get(request.role, "Not JSON.")


async def approve(client, run, orders=r"\d"):
    """Approve the refunds of these orders, and drive the run on, until it asks about no more of them."""
    while asked := [each for each in run.approvals if re.search(f"order={orders}", each.question)]:
        for approval in asked:
            await client.answer(run.id, approval.id, approve=True)
        run = await client.work(run.id)
    return run


async def store(folder):
    desk = {"desk": folder / "desk.toml"}
    batch = desk | {"batch": folder / "tickets.csv"}
    build = {"goal": "Add one(x).", "repo": folder / "repo", "test": "python -m pytest", "plan": False}
    research = {"question": "When was Mara Voss born?", "docs": [folder / "docs"], "rounds": 0}
    ask = {"question": "Refund order 9", "tools": ["till:refund"], "approve": ["refund"], "folder": folder}
    async with Client(model=ScriptedModel(reply), home=folder / "home", sandbox="none") as client:

        async def start(run_id, agent, request, **settings):
            return await client.work((await client.submit(agent, request, id=run_id, **settings)).id)

        ended = [
            await approve(client, await start("batch-done", "triage", batch | {"out": folder / "done.csv"})),
            await approve(client, await start("ask-done", "ask", ask)),
            await start("build-done", "build", build),
            await start("research-done", "research", research),
        ]
        (folder / "refunds.txt").unlink()
        waiting = [
            await approve(
                client, await start("batch", "triage", batch | {"out": folder / "out.csv"}), "[12]"
            ),
            await approve(client, await start("refunds", "triage", desk | {"ticket": "Refund 5 and 6"}), "5"),
            await start("build", "build", build, max_calls=2),
            await start("research", "research", research, max_calls=1),
        ]
        await client.submit("build", build, id="build-queued")
        await client.submit("triage", batch | {"out": folder / "queued.csv"}, id="batch-queued")
    assert {run.status for run in ended} == {"succeeded"}, ended
    assert {run.status for run in waiting} == {"waiting"}, waiting
    assert sorted((folder / "refunds.txt").read_text().split()) == ["1", "2", "5"]


if __name__ == "__main__":
    asyncio.run(store(Path.cwd()))
    for name in EXPORTED:
        subprocess.run(
            [sys.executable, "-m", "doggedly", "export", name, "--out", f"{name}.json"], check=True
        )
