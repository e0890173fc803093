"""Finding out whether the candidates that pass also behave alike."""

import ast
import posixpath
import re
from pathlib import PurePosixPath

from langgraph.runtime import Runtime

from doggedly.base.encoding import decode
from doggedly.base.text import clip, first_line, one_line, plural
from doggedly.coding.fix import attempts, task
from doggedly.coding.fix.author import PROMPTS
from doggedly.coding.fix.candidates import behaviour, probes, ranking, report, seeds
from doggedly.coding.fix.state import Candidate, Difference, FixState, entries_with
from doggedly.git.repository import Repository
from doggedly.judge.change import safe_diff
from doggedly.runtime.context import Context

_DIFFS_CHARS = 24_000
_UNFINISHED = behaviour.Outcome("raises", "no result")


async def compare(state: FixState, runtime: Runtime[Context]) -> FixState:
    """By running them on more inputs where that can be done, and otherwise by asking the tester."""
    context, job, passed = runtime.context, state["job"], entries_with(state, "passed")
    repository = await context.services.repository(job["repo"])
    trees = {each["number"]: await repository.tree_id(each["work"]["commit"]) for each in passed}
    if len(set(trees.values())) < 2:
        same = ["The candidates that passed wrote the same code."] if len(passed) > 1 else []
        return _with_agreement(passed, [ranking.agreeing(trees)]) | {"comparison": same}
    update = await _probe(state, context, repository, passed)
    for line in report.comparison(state | update):
        await context.emit("task", line)
    if update and not update["differences"]:
        return update
    update = update or _with_agreement(passed, [ranking.agreeing(trees)])
    if not job["more_tests"]:
        return {"comparison": ["The behaviour of the candidates was not compared beyond the tests."]} | update
    distinct = {trees[each["number"]]: each for each in reversed(passed)}.values()
    diffs = {
        each["number"]: clip(
            await safe_diff(repository, state["tests"], each["work"]["commit"]), _DIFFS_CHARS // len(distinct)
        )
        for each in distinct
    }
    lines = [report.difference(each) for each in update.get("differences", ())]
    leader = ranking.ranked(update["entries"].values())[0]
    message = PROMPTS("compare", diffs=diffs, differences=lines, shown=leader["number"])
    return update | attempts.to_tester(state, "compare", message) | {"commit": leader["work"]["commit"]}


async def _probe(
    state: FixState, context: Context, repository: Repository, passed: list[Candidate]
) -> FixState:
    """Nothing, if the tests make no call that can be varied and that gives a plain value."""
    job = state["job"]
    # A project's functions may delete or send things, and these arguments are made up.
    if job["repo"] and context.services.sandbox.name == "none":
        return {}
    found, imports, folders = await _seeds(state, repository, passed[0]["work"]["commit"])
    near = probes.variations(found)
    if not (calls := list(dict.fromkeys([*near, *probes.edges(found)]))):
        return {}
    source, seen = behaviour.script(imports, calls, folders), {}
    for each in passed:
        outcomes = await behaviour.observe(context, job, each["work"]["commit"], source)
        seen[each["number"]] = [*outcomes, *[_UNFINISHED] * len(calls)][: len(calls)]
    if not any(outcome.telling for outcomes in seen.values() for outcome in outcomes):
        return {}
    digests = {number: [outcome.digest for outcome in outcomes] for number, outcomes in seen.items()}
    # Right versions may differ at the edges, so ordinary inputs count first.
    ordinary = {number: each[: len(near)] for number, each in digests.items()}
    differences = ranking.differences(calls, seen)
    alike = f"The candidates that passed behaved alike on {plural(len(calls), 'other input')}."
    return _with_agreement(passed, [ranking.agreeing(ordinary), ranking.agreeing(digests)]) | {
        "differences": differences,
        "comparison": [] if differences else [alike],
    }


async def _seeds(
    state: FixState, repository: Repository, commit: str
) -> tuple[list[seeds.Seed], list[str], list[str]]:
    """The calls in the task's tests, with the imports and the folders on the path that they need."""
    target, folder = state["target"], state["job"]["environment"].get("folder") or "."
    files = await repository.read(commit, [path for path in target["files"] if path.endswith(".py")])
    sources = [PurePosixPath(path) for path in await repository.files(commit) if path.endswith(".py")]
    modules = {part for path in sources for part in path.with_suffix("").parts}
    wanted = {word for test in target["red"] for word in re.findall(r"\w+", test)}
    tests = [decode(data) for data in files.values()]
    return (
        [seed for text in tests for seed in seeds.of_tests(text, modules, wanted)],
        [ast.unparse(node) for text in tests for node in seeds.imports(text, modules)],
        ["src", *(posixpath.relpath(f"/{posixpath.dirname(path)}", f"/{folder}") for path in files)],
    )


def _with_agreement(passed: list[Candidate], counts: list[dict[int, int]]) -> FixState:
    return {
        "entries": {
            str(each["number"]): each | {"agreeing": [count[each["number"]] for count in counts]}
            for each in passed
        }
    }


async def settle(state: FixState, context: Context, refusal: str | None) -> FixState:
    """Keeps the tester's draft if it tells the candidates apart. Those that fail it are out."""
    update = FixState(objection=None, errand=None, drafts=0, draft=state["tests"])
    if state["draft"] == state["tests"]:
        note = f"The tester compared them, and changed no test. It says: {one_line(state['said'], 500)}"
    elif refusal:
        note = f"The tester's tests of the candidates were left out. {one_line(refusal, 300)}"
    else:
        found, note = await _try_draft(state, context)
        update |= found
    await context.emit("task", note)
    update["comparison"] = [*state.get("comparison", ()), note.strip()]
    return update


async def _try_draft(state: FixState, context: Context) -> tuple[FixState, str]:
    job, passed = state["job"], entries_with(state, "passed")
    repository = await context.services.repository(job["repo"])
    failures: dict[int, dict[str, str]] = {}
    for each in passed:
        commit = await task.work_on(repository, state | {"commit": each["work"]["commit"]}, state["draft"])
        verdict = await task.judge_task(context, job, commit, expected=state["target"]["red"], thorough=False)
        failures[each["number"]] = verdict["regressions"]
    differences = [*state.get("differences", ()), *_differences(failures)]
    if not any(failures.values()):
        return {}, "The tester wrote tests to tell the candidates apart, and all passed. They were left out."
    if all(failures.values()):
        test, why = next(iter(failures[passed[0]["number"]].items()))
        return {"differences": differences}, (
            "No candidate passes all of the tester's further tests, so they were left out. Either they or "
            f"the code are wrong: {test}: {one_line(first_line(why), 200)}"
        )
    out = {
        str(each["number"]): each
        | {"outcome": "failed", "reason": f"It fails the further test {min(failed)}."}
        for each in passed
        if (failed := failures[each["number"]])
    }
    kept = FixState(tests=state["draft"], draft=state["draft"], authored=True, differences=differences)
    return kept | {"entries": out}, "The tester added tests that tell the candidates apart."


def _differences(failures: dict[int, dict[str, str]]) -> list[Difference]:
    tests = sorted({test for failed in failures.values() for test in failed})
    passes, fails = behaviour.Outcome("passes", "passes"), behaviour.Outcome("fails", "fails")
    seen = {number: [fails if test in own else passes for test in tests] for number, own in failures.items()}
    return ranking.differences(tests, seen)
