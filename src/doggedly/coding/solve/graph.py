"""Find or write the tests, then run the fix loop on them, and hand over the best attempt."""

import re
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Literal, TypedDict, cast

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from doggedly.base.text import Json, clip, plural
from doggedly.coding import new_code
from doggedly.coding.fix import strategies
from doggedly.coding.fix.candidates import report
from doggedly.coding.fix.graph import run_fix
from doggedly.coding.fix.routes import MAX_DRAFTS
from doggedly.coding.fix.state import FixInput, FixOutput, FixTask, model_attempts
from doggedly.coding.judging import as_output, judge_in_run, known_survivors, no_verdict, open_session
from doggedly.coding.solve import examples
from doggedly.ecosystems.common.report import Suite
from doggedly.judge.paths import is_test
from doggedly.judge.runs import Policy
from doggedly.judge.verdict import Level, VerdictKeys
from doggedly.runtime.context import Context
from doggedly.runtime.prompts import Prompts
from doggedly.testrun import reports

_AFTER_FAILURE = "A try at that failed, and none of it was kept. The person then said:"

_FILE = re.compile(r"(?<![\w./-])((?:[A-Za-z_]\w*/)*[A-Za-z_]\w*\.py)\b")
_MAX_FILES = 20

PROMPTS = Prompts("doggedly.coding.solve")

_ATTEMPTS = 6
_SAMPLED_CALLS = 12
_MOST_TO_AGREE = 3
_NO_ENDLESS_LOOPS = "-o faulthandler_timeout=10 -o faulthandler_exit_on_timeout=true"


class SolveStart(TypedDict, total=False):
    request: Json
    given_tests: str | None
    first_run: str
    """Differs from the run's id in a fork, which must not write over the original's files."""
    follow_up: str
    """A person's reply, which is all that a later turn starts from."""


class SolveOutput(VerdictKeys, total=False):
    failure: str | None
    proof: Level
    files: list[str]
    """Relative to `out`."""
    attempts: int
    out: str
    outcome: Literal["done", "failed"]
    tests: list[str]
    tests_by: Literal["user", "examples", "model"]
    notes: list[str]
    sandbox: str
    base: str
    commit: str
    candidates: list[Json]
    differences: list[Json]
    tasks: list[Json]
    """A follow-up that failed. The files and `commit` are then still the accepted ones."""


class SolveState(SolveStart, SolveOutput, total=False):
    suite: Suite
    modules: list[str]
    """The files that the code is expected in."""
    frozen: str
    """The commit with the user's tests or the task's examples; `base` if the tester writes them."""
    sample: bool
    """A weak coder writes one file."""
    examples: str
    """The tests that were made of the task's examples."""
    later_tasks: list[str]
    plan: str
    result: FixOutput


def build() -> StateGraph[SolveState, Context, SolveStart, SolveOutput]:
    return (
        StateGraph(SolveState, Context, input_schema=SolveStart, output_schema=SolveOutput)
        .add_node("find_tests", find_tests)
        .add_node("plan", plan)
        .add_node("fix", fix)
        .add_node("deliver", deliver)
        .add_conditional_edges(START, first, ["find_tests", "fix"])
        .add_conditional_edges("find_tests", after_finding_tests, ["plan", "fix"])
        .add_edge("plan", "fix")
        .add_edge("fix", "deliver")
        .add_edge("deliver", END)
    )


def first(state: SolveState) -> str:
    return "fix" if state.get("follow_up") and "result" in state else "find_tests"


def after_finding_tests(state: SolveState) -> str:
    """Plan only if a tester and a coder need an agreed interface. Given tests already are one.

    A weak model is better off without its own plan.
    """
    return "plan" if state["tests_by"] == "model" and not state["sample"] else "fix"


# A person's reply to a `solve` run that has ended.


def accepted_result(state: SolveState) -> str | None:
    """Return the commit that an earlier turn delivered as a success."""
    return state["commit"] if state.get("outcome") == "done" or state.get("tasks") else None


def follow_up_request(state: SolveState) -> str:
    """Return what the person asks for. After a follow-up that failed, their words may only be a hint."""
    failed = [f"{task['description']}\n\n{_AFTER_FAILURE}" for task in state.get("tasks", ())]
    return " ".join([*failed, state["follow_up"]])


async def follow_up_start(state: SolveState, context: Context, first: FixInput) -> FixInput:
    """Build a reply's input: a hint for another try until code is accepted, and then a task on top of it."""
    result, said = state["result"], [*state.get("later_tasks", ()), follow_up_request(state)]
    base = accepted_result(state) or result["commit"]
    job = first["job"].copy()
    if result["failure"] and not accepted_result(state):
        tried = (
            FixInput(tests=result["tests"], carried=result["commit"]) if result["attempts"] else FixInput()
        )
        feedback = f"An earlier try failed. {result['failure']}"
        return first | tried | FixInput(job=job, hints=said, feedback=feedback)
    runner = (await open_session(context, None)).runner(state["suite"], job["name"])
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


# Which files new code belongs in.


def files_named_in(text: str) -> list[str]:
    paths = dict.fromkeys(_FILE.findall(text))
    return [path for path in paths if not is_test(path) and path != "setup.py"][:_MAX_FILES]


def files_imported_by(tests: str, task: str) -> list[str]:
    """The tests' imports that nothing installed provides, or that the task names as files."""
    named = {new_code.module_name(path): path for path in files_named_in(task)}
    modules = [name for name in new_code.imported(tests) if name in named or not _installed(name)]
    packages = {name.rpartition(".")[0] for name in [*modules, *named]}
    return [
        named.get(name) or name.replace(".", "/") + ("/__init__.py" if name in packages else ".py")
        for name in modules[:_MAX_FILES]
    ]


def _installed(module: str) -> bool:
    top = module.partition(".")[0]
    libraries = [folder for folder in sys.path if folder.endswith("-packages")]
    return top in sys.stdlib_module_names or PathFinder.find_spec(top, libraries) is not None


async def find_tests(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    """Choose the tests and modules, and check before any model call that the sandbox and checks can run."""
    context, task = runtime.context, state["request"]["task"]
    await context.services.sandbox.probe()
    repository = await context.services.repository(None)
    base = await repository.base()
    suite = await context.services.tests.detect(repository, base)
    assert suite, "new code is always tested with pytest"
    await (await open_session(context, None)).failed_check(
        "solve", base, state["request"]["check"], suite["environment"]
    )
    update = SolveState(base=base, frozen=base, suite=suite, plan="", tests_by="model")
    update["modules"] = files_named_in(task)
    if tests := state["given_tests"]:
        update |= {"tests_by": "user", "modules": files_imported_by(tests, task) or update["modules"]}
    elif found := examples.examples(task):
        tests, update["tests_by"] = new_code.as_tests(found), "examples"
        await context.emit("task", f"The task has {plural(len(found), 'example')} to test with.")
    update["sample"] = len(update["modules"]) < 2 and (await strategies.choose(context)).sample
    if update["tests_by"] == "examples":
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
    """Ask the planner for a plan in plain text, of which code reads only the file names."""
    context, task = runtime.context, state["request"]["task"]
    await context.emit("task", "The planner lays out the code.", role="planner")
    room = (await context.services.gateway.info("planner")).max_output
    reply = await context.complete("planner", PROMPTS("plan", task=task), temperature=0, max_output=room // 4)
    text = clip(reply.text.strip(), 6000) if reply.finish == "stop" else ""
    planned = files_named_in(text)
    modules = state["modules"] or (planned if len(planned) > 1 else [new_code.SOLUTION])
    return {"plan": text, "modules": modules}


async def fix(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    context, request = runtime.context, state["request"]
    candidates = request["candidates"]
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
        candidates=candidates,
        examples=state.get("examples", ""),
        more_tests=state["tests_by"] != "user" and not state["sample"],
    )
    start = FixInput(job=job, tests=state["frozen"], plan=state["plan"])
    if state.get("follow_up") and "result" in state:
        start = await follow_up_start(state, context, start)
    return {"result": await run_fix(context, start)}


async def deliver(state: SolveState, runtime: Runtime[Context]) -> SolveState:
    """Judge the result and write its files. It is safe to replay, as writing them again changes nothing."""
    context, result, out = runtime.context, state["result"], state["request"]["out"]
    repository = await context.services.repository(None)
    verdict = no_verdict()
    if not result["failure"]:
        survivors = await known_survivors(context, [result["evidence"]])
        policy = Policy(name="solve", suite=state["suite"], baseline=reports.no_tests(), survivors=survivors)
        verdict = await judge_in_run(context, None, state["base"], result["commit"], policy)
    broken = next((f"On the delivered code, {test} does not pass." for test in verdict["regressions"]), None)
    failure, later = result["failure"] or broken, bool(state.get("follow_up"))
    update = cast(SolveState, as_output(verdict) | report.output(result)) | SolveState(
        failure=failure,
        outcome="failed" if failure else "done",
        attempts=model_attempts(result["attempts"]) + (state.get("attempts", 0) if later else 0),
        notes=result["notes"],
        sandbox=context.services.sandbox.name,
    )
    place = f"{out}-{context.run_id}" if out and context.run_id != state["first_run"] else out
    if failure and (accepted := accepted_result(state)):
        attempt = {"id": "follow-up", "description": follow_up_request(state), "outcome": "failed"}
        update["tasks"] = [attempt | {"base": accepted, "commit": result["commit"]}]
        # Only a fork's folder still lacks the accepted files. Elsewhere, the user may have edited them.
        forked = state["out"] != place and Path(state["out"]).name != context.run_id
        return await _write_files(update, context, accepted, place) if forked else update
    tests = [path for path in await repository.files(result["tests"]) if is_test(path)]
    update |= SolveState(
        files=[path for path in await repository.files(result["commit"]) if path not in tests],
        tests=tests,
        tests_by="model" if result["authored"] else state["tests_by"],
        commit=result["commit"],
        later_tasks=[*state.get("later_tasks", ()), *([follow_up_request(state)] if later else ())],
    )
    if state.get("tasks"):
        update["tasks"] = []
    return await _write_files(update, context, result["commit"], place)


async def _write_files(update: SolveState, context: Context, commit: str, place: str | None) -> SolveState:
    repository = await context.services.repository(None)
    files = await repository.read(commit, await repository.files(commit), whole=True)
    folder, kept = await context.services.write_out(files, place)
    notes = [f"A file that was there is kept as {name}." for name in kept]
    return update | SolveState(out=folder, notes=[*update["notes"], *notes])
