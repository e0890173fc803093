"""The first node: find the tests and run them on the untouched code."""

from langgraph.runtime import Runtime

from doggedly.agents.build.state import BuildState
from doggedly.core.context import Context
from doggedly.core.errors import Broken, Failed
from doggedly.judge import baseline as baselines
from doggedly.judge.checks import failed_check
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.loops.fix.tooling import linting
from doggedly.loops.fix.tooling.linters import Linter
from doggedly.proof import diagnosis


async def baseline(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    for note in state["notes"]:
        await runtime.context.emit("notice", note)
    hint = [state["follow_up"]] if state.get("follow_up") else []
    return await test_base(state, runtime.context) | {"plan": [], "objection": None, "later_goals": hint}


async def test_base(state: BuildState, context: Context) -> BuildState:
    """Whatever keeps the tests from running stops the run here, before any model is paid."""
    request, base = state["request"], state["base"]
    repository = await context.services.repository(state["repo"])
    linters: list[Linter] = []
    hooks: list[str] = []
    if request.get("lint") and state.get("version", 1) > 1:
        linters, hooks = await linting.find(repository, base, baselines.project_folder(repository, request))
    # Named as checks, so that the sandbox gets the programs that the user's shell has.
    programs = [linter["command"] for linter in linters]
    suite = await baselines.find_suite(
        context, repository, base, request | {"check": [*request["check"], *programs]}
    )
    update = BuildState(
        tested_by=suite, base_tested_by=suite, head=base, baseline=None, report=None, must_pass=[]
    )
    if suite is None:
        if request["require_proof"] or request["must_pass"]:
            raise Failed("No tests were found, so nothing can be proven. Name the test command with --test.")
        await context.emit(
            "notice", "No tests were found, so nothing will be proven. --test names a command."
        )
        return update
    runner = SuiteRunner(context=context, repository=repository, suite=suite, name="baseline")
    report = await baselines.baseline(runner, base)
    if (report["problem"] or not request["must_pass"]) and (
        why := diagnosis.cannot_run(report, goal=request["goal"])
    ):
        raise Broken(why)
    if blocked := diagnosis.partly_blocked(report):
        await context.emit("notice", blocked)
    await failed_check(context, repository, runner.name, base, request["check"], suite["environment"])
    key = await runner.announce(f"Baseline, {suite['command']}", report, always=True)
    found = await linting.installed(context, repository, base, linters, suite["environment"])
    update |= {
        "linters": found,
        "not_linted": [*(each["name"] for each in linters if each not in found), *hooks],
    }
    return update | {
        "baseline": key,
        "report": key,
        "must_pass": baselines.named_tests(request["must_pass"], report),
    }
