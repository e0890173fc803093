"""Running the project's formatters and linters on the files that a task changed."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Sequence

from doggedly.base.encoding import decode
from doggedly.base.text import one_line
from doggedly.coding.fix.state import FixTask
from doggedly.coding.fix.tooling import linters
from doggedly.coding.fix.tooling.linters import Finding, Linter
from doggedly.git.repository import Repository
from doggedly.judge.paths import is_test_data
from doggedly.runtime.context import Context
from doggedly.sandbox.environment import Completed, Environment, in_folder

_MAX_FILES = 500


async def find(repository: Repository, commit: str, folder: str) -> tuple[list[Linter], list[str]]:
    """As `linters.configured`, from the settings in the project's folder and at the top."""
    places = list(dict.fromkeys(["", folder.strip(".")]))
    files = [posixpath.split(path) for path in await repository.files(commit)]
    read = await repository.read(
        commit, [posixpath.join(top, name) for top in places for name in linters.MANIFESTS]
    )
    manifests = {posixpath.basename(path): decode(data) for path, data in read.items()}
    return linters.configured([name for top, name in files if top in places], manifests)


async def installed(
    context: Context, repository: Repository, commit: str, found: list[Linter], environment: Environment
) -> list[Linter]:
    programs = sorted({linter["command"].split()[0] for linter in found})
    if not programs:
        return []
    ask = f"for program in {' '.join(programs)}; do command -v $program >/dev/null && echo $program; done"
    done = await context.services.sandbox.run(
        ask, await repository.export("baseline", commit), _plain(environment)
    )
    return [linter for linter in found if linter["command"].split()[0] in done.output.split()]


async def formatted(context: Context, job: FixTask, since: str, commit: str) -> str:
    """The commit, with the files that changed `since` formatted.

    A file that the formatter would have changed before the task is left alone, to keep the diff to the point.
    """
    formatters = [linter for linter in job.get("linters", ()) if linter["formats"]]
    repository = await context.services.repository(job["repo"])
    for linter in formatters:
        paths = _wanted(linter, [each.path for each in await repository.changes(since, commit) if each.new])
        if not paths or (result := await _format(context, job, linter, commit, paths)) == commit:
            continue
        changed = [change.path for change in await repository.changes(commit, result)]
        old = list(await repository.read(job["base"], changed))
        before = await _format(context, job, linter, job["base"], old) if old else job["base"]
        untidy = [change.path for change in await repository.changes(job["base"], before)]
        commit = await repository.restore(result, commit, untidy) if untidy else result
    return commit


async def new_findings(context: Context, job: FixTask, commit: str) -> tuple[list[Finding], list[str]]:
    """What the linters say of `commit` and did not say of the base; and notes on those that broke."""
    repository = await context.services.repository(job["repo"])
    changes = [change for change in await repository.changes(job["base"], commit) if change.new]
    found, notes = [], []
    for linter in (each for each in job.get("linters", ()) if not each["formats"]):
        if not (paths := _wanted(linter, [change.path for change in changes])):
            continue
        done = await _run(context, job, linter, commit, paths)
        now = linters.findings(done.output, paths)
        if done.exit_code and not now:
            notes.append(
                f"{linter['name']} gave no findings that could be read: {one_line(done.output, 200)}"
            )
        old = [change.path for change in changes if change.old and change.path in {each.path for each in now}]
        before = (
            linters.findings((await _run(context, job, linter, job["base"], old)).output, old) if old else []
        )
        known = Counter(map(_kind, before))
        for finding in now:
            known[_kind(finding)] -= 1
            found += [finding] if known[_kind(finding)] < 0 else []
    return found, notes


def _kind(finding: Finding) -> tuple[str, str]:
    return finding.path, re.sub(r"\d+", "", finding.message)


def _wanted(linter: Linter, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if path.endswith(tuple(linter["suffixes"])) and not is_test_data(path)][
        :_MAX_FILES
    ]


def _plain(environment: Environment) -> Environment:
    return environment | {"services": []}


def _command(job: FixTask, linter: Linter, paths: Sequence[str]) -> str:
    folder = job["environment"].get("folder") or "."
    files = (shlex.quote(f"./{posixpath.relpath(path, folder)}") for path in paths)
    return in_folder(f"{linter['command']} {' '.join(files)}", job["environment"])


async def _run(
    context: Context, job: FixTask, linter: Linter, commit: str, paths: Sequence[str]
) -> Completed:
    tree = await (await context.services.repository(job["repo"])).export(job["name"], commit)
    return await context.services.sandbox.run(_command(job, linter, paths), tree, _plain(job["environment"]))


async def _format(context: Context, job: FixTask, linter: Linter, commit: str, paths: Sequence[str]) -> str:
    tree = await (await context.services.repository(job["repo"])).tree(f"{job['name']}-format", commit)
    await context.services.sandbox.run(_command(job, linter, paths), tree.path, _plain(job["environment"]))
    result = await tree.commit()
    return await (await context.services.repository(job["repo"])).restore(commit, result, paths)
