"""Running a repository's tests as a run would, without making a run. For `doctor --repo`."""

import asyncio
from collections import Counter
from pathlib import Path

from doggedly.base import home as folders
from doggedly.base import locks
from doggedly.base.disk import disk_errors
from doggedly.base.errors import Broken
from doggedly.base.secrets import Secrets
from doggedly.base.text import Json
from doggedly.base.validation import parse
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.git import folder
from doggedly.git.repository import open_repository
from doggedly.judge import baseline
from doggedly.runtime import config
from doggedly.runtime.built_in import JUDGE
from doggedly.runtime.registry import Registry
from doggedly.sandbox import open_sandbox
from doggedly.testrun.diagnosis import cannot_run, partly_blocked
from doggedly.testrun.suites import Suites

LOCK = "doctor.lock"
OWNER = "(doctor)"
"""Of its work trees. No run can have this id."""


async def try_suite(request: Json, flags: Json) -> str:
    """What happened, for a person. Raises what would stop a run with these inputs and settings."""
    home, path = folders.home(), Path(request.get("repo", ".")).expanduser().resolve()
    agent = Registry().get(JUDGE)
    resolved = config.resolve(agent, flags, path)
    assert agent.input
    request = parse(agent.input, resolved.options | request, "The options").model_dump(mode="json")
    settings = resolved.settings.model_copy(update={"remote": None})
    repository = await open_repository(home, OWNER, str(path), settings, secrets=Secrets(request))
    tests = Suites(open_sandbox(settings, home, repository.secrets), home, settings)
    with disk_errors():
        async with locks.hold(home / LOCK):
            try:
                base = await repository.base()
                suite = await baseline.detect(tests, repository, base, request | {"repo": str(path)})
                if suite is None:
                    raise Broken(f"No tests were found in {path}. Name the test command with --test.")
                report = await tests.run(suite, repository, base, name="baseline")
            finally:
                await asyncio.to_thread(folder.remove_trees, home, OWNER)
    if message := cannot_run(report):
        raise Broken(f"`{suite['command']}`: {message}")
    notes = [partly_blocked(report), *suite.get("notes", []), *await repository.warnings(base)]
    return " ".join([_summary(suite, report), *filter(None, notes)])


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
