"""Small graphs for testing the runtime."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph

import doggedly


class State(TypedDict, total=False):
    said: Annotated[list[Any], operator.add]
    failure: str


def agent(*steps, parallel=False, name="mine", **options):
    """Each step is `async def step(context)`. What they return is collected in `said`."""

    def build():
        graph = StateGraph(State, doggedly.Context)
        previous = START
        for index, step in enumerate(steps):
            node = f"{step.__name__}{index}"
            graph.add_node(node, _node(step)).add_edge(previous, node)
            previous = START if parallel else node
        return graph

    return doggedly.Agent(name=name, build=build, **options)


def _node(step):
    async def node(state, runtime):
        return {"said": [await step(runtime.context)]}

    return node


async def speak(context):
    return (await context.complete("writer", "Say something.")).text


async def confirm(context):
    return (await context.ask("Go on?")).approved


async def begin(client, agent="mine", input=None, **options):
    return await client.work((await client.submit(agent, input or {}, **options)).id)
