"""Call the model, run the tools that it asks for, and go round until it answers or must stop."""

from functools import partial

from langgraph.graph import END, START, StateGraph

from doggedly.core.context import Context
from doggedly.loops.act import nodes, routes
from doggedly.loops.act.state import ActInput, ActOutput, ActState


def build(open_toolbox: nodes.OpenToolbox) -> StateGraph[ActState, Context, ActInput, ActOutput]:
    anywhere = ["think", "use_tools", "condense", "sum_up", END]
    return (
        StateGraph(ActState, Context, input_schema=ActInput, output_schema=ActOutput)
        .add_node("begin", partial(nodes.begin, open_toolbox=open_toolbox))
        .add_node("think", nodes.think)
        .add_node("use_tools", partial(nodes.use_tools, open_toolbox=open_toolbox))
        .add_node("condense", nodes.condense)
        .add_node("sum_up", nodes.sum_up)
        .add_edge(START, "begin")
        .add_edge("begin", "think")
        .add_conditional_edges("think", routes.next_step, anywhere)
        .add_conditional_edges("use_tools", routes.next_step, ["think", "use_tools", "sum_up", END])
        .add_conditional_edges("condense", routes.next_step, ["think", "sum_up"])
        .add_conditional_edges("sum_up", routes.next_step, ["condense", END])
    )
