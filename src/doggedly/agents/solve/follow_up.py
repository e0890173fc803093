"""A person's reply to a `solve` run that has ended."""

from doggedly.agents.solve.input import VERSION
from doggedly.agents.solve.state import SolveState
from doggedly.core.context import Context
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.loops.fix.state import FixInput


async def start(state: SolveState, context: Context, first: FixInput) -> FixInput:
    """After a failure it is a hint for another try. After a success it is a task on top of the code."""
    result, said = state["result"], [*state.get("later_tasks", ()), state["follow_up"]]
    job = first["job"] | {"version": VERSION}
    if result["failure"]:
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
        "base": result["commit"],
        "baseline": await context.services.records.put(await runner.run(result["commit"])),
        "tester": True,
        "examples": "",
        "sample": False,
        "agree": 1,
        "extends": True,
    }
    return FixInput(job=job)
