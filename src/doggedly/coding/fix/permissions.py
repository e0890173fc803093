"""What a role may do only once a person allows it: change how tests run, or add a dependency."""

from langgraph.runtime import Runtime

from doggedly.base.errors import Broken, Failed, ToolError
from doggedly.base.text import Json, clip, one_line
from doggedly.coding.fix.state import FixState, Request
from doggedly.coding.fix.tooling import packages
from doggedly.coding.judging import open_session
from doggedly.coding.tools import names_in
from doggedly.judge.change import safe_diff
from doggedly.runtime.context import Context
from doggedly.testrun.session import tested_otherwise

_MAX_REQUESTS = 8


def dependency_request(role: str, arguments: Json) -> Request:
    names, why = names_in(arguments.get("packages")), str(arguments.get("reason", ""))
    return Request(kind="dependency", role=role, names=names, why=why, dev=arguments.get("dev") is True)


async def hear_request(state: FixState, runtime: Runtime[Context]) -> FixState:
    request, count = state["request"], state.get("requests", 0) + 1
    assert request
    if count > _MAX_REQUESTS:
        return {"request": None, "failure": f"It asked for permission more than {_MAX_REQUESTS} times."}
    allow = _allow_settings if request["kind"] == "settings" else _allow_dependency
    return await allow(runtime.context, state, request) | {"request": None, "requests": count}


async def _allow_settings(context: Context, state: FixState, request: Request) -> FixState:
    """On a no, `check` refuses the change as it does any other."""
    job, paths = state["job"], request["names"]
    repository = await context.services.repository(job["repo"])
    change = await repository.restore(state["tests"], state["commit"], paths)
    diff = await safe_diff(repository, state["tests"], change)
    answer = await context.ask(
        f"Allow `{job['name']}` to change how the project is tested, in {one_line(', '.join(paths), 200)}?",
        kind="settings",
        detail=f"The coder says: {clip(request['why'], 2000)}\n\n{clip(diff, 20_000)}\n"
        "The old tests must still pass under the old settings. A note is passed on either way.",
    )
    hints = [*state["hints"], answer.note] if answer.note else state["hints"]
    if not answer.approved:
        return {"hints": hints, "settings_refused": True}
    job = job | {"approved": job.get("approved", {}) | dict.fromkeys(paths, state["commit"])}
    update = FixState(
        hints=hints, notes=[*state["notes"], f"A person approved the change to {', '.join(paths)}."]
    )
    suite = await (await open_session(context, job["repo"])).find_suite(state["commit"], job["options"])
    if suite and (old := tested_otherwise(job.get("old_suite") or job["suite"], suite)):
        job |= {"suite": suite, "environment": suite["environment"], "old_suite": old}
        update["suite"] = suite
    return update | {"job": job}


async def _allow_dependency(context: Context, state: FixState, request: Request) -> FixState:
    job, names, is_tester = state["job"], request["names"], request["role"] == "tester"
    repository, commit = (
        await context.services.repository(job["repo"]),
        state["draft"] if is_tester else state["commit"],
    )
    assert job["suite"]

    def told(message: str) -> FixState:
        return (
            {"objection": message} if is_tester else {"feedback": f"{message}\n\n{state['feedback']}".strip()}
        )

    try:
        install = packages.plan(job["suite"], await repository.files(commit), names, dev=request["dev"])
    except ToolError as error:
        return told(f"Nothing was installed. {error}")
    answer = await context.ask(
        f"Install {one_line(', '.join(names), 200)} for `{job['name']}`?",
        kind="dependency",
        detail=f"The {request['role']} says: {clip(request['why'], 2000)}\n\n    {install.command}\n\n"
        "That runs in the sandbox with the network, in a copy of your environment. Yours is not changed.",
    )
    if not answer.approved:
        return told(f"A person refused {', '.join(names)}. Do without it, or give up. {answer.note}".strip())
    if job.get("offline"):
        raise Failed("The recorded run installed a package here, and a replay does not use the network.")
    await context.emit("task", f"Installing: {install.command}")
    try:
        suite, updated = await packages.install(context, job, commit, install)
    except Broken as error:
        return told(f"The install failed, so nothing was added.\n{clip(str(error), 2000)}")
    written = [change.path for change in await repository.changes(commit, updated)]
    job = job | {
        "suite": suite,
        "environment": suite["environment"],
        "installed": [*job.get("installed", ()), *map(packages.name_of, names)],
        "approved": job.get("approved", {}) | dict.fromkeys(written, updated),
    }
    declared = (
        f"{', '.join(written)} updated."
        if written
        else "The coder declares it among the project's dependencies."
    )
    note = f"A person approved `{install.command}`. Your own environment lacks it until you install it."
    update = FixState(job=job, suite=suite, notes=[*state["notes"], note])
    update |= FixState(draft=updated) if is_tester else FixState(commit=updated)
    return update | told(f"{', '.join(names)} installed. {declared} Carry on. {answer.note}".strip())
