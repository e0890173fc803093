"""A conversation that streams, with its own context, a store, and a gate inside a subgraph."""

import os
from dataclasses import dataclass
from pathlib import Path

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore

llm = ChatOpenAI(model="gpt-4.1")
store = InMemoryStore()
store.put(("likes",), "ann", {"food": "soup"})


@dataclass
class Context:
    user: str = "ann"


async def chat(state: MessagesState, runtime: Runtime[Context]):
    likes = await runtime.store.aget(("likes",), runtime.context.user)
    mood = "".join([chunk.text async for chunk in llm.astream(f"Their mood? {state['messages'][-1].text}")])
    tone = "".join(chunk.text for chunk in llm.stream(f"A tone for {mood}?"))
    return {"messages": [llm.invoke([("system", f"{tone} They like {likes.value}"), *state["messages"]])]}


def send(state: MessagesState):
    with Path(os.environ["EFFECTS"]).open("a") as file:
        print(state["messages"][-1].text, file=file)


inner = StateGraph(MessagesState, Context).add_sequence([chat, send]).add_edge(START, "chat")
builder = StateGraph(MessagesState, Context).add_node("answer", inner.compile(interrupt_after=["chat"]))
graph = builder.add_edge(START, "answer").compile(store=store)
