"""What is wrong with an attempt before any test runs."""

import re
from collections.abc import Sequence

from langgraph.runtime import Runtime

from doggedly.base.text import clip, one_line
from doggedly.coding import python_syntax
from doggedly.coding.editing.guards import stopped_parsing
from doggedly.coding.fix import attempts, task
from doggedly.coding.fix.state import FixState, Request, model_attempts
from doggedly.coding.fix.tooling import linting
from doggedly.coding.judging import open_session
from doggedly.ecosystems import language_of
from doggedly.git.changes import FileChange
from doggedly.git.repository import Repository
from doggedly.judge import protection
from doggedly.judge.paths import is_documentation
from doggedly.judge.protection import Violation
from doggedly.judge.receipt import shortened
from doggedly.runtime.context import Context

_CONFLICT = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)
_UNCHANGED = "Nothing was changed"
_WAYS_ROUND = (
    "If the task makes old tests wrong, name them in `finish` as `outdated_tests`. If it needs other test "
    "settings, say why as `test_settings`."
)


async def check(state: FixState, runtime: Runtime[Context]) -> FixState:
    """Decided on the diff, so it does not matter whether a tool or the shell made the change."""
    context, job = runtime.context, state["job"]
    if not state["pending"]:
        return {}
    repository = await context.services.repository(job["repo"])
    changes = await repository.changes(state["tests"], state["commit"])
    command = await task.commands(repository, job)
    guarded = await task.unapproved(repository, job, changes)
    violations = protection.coder_violations(guarded, frozen=await _frozen(state, context), command=command)
    if request := _settings_request(state, guarded, violations, command):
        return {"request": request}
    if _is_only_new_tests(state, changes, violations):
        return {"tests": state["commit"], "draft": state["commit"], "authored": True}
    undone = sorted({violation.path for violation in violations})
    commit = await repository.restore(state["commit"], state["tests"], undone) if undone else state["commit"]
    commit = await linting.formatted(context, job, state["tests"], commit)
    dropped = [
        f"Left out of the branch: {each.path}, which {each.why}." for each in violations if each.harmless
    ]
    update = FixState(commit=commit, notes=list(dict.fromkeys([*state["notes"], *dropped])))
    kept = [change for change in changes if change.path not in undone]
    problem = await _problem(state | update, context, repository, kept, violations)
    if problem is None:
        return update | await _lint(state | update, context)
    title, detail = problem
    headline = f"{title}." if title == _UNCHANGED else f"{title}: {one_line(detail, 200)}"
    advice = [_WAYS_ROUND] if len(dropped) < len(violations) and job["repo"] else []
    feedback = "\n".join([f"{title}:\n{detail}", *dropped, *advice])
    failure = await attempts.failed(state | update, context, headline, feedback)
    return (
        update | failure | {"mend": bool(kept) and len(dropped) == len(violations) and title.startswith("`")}
    )


async def _problem(
    state: FixState,
    context: Context,
    repository: Repository,
    changes: Sequence[FileChange],
    violations: list[Violation],
) -> tuple[str, str] | None:
    job = state["job"]
    if refused := [f"{each.path} {each.why}" for each in violations if not each.harmless]:
        return "It changed tests or how they run, and that was undone", "\n".join(refused)
    if not changes and state["by_model"]:
        return _UNCHANGED, state["feedback"].removeprefix(f"{_UNCHANGED}:\n")
    found = [*_conflicts(changes), *python_syntax.problems(changes, syntax=job["repo"] is None)]
    if found := found or _unparsed(changes):
        carried = "" if state["by_model"] else f"\n\n{state['feedback']}"
        return "Static checks failed", "\n".join(found) + carried
    if undeclared := await _undeclared(state, repository):
        return "A new dependency is not declared", f"Add {undeclared} to the project's list of dependencies."
    commit = state["commit"]
    if job["checks"] and job["repo"] is None:
        # The coder cannot mend what a linter thinks of the frozen tests.
        commit = await repository.restore(commit, job["base"], sorted(await _frozen(state, context)))
    session = await open_session(context, job["repo"])
    failing = await session.failed_check(job["name"], commit, job["checks"], job["environment"])
    return failing and (f"`{failing[0]}` failed", clip(failing[1], 4000))


async def _lint(state: FixState, context: Context) -> FixState:
    """New findings go to their author once, and to the coder again while they would fail CI.

    What is left goes into the receipt, and is judged with the whole branch.
    """
    job, told = state["job"], state.get("linted", [])
    outcomes = await linting.outcomes(context, job, state["commit"])
    found = [(outcome.check.tool.name, each) for outcome in outcomes for each in outcome.new]
    tests = await _frozen(state, context) if found else set()
    lines = {
        role: [
            f"{each.file}:{each.line or 1}: {tool}: {each.message}"
            for tool, each in found
            if (each.file in tests) == (role == "tester")
        ]
        for role in ("coder", "tester")
    }
    update = FixState(
        lint_notes=[f"New lint finding: {line}" for line in shortened([*lines["coder"], *lines["tester"]])]
    )
    fails_ci = any(each.file not in tests for outcome in outcomes for each in outcome.failing)
    is_due = fails_ci or "coder" not in told
    if lines["coder"] and is_due and model_attempts(state["attempts"]) + 1 < job["attempts"]:
        listed = clip("\n".join(lines["coder"]), 4000)
        headline, feedback = (
            f"New lint findings: {one_line(listed, 200)}",
            f"The project's linters say:\n{listed}",
        )
        return (
            update
            | await attempts.failed(state, context, headline, feedback)
            | {"linted": [*told, "coder"], "mend": True}
        )
    if lines["tester"] and "tester" not in told and job["more_tests"] and not job.get("competing"):
        listed = clip("\n".join(lines["tester"]), 4000)
        message = f"The project's linters say this of the tests. Mend it, and keep what they check:\n{listed}"
        return update | attempts.to_tester(state, "update", message) | {"linted": [*told, "tester"]}
    return update


async def _undeclared(state: FixState, repository: Repository) -> str:
    job = state["job"]
    if not job.get("installed"):
        return ""
    changes = await repository.changes(job["base"], state["commit"])
    lists = [
        each
        for each in changes
        if not (language_of(each.path) or is_documentation(each.path)) or each.path.endswith("setup.py")
    ]
    text = b"\n".join(each.new or b"" for each in lists).lower().replace(b"_", b"-")
    return ", ".join(name for name in job["installed"] if name.lower().replace("_", "-").encode() not in text)


def _settings_request(
    state: FixState, changes: Sequence[FileChange], violations: list[Violation], command: str
) -> Request | None:
    """A person is asked if the coder gave a reason, or if the plan lists the files."""
    job, refused = state["job"], {violation.path for violation in violations}
    paths = [
        change.path
        for change in changes
        if change.path in refused
        and (protection.settings_finding(change, command) or protection.changes_hooks(change))
    ]
    said = state.get("settings_reason")
    why = (said and f"The coder says: {said}") or (
        "The plan lists these files." if set(paths) <= set(job["files"]) else ""
    )
    if not paths or not why or state.get("settings_refused") or "options" not in job:
        return None
    return Request(kind="settings", role="coder", why=why, names=paths)


def _is_only_new_tests(state: FixState, changes: Sequence[FileChange], violations: list[Violation]) -> bool:
    """Where no tester went first and no behaviour is to change, new tests are the work itself."""
    job = state["job"]
    plain = bool(changes) and len(violations) == len(changes) and all(each.harmless for each in violations)
    return plain and not (job["behaviour"] or job["tester"])


async def _frozen(state: FixState, context: Context) -> set[str]:
    job = state["job"]
    repository = await context.services.repository(job["repo"])
    known = (await context.services.records.get(job["baseline"]))["results"] if job["baseline"] else {}
    written = {change.path for change in await repository.changes(job["base"], state["tests"])}
    return {*(result["file"] for result in known.values()), *written} - {"", *job.get("approved", {})}


def _conflicts(changes: Sequence[FileChange]) -> list[str]:
    return [
        f"{change.path}: has merge conflict markers"
        for change in changes
        if len(_CONFLICT.findall(change.new or b"")) > len(_CONFLICT.findall(change.old or b""))
    ]


def _unparsed(changes: Sequence[FileChange]) -> list[str]:
    """Of data files. Code is left to its tests, since its language may be newer than our parser."""
    data = [
        each for each in changes if each.old and each.new and not each.link and not language_of(each.path)
    ]
    return [why for each in data if (why := stopped_parsing(each.path, each.old, each.new or b""))]
