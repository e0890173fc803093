"""Write tests that fail; then write code, test it and review it, until it holds or trying stops helping."""

from functools import cache
from typing import Any

from langgraph.graph import END, START, StateGraph

from doggedly.core.context import Context
from doggedly.core.errors import Broken
from doggedly.loops.fix import coder, nodes, person, review, routes, tester
from doggedly.loops.fix.state import FixInput, FixOutput, FixState


def build() -> StateGraph[FixState, Context, FixInput, FixOutput]:
    again = ["write", "diagnose", "offer_tree", "finish"]
    return (
        StateGraph(FixState, Context, input_schema=FixInput, output_schema=FixOutput)
        .add_node("begin", nodes.begin)
        .add_node("write_tests", tester.write_tests)
        .add_node("try_tests", tester.try_tests)
        .add_node("write", coder.write)
        .add_node("check", nodes.check)
        .add_node("run_tests", nodes.run_tests)
        .add_node("review", review.review)
        .add_node("diagnose", nodes.diagnose)
        .add_node("hear_dispute", person.hear_dispute)
        .add_node("offer_tree", person.offer_tree)
        .add_node("ask_to_go_on", person.ask_to_go_on)
        .add_node("finish", nodes.finish)
        .add_edge(START, "begin")
        .add_conditional_edges("begin", routes.first, ["write_tests", "try_tests"])
        .add_conditional_edges(
            "write_tests", routes.after_writing_tests, ["try_tests", "write_tests", "finish"]
        )
        .add_conditional_edges("try_tests", routes.onward, ["write_tests", "check", *again])
        .add_conditional_edges("write", routes.onward, ["check", "hear_dispute", *again])
        .add_conditional_edges("check", routes.after_check, ["run_tests", *again])
        .add_conditional_edges("run_tests", routes.after_tests, ["review", *again])
        .add_conditional_edges("review", routes.onward, again)
        .add_conditional_edges("diagnose", routes.onward, ["write_tests", "write", "offer_tree", "finish"])
        .add_conditional_edges("hear_dispute", routes.onward, ["write_tests", *again])
        .add_edge("offer_tree", "ask_to_go_on")
        .add_conditional_edges("ask_to_go_on", routes.onward, ["check", "write", "finish"])
        .add_edge("finish", END)
    )


@cache
def _compiled() -> Any:
    return build().compile()


async def run_fix(context: Context, start: FixInput) -> FixOutput:
    """Call it from a node: it runs as a subgraph, with its own state and checkpoints."""
    result: FixOutput = await _compiled().ainvoke(start, context=context)
    # LangGraph ends a graph quietly when a checkpoint has lost its next node. That must never pass for done.
    if not result.get("failure") and not routes.accepted(FixState(attempts=result.get("attempts", []))):
        raise Broken("A checkpoint of this run is incomplete. Fork it from an earlier step: see `history`.")
    return result
