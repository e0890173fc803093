"""Each agent's nodes and state keys, by version. To add a new version: python -m tests.stored.test_graphs"""

import json
from pathlib import Path

import pytest

from doggedly.coding.build.state import Assignment, Progress
from doggedly.coding.fix.candidates import coders
from doggedly.coding.fix.state import FixTask
from doggedly.desk import batch
from doggedly.desk.state import Batch, Setup
from doggedly.research.graph import build_step
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.migrations.upgrades import UPGRADES
from doggedly.runtime.registry import Registry
from doggedly.tools import answer

FILE = Path(__file__).with_name("graphs.json")
# The subgraphs that an agent does not declare, and the records that its state holds.
CODING = {"act": answer.build(), "candidate": coders._compiled().builder, "FixTask": FixTask}
PARTS = {
    "ask": {"act": answer.build()},
    "build": CODING | {"Assignment": Assignment, "Progress": Progress},
    "solve": CODING,
    "research": {"step": build_step()},
    "triage": {"chunks": batch.CHUNKS.builder, "rows": batch.ROWS.builder, "Batch": Batch, "Setup": Setup},
}


def shape(agent):
    parts = {"graph": agent.build(), **(agent.subgraphs or dict)(), **PARTS.get(agent.name, {})}
    found = {}
    for name, part in parts.items():
        is_record = isinstance(part, type)
        found[f"{name} keys"] = " ".join(sorted(part.__annotations__ if is_record else part.channels))
        found |= {} if is_record else {f"{name} nodes": " ".join(sorted(part.nodes))}
    return found


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_graph_changes_only_with_an_upgrade(name):
    agent = Registry().get(name)
    assert shape(agent) == json.loads(FILE.read_text()).get(f"{name} {agent.version}"), (
        f"Raise the version of `{name}`, add its upgrade, and run `python -m tests.stored.test_graphs`. "
        "See Keeping compatibility in docs/contributing.md."
    )
    assert [1, *(each.version for each in UPGRADES.get(name, ()))][-1] == agent.version


if __name__ == "__main__":
    today = {f"{agent.name} {agent.version}": shape(agent) for agent in map(Registry().get, BUILT_IN)}
    stored = json.loads(FILE.read_text()) if FILE.exists() else {}
    FILE.write_text(json.dumps(today | stored, indent=1, sort_keys=True) + "\n")
