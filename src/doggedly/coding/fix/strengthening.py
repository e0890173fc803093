"""One more round for the tester, on changed lines that no test runs and wrong versions that survive."""

from doggedly.base.text import Json, clip, first_line, one_line
from doggedly.coding.fix import attempts, task
from doggedly.coding.fix.author import PROMPTS
from doggedly.coding.fix.state import FixState
from doggedly.coding.fix.strategies import strategy_for
from doggedly.coding.judging import StoredVerdict, survivors_of
from doggedly.judge import receipt
from doggedly.judge.change import safe_diff
from doggedly.runtime.context import Context

_DIFF_CHARS = 12_000


async def request(state: FixState, context: Context, verdict: StoredVerdict) -> FixState:
    """Nothing, if there is nothing to ask for or the round has been had."""
    job = state["job"]
    wanted = job["more_tests"] and not job.get("competing") and (job["behaviour"] or job.get("only_tests"))
    if not wanted or "strengthen" in state.get("errands", ()) or not _loose_ends(verdict):
        return {}
    repository = await context.services.repository(job["repo"])
    found = receipt.for_a_model(
        _of_kinds(verdict, "untested", "not_run", "survivor"), "Not proven", "Not run", "Survived"
    )
    diff = clip(await safe_diff(repository, state["tests"], state["commit"]), _DIFF_CHARS)
    return attempts.to_tester(state, "strengthen", PROMPTS("strengthen", findings=found, diff=diff))


async def settle(state: FixState, context: Context, refusal: str | None) -> FixState:
    """Keeps the draft if it passes on the change and holds more of it. Either way the work goes on."""
    job, evidence = state["job"], state["evidence"]
    assert evidence
    update = FixState(objection=None, errand=None, drafts=0, draft=state["tests"])
    if state["draft"] == state["tests"]:
        note = f"Asked for further tests, the tester added none. {one_line(state['said'], 300)}"
    elif refusal:
        note = f"The tester's further tests were left out. {one_line(refusal, 300)}"
    else:
        commit = await task.work_on(await context.services.repository(job["repo"]), state, state["draft"])
        earlier = await context.services.records.get(evidence["verdict"])
        released = state.get("released", ())
        verdict = await task.judge_task(
            context, job, commit, released=released, survivors=survivors_of(earlier)
        )
        note = _why_not(earlier, verdict)
        if not note:
            note = "The tester added tests after it had seen the code."
            update |= {"tests": state["draft"], "draft": state["draft"], "commit": commit, "authored": True}
            update |= {"evidence": await task.evidence_of(context, verdict), "flags": verdict["flags"]}
    await context.emit("task", note)
    update["notes"] = [*state["notes"], note.strip()]
    return update | await strategy_for(job).passed(context, state | update)


def _of_kinds(verdict: StoredVerdict, *kinds: str) -> Json:
    return {"findings": [each for each in verdict["findings"] if each["kind"] in kinds]}


def _why_not(old: StoredVerdict, new: StoredVerdict) -> str:
    if new["regressions"]:
        test, why = next(iter(new["regressions"].items()))
        return (
            f"A further test fails on the change, and was left out. Either it or the code is wrong: "
            f"{test}: {one_line(first_line(why), 200)}"
        )
    if not set(old["red_to_green"]) <= set(new["red_to_green"]) or len(new["broken_promises"]) > len(
        old["broken_promises"]
    ):
        return "The tester's further tests were left out, because they weakened earlier ones."
    if _loose_ends(old) <= _loose_ends(new):
        return "The tester's further tests were left out, because they run and catch nothing more."
    return ""


def _loose_ends(verdict: StoredVerdict) -> set[tuple[str, int, str]]:
    untested = verdict["coverage"]["untested"] if verdict["coverage"] else {}
    return {
        *((path, line, "") for path, lines in untested.items() for line in lines),
        *(
            (
                each["file"],
                each["line"],
                each["description"].rpartition("` (")[0] or each["description"].rstrip("`"),
            )
            for each in survivors_of(verdict)
        ),
    }
