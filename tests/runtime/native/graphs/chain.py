"""Prompt chaining, with blocking calls and a static gate."""

import os
from pathlib import Path
from typing import TypedDict

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

llm = ChatOpenAI(model="gpt-4.1")


class State(TypedDict):
    topic: str
    joke: str


def draft(state: State):
    return {"joke": llm.invoke(f"Write a joke about {state['topic']}").content}


def polish(state: State):
    funnier = llm.invoke(f"Make it funnier: {state['joke']}").content
    return {"joke": llm.invoke(f"Add a twist: {funnier}").content}


def publish(state: State):
    with Path(os.environ["EFFECTS"]).open("a") as file:
        print(state["joke"], file=file)


builder = StateGraph(State).add_sequence([draft, polish, publish]).add_edge(START, "draft")
graph = builder.compile(checkpointer=InMemorySaver(), interrupt_before=["publish"])
