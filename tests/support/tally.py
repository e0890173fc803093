"""Graphs that the durability tests run in processes of their own. They need no model."""

import asyncio
import os
from pathlib import Path
from typing import TypedDict

from langgraph.graph import END, START, StateGraph

import doggedly


class Tally(TypedDict, total=False):
    steps: int
    done: int
    marks: str
    """A file that gets a line each time that the node runs."""
    hold: str
    """While this file exists, the second step does not end."""
    weight: int
    """Characters that each step stores."""
    ballast: str


async def count(state, runtime):
    done = state.get("done", 0) + 1
    if "marks" in state:
        with Path(state["marks"]).open("a") as marks:
            marks.write(f"{done}\n")
    while done == 2 and os.path.exists(state.get("hold", "")):
        await asyncio.sleep(0.05)
    await runtime.context.emit("count", f"Step {done}")
    return {"done": done, "ballast": os.urandom(state.get("weight", 0) // 2).hex()}


def graph():
    return (
        StateGraph(Tally, doggedly.Context)
        .add_node(count)
        .add_edge(START, "count")
        .add_conditional_edges("count", lambda state: "count" if state["done"] < state["steps"] else END)
    )
