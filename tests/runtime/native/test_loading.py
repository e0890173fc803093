"""Running a graph by the path of its file."""

import pytest

from tests.support.forking import Command

STATE = """
from dataclasses import dataclass
from typing import TypedDict

@dataclass
class Order:
    who: str

class S(TypedDict):
    order: Order
    said: str
"""
GRAPH = """
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from {} import S, Order

steps = [("make", lambda _: dict(order=Order("ann")))]
steps += [("ask", lambda s: dict(said=interrupt(s["order"].who)))]
graph = StateGraph(S).add_sequence(steps).add_edge(START, "make").compile()
"""


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("file", "source", "packages"),
    [
        ("src/agent/graph.py", ".state", ["src/agent"]),
        ("src/agent/graph.py", ".state", []),
        ("src/agent/graphs/main.py", "..state", []),
        ("src/agent/graph.py", "agent.state", ["src/agent"]),
        ("src/agent/graph.py", "agent.state", []),
        ("src/json/graph.py", ".state", ["src/json"]),
        ("my.app/email.py", "state", []),
    ],
)
def test_a_file_imports_its_neighbours_and_is_resumed_with_their_classes(tmp_path, file, source, packages):
    path = tmp_path / file
    path.parent.mkdir(parents=True)
    path.write_text(GRAPH.format(source))
    (path.parents[source.startswith("..")] / "state.py").write_text(STATE)
    for package in packages:
        (tmp_path / package / "__init__.py").touch()
    first = Command("run", f"{path}:graph", "--id", "a")
    assert first.wait() == 3, first.err
    last = Command("approve", "a", "--note", "fine", "--json")
    assert (last.wait(), last.json["output"]) == (0, {"order": {"who": "ann"}, "said": "fine"}), last.err
