"""Write tests that fail; then write code, test it and review it, until it holds or trying stops helping."""

from functools import cache
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from doggedly.base.errors import Broken
from doggedly.coding.fix import (
    checking,
    coder,
    drafts,
    nodes,
    permissions,
    person,
    review,
    routes,
    tester,
    testing,
)
from doggedly.coding.fix.candidates import choosing, coders, comparing
from doggedly.coding.fix.state import FixInput, FixOutput, FixState
from doggedly.runtime.context import Context


def build() -> StateGraph[FixState, Context, FixInput, FixOutput]:
    return (
        StateGraph(FixState, Context, input_schema=FixInput, output_schema=FixOutput)
        .add_node("begin", nodes.begin)
        .add_node("decide", nodes.decide)
        .add_node("write_tests", tester.write_tests)
        .add_node("try_tests", drafts.try_tests)
        .add_node("write", coder.write)
        .add_node("check", checking.check)
        .add_node("run_tests", testing.run_tests)
        .add_node("candidate", coders.candidate)
        .add_node("compare", comparing.compare)
        .add_node("choose", choosing.choose)
        .add_node("review", review.review)
        .add_node("diagnose", nodes.diagnose)
        .add_node("hear_dispute", person.hear_dispute)
        .add_node("hear_request", permissions.hear_request)
        .add_node("offer_tree", person.offer_tree)
        .add_node("ask_to_go_on", person.ask_to_go_on)
        .add_node("finish", nodes.finish)
        .add_edge(START, "begin")
        .add_conditional_edges(
            "begin", routes.first, {"needs tests": "write_tests", "has tests": "try_tests"}
        )
        .add_edge("write_tests", "try_tests")
        .add_edge("try_tests", "decide")
        .add_conditional_edges(
            "decide",
            next_step,
            {
                "tests are needed": "write_tests",
                "code is needed": "write",
                "several coders": "candidate",
                "candidates to choose from": "choose",
                "work to judge": "check",
                "green": "review",
                "stuck": "diagnose",
                "a test is disputed": "hear_dispute",
                "needs permission": "hear_request",
                "ask first": "offer_tree",
                "done, or out of attempts": "finish",
            },
        )
        .add_edge("write", "check")
        .add_conditional_edges("check", routes.after_check, {"clean": "run_tests", "refused": "decide"})
        .add_edge("run_tests", "decide")
        .add_edge("candidate", "compare")
        .add_edge("compare", "decide")
        .add_edge("choose", "decide")
        .add_edge("review", "decide")
        .add_edge("diagnose", "decide")
        .add_edge("hear_dispute", "decide")
        .add_edge("hear_request", "decide")
        .add_edge("offer_tree", "ask_to_go_on")
        .add_edge("ask_to_go_on", "decide")
        .add_edge("finish", END)
    )


def next_step(state: FixState) -> str | list[Send]:
    step = routes.next_step(state)
    return coders.sends(state) if step == "several coders" else step


@cache
def _compiled() -> Any:
    return build().compile()


async def run_fix(context: Context, start: FixInput) -> FixOutput:
    """Call it from a node: it runs as a subgraph, with its own state and checkpoints."""
    result: FixOutput = await _compiled().ainvoke(start, context=context)
    # LangGraph ends a graph quietly when a checkpoint has lost its next node. That must never pass for done.
    ended = result.get("failure") or result.get("unneeded")
    if not ended and not routes.accepted(FixState(attempts=result.get("attempts", []))):
        raise Broken("A checkpoint of this run is incomplete. Fork it from an earlier step: see `history`.")
    return result
