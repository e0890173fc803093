"""Ways to ask about three payments side by side. Each graph's output has every payee's answer.

Who is quickest changes from one start of a node to the next, with the variable TIMING.
"""

import asyncio
import operator
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.func import task
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from doggedly.base.errors import ToolError

PAYEES = ("ann", "bob", "cat")


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    name: str
    said: Annotated[list[Any], operator.add]


def delay(name):
    return random.Random(os.environ.get("TIMING", "") + name).choice([0, 0.01, 0.02])


def record(line):
    with Path(os.environ["EFFECTS"]).open("a") as file:
        print(line, file=file)


@tool
def transfer(name: str, answer: Any = True) -> str:
    """Pay at once."""
    record(f"{name}: {answer}")
    return f"{name}: {answer}"


def settle(name, answer):
    return transfer.func(name, answer) if answer else f"{name}: refused"


def settle_by_tool(name, answer):
    call = {"type": "tool_call", "id": name, "name": "transfer", "args": {"name": name, "answer": answer}}
    return transfer.invoke(call).text if answer else f"{name}: refused"


@tool
def pay(name: str) -> str:
    """Ask, then pay."""
    time.sleep(delay(name))
    return settle(name, interrupt(f"Pay {name}?"))


@tool
async def pay_unnamed(name: str) -> str:
    """Ask the same about everyone, then pay."""
    await asyncio.sleep(delay(name))
    return settle(name, interrupt("Pay?"))


@tool
async def pay_once(name: str) -> str:
    """Ask, then pay, through doggedly's context."""

    async def effect():
        return settle(name, answer.note)

    context = get_runtime().context
    await asyncio.sleep(delay(name))
    answer = await context.ask(f"Pay {name}?")
    try:
        return await context.once("paying", effect) if answer.approved else f"{name}: refused"
    except ToolError as error:
        return str(error)


def ask(name):
    time.sleep(delay(name))
    return settle_by_tool(name, interrupt(f"Pay {name}?"))


def line(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0][0]).compile()


inner = line(("ask", lambda state: {"said": [ask(state["name"])]}))


@tool
async def delegate(name: str) -> str:
    """Have a subgraph ask and pay."""
    await asyncio.sleep(delay(name))
    return (await inner.ainvoke({"name": name}))["said"][0]


def calling(name):
    return AIMessage("", tool_calls=[{"name": name, "args": {"name": each}, "id": each} for each in PAYEES])


def with_tools(tool, node=None):
    return line(("plan", lambda _: {"messages": [calling(tool.name)]}), ("tools", node or ToolNode([tool])))


class Planner(BaseChatModel):
    tool: str
    _llm_type = "planner"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        reply = AIMessage("Done.") if messages[-1].type == "tool" else calling(self.tool)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def gathering(branch, gathered=True):
    async def one(name):
        await asyncio.sleep(delay(name))
        return await branch(name)

    async def node(state):
        if gathered:
            return {"said": await asyncio.gather(*map(one, PAYEES))}
        started = [asyncio.create_task(one(name)) for name in PAYEES]
        return {"said": [await each for each in started]}

    return line(("all", node))


def in_threads(work, threads=None):
    def node(state):
        with ThreadPoolExecutor(threads) as pool:
            return {"said": list(pool.map(work, PAYEES))}

    return line(("all", node))


def by_hand(state):
    return {"messages": [pay.invoke(call) for call in state["messages"][-1].tool_calls]}


ask_in_task = task(ask)
blocking = with_tools(pay)
tool_node = with_tools(pay)
blocking_tool_node = line(("outer", lambda state: blocking.invoke({})))
same_words = with_tools(pay_unnamed)
context = with_tools(pay_once)
subgraphs_in_tools = with_tools(delegate)
own_tool_node = with_tools(pay, by_hand)
agent = create_agent(Planner(tool="pay"), [pay])
middleware = create_agent(
    Planner(tool="transfer"), [transfer], middleware=[HumanInTheLoopMiddleware({"transfer": True})]
)
threads = in_threads(ask)
gather = gathering(lambda name: asyncio.to_thread(ask, name))
tasks = gathering(ask_in_task)
subgraphs = gathering(delegate.coroutine)
plain_threads = in_threads(lambda name: settle(name, interrupt(f"Pay {name}?")))
plain_queued = in_threads(lambda name: time.sleep(0.05) or settle(name, interrupt(f"Pay {name}?")), threads=1)
plain_gather = gathering(lambda name: asyncio.to_thread(pay.func, name))
plain_tasks = gathering(lambda name: asyncio.to_thread(pay.func, name), gathered=False)
unapproved = line(("pay", lambda _: {"said": [transfer.invoke({"name": name}) for name in PAYEES]}))
