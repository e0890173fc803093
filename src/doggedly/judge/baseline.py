"""Finding a repository's suite, and its results on the untouched code."""

import os
from difflib import get_close_matches

from doggedly.base.errors import Failed
from doggedly.base.text import Json, digest
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.git.repository import Repository
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.runtime.context import Context
from doggedly.testrun import reports
from doggedly.testrun.suites import Suites


async def find_suite(context: Context, repository: Repository, commit: str, request: Json) -> Suite | None:
    """`request` holds the TestOptions."""
    await context.services.sandbox.probe()
    suite = await detect(context.services.tests, repository, commit, request)
    for note in suite.get("notes", []) if suite else []:
        await context.services.journal.notice(note)
    return suite


async def detect(tests: Suites, repository: Repository, commit: str, request: Json) -> Suite | None:
    return await tests.detect(
        repository,
        commit,
        command=request["test"],
        setup=request["setup"],
        readable=request["readable"],
        variables=request["variables"],
        services=request.get("service", []),
        checks=request["check"],
        folder=project_folder(repository, request),
    )


def project_folder(repository: Repository, request: Json) -> str:
    """Where `--repo` points, within the repository."""
    if not repository.path or not os.path.exists(request["repo"]):
        return ""
    return os.path.relpath(os.path.realpath(request["repo"]), repository.path)


def tested_otherwise(old: Suite | None, new: Suite | None) -> Suite | None:
    """The old way of testing in the new environment, if a change has brought in another way."""
    if not old or not new or (old["runner"], old["command"]) == (new["runner"], new["command"]):
        return None
    return new | {"runner": old["runner"], "command": old["command"]}


async def baseline(runner: SuiteRunner, commit: str) -> Report:
    """Shared by all runs on the same commit and environment."""
    services = runner.context.services
    name = digest(["base report", commit, runner.suite, services.sandbox.name, runner.context.settings.image])
    report: Report | None = await services.records.recall(name)
    if report is None:
        runner.say(f"Running the tests on the untouched code: {runner.suite['command']}")
        report = await runner.run(commit)
        # A file that does not load may want something that the user is about to install.
        whole = not any(result.get("unloaded") for result in report["results"].values())
        if (
            whole
            and not report["problem"]
            and (reports.with_status(report, "passed") or not report["exit_code"])
        ):
            await services.records.remember(name, report)
    return report


def named_tests(names: list[str], report: Report) -> list[str]:
    """The ids that the user's `--must-pass` names stand for."""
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
