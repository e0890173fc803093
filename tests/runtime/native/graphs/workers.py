"""An orchestrator and its workers: async calls, structured output, classes in state, and `interrupt`."""

import operator
import os
from pathlib import Path
from typing import Annotated, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel

llm = ChatOpenAI(model="gpt-4.1")


class Section(BaseModel):
    name: str


class Sections(BaseModel):
    sections: list[Section]


class State(TypedDict):
    topic: str
    sections: list[Section]
    written: Annotated[list[str], operator.add]


async def plan(state: State):
    planned = await llm.with_structured_output(Sections).ainvoke(f"Plan a report on {state['topic']}")
    await llm.ainvoke(f"Is this plan sound? {[section.name for section in planned.sections]}")
    return {"sections": planned.sections}


async def write(state: dict):
    return {"written": [(await llm.ainvoke(f"Write {state['section'].name}")).content]}


def publish(state: State):
    if interrupt({"question": "Publish?", "sections": [section.name for section in state["sections"]]}):
        with Path(os.environ["EFFECTS"]).open("a") as file:
            print(len(state["written"]), file=file)


builder = StateGraph(State).add_node(plan).add_node(write).add_node(publish).add_edge(START, "plan")
builder.add_conditional_edges(
    "plan", lambda state: [Send("write", {"section": s}) for s in state["sections"]]
)
graph = builder.add_edge("write", "publish").compile()
