"""Each candidate is a coder with a work tree of its own. They start from the same frozen tests."""

from functools import cache
from typing import Any, cast

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send

from doggedly.base.text import one_line
from doggedly.coding.fix import checking, coder, nodes, routes, testing
from doggedly.coding.fix.review import edited_lines
from doggedly.coding.fix.state import Candidate, FixState, FixTask, model_role
from doggedly.coding.judging import StoredVerdict, no_verdict
from doggedly.runtime.context import Context

# What a coder's work leaves in the state, and so what the task takes over from the one that it chooses.
_WORK = (
    *(
        "commit",
        "tests",
        "draft",
        "authored",
        "attempts",
        "failure",
        "unneeded",
        "evidence",
        "summary",
        "flags",
    ),
    *("notes", "feedback", "heard", "objection", "errand", "errands", "coder_conversation", "kits", "idle"),
    *("pending", "by_model", "outdated", "request", "linted", "lint_notes", "settings_reason", "mend"),
    *("dispute", "disputed"),
)


def sends(state: FixState) -> list[Send]:
    job = state["job"]
    return [Send("candidate", state | {"job": job | {"seat": n + 1}}) for n in range(job["candidates"])]


async def candidate(state: FixState, runtime: Runtime[Context]) -> FixState:
    """It stops where it would need the tester, the planner or a person, so that none is asked many times."""
    job = await _own_job(state["job"], runtime.context)
    context = runtime.context.for_task(job["name"])
    ended: FixState = await _compiled().ainvoke(state | {"job": job}, context=context)
    passed = routes.accepted(ended)
    repository = await context.services.repository(job["repo"])
    changes = await repository.changes(state["tests"], ended["commit"])
    evidence = ended["evidence"] if passed else None
    verdict: StoredVerdict = (
        await context.services.records.get(evidence["verdict"]) if evidence else no_verdict()
    )
    made = Candidate(
        number=job["seat"],
        model=(await context.services.gateway.info(model_role(job, "coder"))).name,
        outcome="passed" if passed else "failed",
        reason=None if passed else one_line(_why_stopped(ended), 300),
        proof=verdict["level"],
        lines=sum(sum(each.total() for each in edited_lines(change)) for change in changes),
        agreeing=[],
        work=cast(FixState, {key: value for key, value in ended.items() if key in _WORK}),
    )
    message = "It passes the tests." if passed else f"It stops. {made['reason']}"
    await context.emit("task", message, state="done" if passed else "failed", role="")
    return {"entries": {str(job["seat"]): made}}


async def _own_job(job: FixTask, context: Context) -> FixTask:
    return job | {
        "name": f"{job['name']}#{job['seat']}",
        "competing": True,
        "review": False,
        "attempts": min(job["attempts"], job["ask_after"] or job["attempts"]),
        "sample": job["sample"] and (await context.services.gateway.info(model_role(job, "coder"))).weak,
    }


def _why_stopped(state: FixState) -> str:
    if request := state.get("request"):
        return f"It needs a person's permission for {', '.join(request['names'])}."
    last = state["attempts"][-1]["failure"] if state["attempts"] else None
    return state["failure"] or state.get("unneeded") or last or "It made no attempt."


def _next_step(state: FixState) -> str:
    return {"code is needed": "write", "work to judge": "check"}.get(routes.next_step(state), END)


@cache
def _compiled() -> Any:
    return (
        StateGraph(FixState, Context)
        .add_node("decide", nodes.decide)
        .add_node("write", coder.write)
        .add_node("check", checking.check)
        .add_node("run_tests", testing.run_tests)
        .add_edge(START, "write")
        .add_edge("write", "check")
        .add_conditional_edges("check", routes.after_check, {"clean": "run_tests", "refused": "decide"})
        .add_edge("run_tests", "decide")
        .add_conditional_edges("decide", _next_step, ["write", "check", END])
        .compile()
    )
