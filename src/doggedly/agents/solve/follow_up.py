"""A person's reply to a `solve` run that has ended."""

from doggedly.agents.solve.input import VERSION
from doggedly.agents.solve.state import SolveState
from doggedly.core.context import Context
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.loops.fix.state import FixInput

_AFTER_FAILURE = "A try at that failed, and none of it was kept. The person then said:"


def accepted(state: SolveState) -> str | None:
    """Return the commit that an earlier turn delivered as a success."""
    return state["commit"] if state.get("outcome") == "done" or state.get("tasks") else None


def request(state: SolveState) -> str:
    """Return what the person asks for. After a follow-up that failed, their words may only be a hint."""
    failed = [f"{task['description']}\n\n{_AFTER_FAILURE}" for task in state.get("tasks", ())]
    return " ".join([*failed, state["follow_up"]])


async def start(state: SolveState, context: Context, first: FixInput) -> FixInput:
    """Until there is accepted code, a reply is a hint for another try. Then it is a task on top of that."""
    result, said = state["result"], [*state.get("later_tasks", ()), request(state)]
    base = accepted(state) or result["commit"]
    job = first["job"] | {"version": VERSION}
    if result["failure"] and not accepted(state):
        tried = (
            FixInput(tests=result["tests"], carried=result["commit"]) if result["attempts"] else FixInput()
        )
        feedback = f"An earlier try failed. {result['failure']}"
        return first | tried | FixInput(job=job, hints=said, feedback=feedback)
    repository = await context.services.repository(None)
    runner = SuiteRunner(context=context, repository=repository, suite=state["suite"], name=job["name"])
    job |= {
        "goal": "\n\n".join([job["description"], *said[:-1]]),
        "description": said[-1],
        "base": base,
        "baseline": await context.services.records.put(await runner.run(base)),
        "tester": True,
        "examples": "",
        "sample": False,
        "agree": 1,
        "extends": True,
    }
    return FixInput(job=job)
