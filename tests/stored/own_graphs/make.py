"""Made 0.2.0.gz, with version 0.2.0 on the path: `python -m tests.stored.own_graphs.make`.

Each graph has a run that waits at its first question, and one that waits after ann was approved and paid.
"""

import asyncio
import os
import tempfile
from pathlib import Path

from doggedly import Client
from tests.runtime.native.graphs import payments
from tests.stored import archive

FILE = Path(__file__).with_name("0.2.0.gz").absolute()
SHAPES = ["tool_node", "same_words", "own_tool_node", "agent", "subgraphs", "tasks"]


async def make(folder):
    payments.delay = lambda name: payments.PAYEES.index(name) / 5
    async with Client(home=folder / "home") as client:
        for shape in SHAPES:
            for stage in ("first", "later"):
                given = {"messages": [{"role": "user", "content": "Pay them."}]}
                run = await client.submit(f"{payments.__name__}:{shape}", given, id=f"{shape}-{stage}")
                run = await client.work(run.id)
                await asyncio.sleep(1)  # for the branches that the question left behind
                if stage == "later":
                    first = min(run.approvals, key=lambda approval: approval.question)
                    await client.answer(run.id, first.id, approve=True, note="yes")
                    await client.work(run.id)
                    await asyncio.sleep(1)
    assert (folder / "effects").read_text().splitlines() == ["ann: yes"] * len(SHAPES)
    archive.pack(folder, FILE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        os.environ["EFFECTS"] = "effects"
        asyncio.run(make(Path(name)))
