"""The steps of `solve` around the fix loop."""

from langgraph.runtime import Runtime

from doggedly.agents.solve import examples, layout
from doggedly.agents.solve.state import SolveState
from doggedly.core.context import Context
from doggedly.core.ports.tests import Report
from doggedly.core.prompts import Prompts
from doggedly.core.text import clip, plural
from doggedly.loops.fix import trial
from doggedly.loops.fix.author import is_small
from doggedly.loops.fix.graph import run_fix
from doggedly.loops.fix.routes import MAX_DRAFTS
from doggedly.loops.fix.state import FixInput, Job
from doggedly.proof import new_code

PROMPTS = Prompts("doggedly.agents.solve")

_ATTEMPTS = 6
_SAMPLED_CALLS = 12
_MOST_TO_AGREE = 3
_NO_ENDLESS_LOOPS = "-o faulthandler_timeout=10 -o faulthandler_exit_on_timeout=true"
_NO_TESTS_YET = Report(named=True, results={}, exit_code=0, output="", problem=None)


async def find_tests(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    """Also finds out, before any model call, whether the sandbox and the checks can run."""
    context, task = runtime.context, state["request"]["task"]
    await context.services.sandbox.probe()
    repository = await context.services.repository(None)
    base = await repository.base()
    suite = await context.services.tests.detect(repository, base)
    assert suite, "new code is always tested with pytest"
    await trial.failed_check(
        context, repository, "solve", base, state["request"]["check"], suite["environment"]
    )
    update = SolveState(base=base, frozen=base, suite=suite, plan="", tests_by="model")
    update["modules"] = layout.named_in(task)
    if tests := state["given_tests"]:
        update |= {"tests_by": "user", "modules": layout.imported_by(tests, task) or update["modules"]}
    elif found := examples.examples(task):
        tests, update["tests_by"] = new_code.as_tests(found), "examples"
        await context.emit("task", f"The task has {plural(len(found), 'example')} to test with.")
    update["sample"] = len(update["modules"]) < 2 and await is_small(context, "coder")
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
    context, request = runtime.context, state["request"]
    samples = _SAMPLED_CALLS - (MAX_DRAFTS if state["tests_by"] == "model" else 0)
    attempts = request["attempts"] or (samples if state["sample"] else _ATTEMPTS)
    doubted = state["sample"] and state["tests_by"] != "user"
    job = Job(
        name="solve",
        repo=None,
        goal="",
        description=request["task"],
        files=state["modules"],
        behaviour=True,
        tester=state["tests_by"] == "model",
        show_tests=state["tests_by"] == "user",
        base=state["base"],
        baseline=await context.services.records.put(_NO_TESTS_YET),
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
    )
    return {"result": await run_fix(context, FixInput(job=job, tests=state["frozen"], plan=state["plan"]))}


async def deliver(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    """Safe to replay: writing the same files again changes nothing."""
    context, result, out = runtime.context, state["result"], state["request"]["out"]
    repository = await context.services.repository(None)
    tests = await repository.files(result["tests"])
    files = await repository.read(result["commit"], await repository.files(result["commit"]))
    forked = context.run_id != state["first_run"]
    folder, kept = await context.services.write_out(
        files, f"{out}-{context.run_id}" if out and forked else out
    )
    red_to_green = result["evidence"]["red_to_green"] if result["evidence"] else []
    return SolveState(
        failure=result["failure"],
        outcome="failed" if result["failure"] else "done",
        proof="proven" if red_to_green else "checked" if result["evidence"] else "none",
        out=folder,
        files=[path for path in files if path not in tests],
        tests=tests,
        tests_by="model" if result["authored"] else state["tests_by"],
        attempts=sum(attempt["by_model"] for attempt in result["attempts"]),
        red_to_green=red_to_green,
        flags=result["flags"],
        notes=[*result["notes"], *(f"A file that was there is kept as {name}." for name in kept)],
        sandbox=context.services.sandbox.name,
        commit=result["commit"],
    )
