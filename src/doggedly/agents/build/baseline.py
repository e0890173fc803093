"""The first node: find the tests and run them on the untouched code."""

import re
from difflib import get_close_matches

from langgraph.runtime import Runtime

from doggedly.agents.build.state import BuildState
from doggedly.core.context import Context
from doggedly.core.errors import Broken, Failed
from doggedly.core.ports.tests import Report
from doggedly.core.text import clip, digest
from doggedly.loops.fix import trial
from doggedly.proof import reports

_MISSING_MODULE = re.compile(r"""(?:No module named|Cannot find (?:module|package)) ['"]([\w@-]+)""")
_HOW_TO_MEND = (
    "Mend the project's environment and resume, or start again with --test COMMAND, --setup COMMAND or "
    "--readable PATH."
)


async def baseline(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Whatever keeps the tests from running stops the run here, before any model is paid."""
    context, request, base = runtime.context, state["request"], state["base"]
    for note in state["notes"]:
        await context.emit("notice", note)
    await context.services.sandbox.probe()
    repository = await context.services.repository(state["repo"])
    suite = await context.services.tests.detect(
        repository,
        base,
        command=request["test"],
        setup=request["setup"],
        readable=request["readable"],
        variables=request["variables"],
    )
    update = BuildState(
        tested_by=suite, head=base, baseline=None, report=None, must_pass=[], plan=[], objection=None
    )
    if suite is None:
        if request["require_proof"] or request["must_pass"]:
            raise Failed("No tests were found, so nothing can be proven. Name the test command with --test.")
        await context.emit(
            "notice", "No tests were found, so nothing will be proven. --test names a command."
        )
        return update
    bench = trial.Bench(context=context, repository=repository, suite=suite, name="baseline")
    report = await _report(bench, state)
    await trial.failed_check(context, repository, bench.name, base, request["check"], suite["environment"])
    key = await bench.announce(f"Baseline, {suite['command']}", report)
    return update | {"baseline": key, "report": key, "must_pass": _resolve(request["must_pass"], report)}


async def _report(bench: trial.Bench, state: BuildState) -> Report:
    services, base = bench.context.services, state["base"]
    name = digest(["baseline", base, bench.suite, services.sandbox.name, bench.context.settings.image])
    report: Report | None = await services.records.recall(name)
    if report is not None:
        return report
    report = await bench.run(base)
    if report["problem"]:
        raise Broken(
            f"The tests cannot run. {report['problem']} {_HOW_TO_MEND}\n{clip(report['output'], 1500)}"
        )
    if not state["request"]["must_pass"] and (
        module := _missing_dependency(report, state["request"]["goal"])
    ):
        raise Broken(f"No test can run, because `{module}` cannot be imported. {_HOW_TO_MEND}")
    # A red test may come from something that the user is about to install.
    if not any(result.get("unloaded") for result in report["results"].values()):
        await services.records.remember(name, report)
    return report


def _missing_dependency(report: Report, goal: str) -> str | None:
    """Unless the goal names it: then it is what is to be built."""
    if reports.with_status(report, "passed"):
        return None
    found = [_MISSING_MODULE.search(result.get("message", "")) for result in report["results"].values()]
    modules = [match[1] for match in found if match and match[1].lower() not in goal.lower()]
    return modules[0] if modules and len(modules) == len(found) else None


def _resolve(names: list[str], report: Report) -> list[str]:
    if names and not report["named"]:
        raise Failed("--must-pass needs test names, and this test command gives only an exit code.")
    for name in names:
        if not reports.matching(report, name):
            close = get_close_matches(name, list(report["results"])[:5000], n=3, cutoff=0.4)
            hint = f" The closest: {', '.join(close)}." if close else ""
            raise Failed(f"--must-pass names `{name}`, and the suite has no such test.{hint}")
    found = list(dict.fromkeys(test for name in names for test in reports.matching(report, name)))
    if found and all(report["results"][test]["status"] == "skipped" for test in found):
        raise Failed("The tests of --must-pass are skipped, so they can show nothing. Remove the skip first.")
    return [test for test in found if report["results"][test]["status"] != "skipped"]
