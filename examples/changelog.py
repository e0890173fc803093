"""doggedly run examples/changelog.py:agent --input '{"commits": ["Fix login"], "file": "CHANGES.md"}'"""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

import doggedly


class State(TypedDict, total=False):
    commits: list[str]
    file: str
    entry: str
    failure: str


async def draft(state: State, runtime: Runtime[doggedly.Context]) -> State:
    prompt = "Write a changelog entry for these commits:\n" + "\n".join(state["commits"])
    reply = await runtime.context.complete("writer", prompt)
    return {"entry": reply.text}


async def publish(state: State, runtime: Runtime[doggedly.Context]) -> State:
    async def append() -> None:
        with open(state["file"], "a", encoding="utf-8") as file:
            print(state["entry"], file=file)

    if not (await runtime.context.ask(f"Add this to {state['file']}?", detail=state["entry"])).approved:
        return {"failure": "The entry was rejected."}
    await runtime.context.once("adding the entry", append)
    return {}


graph = StateGraph(State, doggedly.Context).add_sequence([draft, publish]).add_edge(START, "draft")
agent = doggedly.Agent(name="changelog", build=lambda: graph, version=1)
