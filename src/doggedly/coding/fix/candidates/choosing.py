"""Taking one candidate's work as the task's own."""

from langgraph.runtime import Runtime

from doggedly.coding.fix import task
from doggedly.coding.fix.candidates import ranking
from doggedly.coding.fix.state import Candidate, FixState, entries_with
from doggedly.runtime.context import Context


async def choose(state: FixState, runtime: Runtime[Context]) -> FixState:
    """The best that passed and has not been rejected. When none is left, the best one's coder goes on."""
    context = runtime.context
    rejected = {str(each["number"]): _rejected(state, each) for each in entries_with(state, "chosen")}
    state = state | {"entries": state["entries"] | rejected}
    if passed := entries_with(state, "passed"):
        best = ranking.ranked(passed)[0] | {"outcome": "chosen"}
        # Its passing attempt is judged again, from memory, and then reviewed like any other.
        update = FixState(attempts=best["work"]["attempts"][:-1], pending=True, review=None)
    else:
        seen = entries_with(state, "rejected")
        best = ranking.ranked(seen)[0] if seen else ranking.most_promising(state["entries"].values())
        best, update = best | {"outcome": "continued"}, FixState()
    await context.emit("task", f"Going on with candidate {best['number']}.", state="coding", role="")
    return await _adopted(state, context, best) | update | {"entries": rejected | {str(best["number"]): best}}


def _rejected(state: FixState, chosen: Candidate) -> Candidate:
    """With what stood against it, in case its coder has to put that right."""
    work = chosen["work"] | FixState(
        commit=state["commit"],
        tests=state["tests"],
        attempts=state["attempts"],
        feedback=state["feedback"],
        review=state["review"],
    )
    return chosen | {"outcome": "rejected", "reason": state["attempts"][-1]["failure"], "work": work}


async def _adopted(state: FixState, context: Context, best: Candidate) -> FixState:
    work, job = best["work"], state["job"]
    update = work | FixState(job=job | {"seat": best["number"]})
    # What was noted of an earlier choice's own code goes with it, but not what the tester has done since.
    earlier = {note for each in entries_with(state, "rejected") for note in each["work"]["notes"]}
    since = [note for note in state["notes"] if note not in earlier]
    update["notes"] = list(dict.fromkeys([*work["notes"], *since]))
    if not state.get("errands"):
        return update
    # The tester has been back since the candidates began.
    repository = await context.services.repository(job["repo"])
    return update | FixState(
        commit=await task.work_on(repository, work, state["tests"]),
        tests=state["tests"],
        draft=state["tests"],
        authored=state["authored"],
        errands=state["errands"],
    )
