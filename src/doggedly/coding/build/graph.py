"""Test, plan, build each task in its own work tree, merge them one at a time, and judge the whole."""

from langgraph.graph import END, START, StateGraph

from doggedly.coding.build import planning, routes, summary, tasks
from doggedly.coding.build.state import Assignment, BuildOutput, BuildStart, BuildState
from doggedly.runtime.context import Context


def build() -> StateGraph[BuildState, Context, BuildStart, BuildOutput]:
    return (
        StateGraph(BuildState, Context, input_schema=BuildStart, output_schema=BuildOutput)
        .add_node("baseline", planning.baseline)
        .add_node("follow_up", planning.follow_up)
        .add_node("plan", planning.plan)
        .add_node("approve", planning.approve)
        .add_node("work", tasks.work, input_schema=Assignment)
        .add_node("merge", tasks.merge)
        .add_node("judge", summary.judge_branch)
        .add_node("receipt", summary.receipt)
        .add_conditional_edges(START, routes.first, ["baseline", "follow_up"])
        .add_edge("baseline", "plan")
        .add_conditional_edges("follow_up", routes.after_follow_up, ["plan", "work", "judge"])
        .add_edge("plan", "approve")
        .add_conditional_edges("approve", routes.after_approval, ["plan", "work", "judge"])
        .add_edge("work", "merge")
        .add_conditional_edges("merge", routes.next_step, ["merge", "work", "judge"])
        .add_edge("judge", "receipt")
        .add_edge("receipt", END)
    )
