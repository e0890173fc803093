"""Finding a project's checks: in its CI first, and then in its hooks, scripts and settings."""

import asyncio
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from doggedly.base.encoding import decode, is_binary
from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.javascript import package_scripts
from doggedly.git.repository import Repository
from doggedly.testrun.lint import pre_commit, versions, workflows
from doggedly.testrun.lint.check import Check, Place, Project
from doggedly.testrun.lint.commands import in_script

_NOT_IN_CI = "no workflow was seen to run it on pushes or pull requests"
_UNCONFINED = (
    "its command comes from the repository, and there is no sandbox. To run it, name it with --check"
)
_CHECKING = re.compile(r"lint|check|type|tsc|format|fmt|style|prettier|^test$")
_MAX_PASSES = 12
_MAX_CHECKS = 200


@dataclass(frozen=True)
class Found:
    checks: list[Check]
    """Those that gate come first. One command may be listed again, with another version or trigger."""
    packages: dict[str, dict[str, str]]
    """For the folder of each check, the versions that the project declares."""
    other_hooks: list[str]


async def find(repository: Repository, commit: str, folder: str = "", *, confined: bool = True) -> Found:
    """`folder` is the project's. Unless commands are `confined`, none that the repository wrote may run."""
    project = Project(frozenset(await repository.files(commit)))
    for _ in range(_MAX_PASSES):
        found = await asyncio.to_thread(in_project, project, folder, confined=confined)
        if not project.wanted:
            break
        files = await repository.read(commit, sorted(project.wanted))
        texts = {
            path: decode(data).replace("\r\n", "\n") for path, data in files.items() if not is_binary(data)
        }
        project = Project(project.files, dict.fromkeys(project.wanted, "") | texts | project.texts)
    return found


def in_project(project: Project, folder: str = "", *, confined: bool = True) -> Found:
    in_ci = sorted(workflows.checks(project), key=lambda check: (not check.gates, check.rewrites))
    checks: list[Check] = []
    for check in [*in_ci, *_outside_ci(project, folder)]:
        same_tool = [each for each in checks if each.name == check.name]
        is_other_use = check.place.advisory != _NOT_IN_CI and not check.rewrites
        if not same_tool or (is_other_use and all(_use(check) != _use(each) for each in same_tool)):
            checks.append(check)
        if len(checks) == _MAX_CHECKS:
            break
    if not confined:
        checks = [replace(check, blocked=_UNCONFINED) for check in checks]
    # Settings that a called tool reads say nothing of another, such as `ruff format` beside `ruff check`.
    taken = {glob for each in checks if not each.blocked for glob in each.tool.files}
    for check in _by_settings(project, folder):
        names = {each.tool.name for each in checks if not each.blocked}
        if not {check.tool.name, check.tool.yields_to} & names and taken.isdisjoint(check.tool.files):
            checks.append(check)
    packages = {each: versions.declared(project, each) for each in {check.place.folder for check in checks}}
    return Found(checks, packages, list(dict.fromkeys(project.other_hooks)))


def _use(check: Check) -> object:
    place = check.place
    return check.key, check.gates and (place.pins, place.triggers, place.isolated)


def _outside_ci(project: Project, folder: str) -> Iterator[Check]:
    place = Place(source=pre_commit.SETTINGS, advisory=_NOT_IN_CI)
    yield from in_script(project, "pre-commit run --all-files", place)
    for top in dict.fromkeys([folder, ""]):
        source = posixpath.join(top, "package.json")
        names = filter(_CHECKING.search, package_scripts(project.read(source)))
        place = Place(source=source, folder=top, advisory=_NOT_IN_CI)
        found = [c for name in names for c in in_script(project, f"npm run {shlex.quote(name)}", place)]
        yield from sorted(found, key=lambda check: check.rewrites)


def _by_settings(project: Project, folder: str) -> Iterator[Check]:
    """Yield the tools that have settings, with our own command for each."""
    for top in dict.fromkeys([folder, ""]):
        own = sorted(path for path in project.files if posixpath.dirname(path) == top)
        for linters in (each.linters for each in ECOSYSTEMS):
            texts = {
                path: project.read(path) for path in own if posixpath.basename(path) in linters.manifests
            }
            for tool in linters.tools:
                sources = [p for p in own if any(fnmatchcase(posixpath.basename(p), g) for g in tool.files)]
                sources += [p for p, text in texts.items() if re.search(tool.section or "(?!)", text, re.M)]
                if sources and tool.default is not None:
                    place = Place(source=sources[0], folder=top, advisory=_NOT_IN_CI)
                    yield Check(tool=tool, arguments=tool.default, place=place)
