"""The steps of `solve` around the fix loop."""

from pathlib import Path
from typing import cast

from langgraph.runtime import Runtime

from doggedly.agents.solve import examples, follow_up, layout
from doggedly.agents.solve.state import SolveState
from doggedly.core.context import Context
from doggedly.core.prompts import Prompts
from doggedly.core.text import clip, plural
from doggedly.judge.checks import failed_check
from doggedly.judge.judge import Policy, judge
from doggedly.loops.fix import strategies
from doggedly.loops.fix.candidates import report
from doggedly.loops.fix.graph import run_fix
from doggedly.loops.fix.routes import MAX_DRAFTS
from doggedly.loops.fix.state import FixInput, FixTask, model_attempts
from doggedly.proof import new_code, reports
from doggedly.proof.paths import is_test
from doggedly.proof.verdict import empty_verdict, findings

PROMPTS = Prompts("doggedly.agents.solve")

_ATTEMPTS = 6
_SAMPLED_CALLS = 12
_MOST_TO_AGREE = 3
_NO_ENDLESS_LOOPS = "-o faulthandler_timeout=10 -o faulthandler_exit_on_timeout=true"


async def find_tests(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    """Also finds out, before any model call, whether the sandbox and the checks can run."""
    context, task = runtime.context, state["request"]["task"]
    await context.services.sandbox.probe()
    repository = await context.services.repository(None)
    base = await repository.base()
    suite = await context.services.tests.detect(repository, base)
    assert suite, "new code is always tested with pytest"
    await failed_check(context, repository, "solve", base, state["request"]["check"], suite["environment"])
    update = SolveState(base=base, frozen=base, suite=suite, plan="", tests_by="model")
    update["modules"] = layout.named_in(task)
    if tests := state["given_tests"]:
        update |= {"tests_by": "user", "modules": layout.imported_by(tests, task) or update["modules"]}
    elif found := examples.examples(task):
        tests, update["tests_by"] = new_code.as_tests(found), "examples"
        await context.emit("task", f"The task has {plural(len(found), 'example')} to test with.")
    update["sample"] = len(update["modules"]) < 2 and (await strategies.choose(context)).sample
    if update["tests_by"] == "examples" and state.get("version", 1) > 1:
        update["examples"] = tests or ""
        # A few examples cannot speak for several modules, so there the tester adds to them first.
        update["tests_by"] = "model" if len(update["modules"]) > 1 else "examples"
    if tests or update["sample"]:
        update["modules"] = update["modules"] or [new_code.SOLUTION]
    if update["sample"] and update["tests_by"] != "user":
        update["suite"] = suite | {"command": f"{suite['command']} {_NO_ENDLESS_LOOPS}"}
    if tests:
        source = new_code.runnable(tests, update["modules"])
        update["frozen"] = await repository.write(base, {new_code.TEST_FILE: source.encode()})
    return update


async def plan(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    """Plain text: only the file names are read by code."""
    context, task = runtime.context, state["request"]["task"]
    await context.emit("task", "The planner lays out the code.", role="planner")
    room = (await context.services.gateway.info("planner")).max_output
    reply = await context.complete("planner", PROMPTS("plan", task=task), temperature=0, max_output=room // 4)
    text = clip(reply.text.strip(), 6000) if reply.finish == "stop" else ""
    planned = layout.named_in(text)
    modules = state["modules"] or (planned if len(planned) > 1 else [new_code.SOLUTION])
    return {"plan": text, "modules": modules}


async def fix(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    context, request, version = runtime.context, state["request"], state.get("version", 1)
    candidates = request.get("candidates", 1)
    samples = (_SAMPLED_CALLS - (MAX_DRAFTS if state["tests_by"] == "model" else 0)) // candidates
    attempts = request["attempts"] or (samples if state["sample"] else _ATTEMPTS)
    doubted = state["sample"] and state["tests_by"] != "user" and candidates == 1
    job = FixTask(
        name="solve",
        repo=None,
        goal="",
        description=request["task"],
        files=state["modules"],
        behaviour=True,
        tester=state["tests_by"] == "model",
        show_tests=state["tests_by"] == "user",
        base=state["base"],
        baseline=await context.services.records.put(reports.no_tests()),
        suite=state["suite"],
        environment=state["suite"]["environment"],
        must_pass=[],
        keep=[],
        checks=request["check"],
        mcp=[],
        attempts=attempts,
        ask_after=request["ask_after"],
        review=False,
        sample=state["sample"],
        agree=min(max(attempts // 3, 1), _MOST_TO_AGREE) if doubted else 1,
        version=version,
        candidates=candidates,
        examples=state.get("examples", ""),
        more_tests=version > 1 and state["tests_by"] != "user" and not state["sample"],
    )
    start = FixInput(job=job, tests=state["frozen"], plan=state["plan"])
    if state.get("follow_up") and "result" in state:
        start = await follow_up.start(state, context, start)
    return {"result": await run_fix(context, start)}


async def deliver(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    """Safe to replay: writing the same files again changes nothing."""
    context, result, out = runtime.context, state["result"], state["request"]["out"]
    repository = await context.services.repository(None)
    verdict = empty_verdict()
    if not result["failure"]:
        policy = Policy(name="solve", suite=state["suite"], baseline=reports.no_tests())
        verdict = await judge(context, repository, state["base"], result["commit"], policy)
    broken = next((f"On the delivered code, {test} does not pass." for test in verdict["regressions"]), None)
    failure, later = result["failure"] or broken, bool(state.get("follow_up"))
    update = cast(SolveState, findings(verdict) | report.output(result)) | SolveState(
        failure=failure,
        outcome="failed" if failure else "done",
        attempts=model_attempts(result["attempts"]) + (state.get("attempts", 0) if later else 0),
        notes=result["notes"],
        sandbox=context.services.sandbox.name,
    )
    place = f"{out}-{context.run_id}" if out and context.run_id != state["first_run"] else out
    if failure and (accepted := follow_up.accepted(state)):
        attempt = {"id": "follow-up", "description": follow_up.request(state), "outcome": "failed"}
        update["tasks"] = [attempt | {"base": accepted, "commit": result["commit"]}]
        # Only a fork's folder still lacks the accepted files. Elsewhere, the user may have edited them.
        forked = state["out"] != place and Path(state["out"]).name != context.run_id
        return await _handed_over(update, context, accepted, place) if forked else update
    tests = [path for path in await repository.files(result["tests"]) if is_test(path)]
    update |= SolveState(
        files=[path for path in await repository.files(result["commit"]) if path not in tests],
        tests=tests,
        tests_by="model" if result["authored"] else state["tests_by"],
        commit=result["commit"],
        later_tasks=[*state.get("later_tasks", ()), *([follow_up.request(state)] if later else ())],
    )
    if state.get("tasks"):
        update["tasks"] = []
    return await _handed_over(update, context, result["commit"], place)


async def _handed_over(update: SolveState, context: Context, commit: str, place: str | None) -> SolveState:
    repository = await context.services.repository(None)
    files = await repository.read(commit, await repository.files(commit), whole=True)
    folder, kept = await context.services.write_out(files, place)
    notes = [f"A file that was there is kept as {name}." for name in kept]
    return update | SolveState(out=folder, notes=[*update["notes"], *notes])
