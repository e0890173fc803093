"""`doggedly doctor`."""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import click

from doggedly.base import config, home
from doggedly.base.errors import Broken, DoggedlyError, ProviderError
from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.base.text import Json, one_line, plural
from doggedly.cli.options import Options, drive_options, given
from doggedly.cli.output import say, say_json
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.git.command import require_git
from doggedly.judge.verify import resolve_options
from doggedly.models.model import Request
from doggedly.models.opening import check_name, find_model, open_model
from doggedly.runtime.client.internal import InternalClient
from doggedly.sandbox import open_sandbox
from doggedly.testrun.diagnosis import cannot_run, partly_blocked
from doggedly.testrun.lint.check import Check
from doggedly.testrun.lint.runner import LintRunner, Readiness
from doggedly.testrun.session import scratch_session


@click.command()
@click.option("--call", is_flag=True, help="Also send each model one short request, which a provider bills.")
@click.option(
    "--repo", metavar="DIR", help="Also run this repository's tests, as `build` would at its start."
)
@click.option("--test", metavar="CMD", help="The test command. Default: detected.")
@click.option("--setup", metavar="CMD", help="Runs once before the tests, with the network.")
@click.option("--service", metavar="CMD", multiple=True, help="A server for the tests. Repeatable.")
@click.option("--readable", metavar="PATH", multiple=True, help="A read-only path for the tests. Repeatable.")
@click.option("--env", "variables", metavar="NAME[=VALUE]", multiple=True, help="For the tests. Repeatable.")
@drive_options
def doctor(call: bool, repo: str | None, options: Options, **choices: Any) -> None:
    """Check git, the sandbox, the model and the database. Exits 1 if any needs mending.

    Having no model is no failure, since `verify` needs none, unless you name one or give --call.
    """
    settings = config.settings(options.settings)
    checks: dict[str, Callable[[], Awaitable[str]]] = {
        "git": _git,
        "sandbox": lambda: _sandbox(settings),
        "model": lambda: _models(settings, call=call),
        "database": lambda: _database(options.db),
    }
    if request := given(repo=repo, **choices):
        checks["tests"] = lambda: _suite(request, options.settings)
    found = [asyncio.run(_examine(name, check)) for name, check in checks.items()]
    if request and found[-1]["ok"]:  # what stops the tests would only be reported twice
        found.insert(-1, asyncio.run(_examine("lint", lambda: _lint(request, options.settings))))
    healthy = all(each["ok"] for each in found)
    if options.as_json:
        say_json({"ok": healthy, "checks": found})
    else:
        for each in found:
            detail = each["detail"].replace("\n", "\n" + " " * 16)
            say(f"{'ok  ' if each['ok'] else 'FAIL'}  {each['name']:<8}  {detail}")
        if not request:
            say("To check a project's tests and linters too, run `doggedly doctor --repo .` in it.")
    sys.exit(0 if healthy else 1)


async def _examine(name: str, check: Callable[[], Awaitable[str]]) -> Json:
    try:
        return {"name": name, "ok": True, "detail": await check()}
    except (DoggedlyError, ProviderError) as error:
        return {"name": name, "ok": False, "detail": str(error)}


async def _git() -> str:
    require_git()
    return "installed, and recent enough"


async def _sandbox(settings: Settings) -> str:
    sandbox = open_sandbox(settings, home.home())
    await sandbox.probe()
    if sandbox.name == "none":
        return "none, as you chose: commands run unconfined"
    try:
        await sandbox.probe(network=True)
    except Broken as error:  # no failure, since most runs need no network
        return f"{sandbox.name} starts for tests, but --setup will not work. {error}"
    return f"{sandbox.name} starts"


async def _models(settings: Settings, *, call: bool) -> str:
    try:
        main = settings.model or (await find_model(settings))[0]
    except DoggedlyError as error:
        if call or settings.role_models or settings.base_url or settings.endpoints:
            raise
        return f"none, and `verify` needs none. For the agents:\n{error}"
    names = dict.fromkeys([main, *settings.role_models.values()])
    return "; ".join([await _model(name, settings, call=call) for name in names])


async def _model(name: str, settings: Settings, *, call: bool) -> str:
    from langchain_core.messages import HumanMessage

    check_name(name, settings)
    model = open_model(name, settings)
    try:
        info = await model.info()
        if call:
            await model.send(Request(role="assistant", messages=[HumanMessage("Say yes.")], max_output=16))
    finally:
        await model.close()
    tried = "it answers" if call else "not called; --call tries it"
    return f"{info.name}, {info.window:,} tokens, {'with' if info.tools else 'without'} tools ({tried})"


async def _database(url: str | None) -> str:
    async with InternalClient(db=url) as client:
        return f"{client.backend.description}, {plural(sum((await client.counts()).values()), 'run')}"


async def _suite(options: Json, flags: Json) -> str:
    """Run the repository's tests as a run would. Raises what would stop that run."""
    options, resolved = resolve_options(options, flags)
    async with scratch_session(home.home(), resolved.settings, options["repo"], Secrets(options)) as session:
        base = await session.repository.base()
        if (suite := await session.find_suite(base, options)) is None:
            raise Broken(f"No tests were found in {options['repo']}. Name the test command with --test.")
        report = await session.runner(suite, "baseline").run(base)
    if message := cannot_run(report):
        raise Broken(f"`{suite['command']}`: {message}")
    notes = [partly_blocked(report), *suite.get("notes", []), *await session.repository.warnings(base)]
    return " ".join([_summary(suite, report), *filter(None, notes)])


async def _lint(options: Json, flags: Json) -> str:
    """List the project's own checks. One that cannot run needs no mending, since it fails no change."""
    options, resolved = resolve_options(options, flags)
    if not resolved.settings.lint:
        return "switched off"
    async with scratch_session(home.home(), resolved.settings, options["repo"], Secrets(options)) as session:
        base = await session.repository.base()
        suite = await session.find_suite(base, options)
        runner = LintRunner(session, suite["environment"] if suite else {}, "baseline")
        survey = await runner.survey(base, await runner.find(base))
    lines = [session.repository.secrets.mask_all(_described(*each)) for each in survey]
    return "\n".join([f"{plural(len(survey), 'check')} of the project's own", *lines])


def _described(check: Check, ready: Readiness) -> str:
    gating = "gates CI" if check.gates else f"cannot fail a change ({check.place.advisory})"
    running = f"runs here, but decides nothing ({ready.differs})" if ready.differs else "runs here"
    running = f"cannot run here ({ready.cannot_run})" if ready.cannot_run else running
    return one_line(f"`{check}`, from {check.place.source}: {gating}; {running}", 600)


def _summary(suite: Suite, report: Report) -> str:
    if not report["named"]:
        return (
            f"`{suite['command']}` exits with {report['exit_code']} and names no tests, so no change can be "
            "`proven`. Have it write JUnit XML to {junit}."
        )
    counts = Counter(result["status"] for result in report["results"].values())
    tally = ", ".join(f"{counts[status]:,} {status}" for status in ("passed", "failed", "skipped"))
    red = [test for test, result in report["results"].items() if result["status"] == "failed"]
    why = report["results"][red[0]].get("message", "").partition("\n")[0][:200] if red else ""
    return f"`{suite['command']}`: {tally}." + (f" The first failure is {red[0]} ({why})." if red else "")
