"""Running a project's checks in the sandbox, and telling whether they run there as they do in CI."""

import asyncio
import os
import posixpath
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from doggedly.base.text import one_line
from doggedly.ecosystems import ECOSYSTEMS, any_of
from doggedly.ecosystems.common import programs
from doggedly.ecosystems.common.linter import FILES
from doggedly.ecosystems.common.provision import Provision
from doggedly.sandbox.environment import Completed, Environment
from doggedly.testrun import detection
from doggedly.testrun.lint import finder, output, versions
from doggedly.testrun.lint.check import Check
from doggedly.testrun.lint.finder import Found
from doggedly.testrun.lint.output import Complaint
from doggedly.testrun.session import Session

_VARIABLES = re.compile(any_of(each.linters.variables for each in ECOSYSTEMS))
_MISSING = re.compile(any_of(p for each in ECOSYSTEMS for p in (each.linters.missing, each.offline_errors)))
_CANNOT_START = 126
_PATTERN_SECONDS = 1


class Readiness(NamedTuple):
    """Both are reasons, and empty if there is none."""

    cannot_run: str = ""
    differs: str = ""
    """How it would run otherwise than in CI."""


@dataclass(frozen=True)
class Result:
    complaints: list[Complaint] = field(default_factory=list)
    failed: bool = False
    problem: str = ""
    """Why it gave no answer."""
    lacks_package: bool = False


@dataclass(frozen=True)
class LintRunner:
    session: Session
    environment: Environment
    """That of the project's tests."""
    name: str
    """This names the export."""
    _probes: dict[str, Completed] = field(default_factory=dict)

    async def find(self, commit: str) -> Found:
        folder, confined = self.environment.get("folder", ""), self.session.suites.sandbox.name != "none"
        return await finder.find(self.session.repository, commit, folder, confined=confined)

    async def survey(self, commit: str, found: Found) -> list[tuple[Check, Readiness]]:
        """List each command once, in the use that comes nearest to failing CI from here."""
        best: dict[object, tuple[Check, Readiness]] = {}
        for check in found.checks:
            if check.key not in best or (check.gates and best[check.key][1].differs):
                ready = await self._readiness(check, commit, found.packages[check.place.folder])
                if check.key not in best or not any(ready):
                    best[check.key] = check, ready
        return list(best.values())

    async def run(self, check: Check, commit: str, only: Collection[str] | None = None) -> Result:
        """A check that is given files gets those of `only`, or else all that it is meant for."""
        files = frozenset(await self.session.repository.files(commit))
        try:
            is_narrowed = only is not None and FILES in check.arguments
            command = _command(check, check.tool.check, files & {*(only or ())} if is_narrowed else files)
        except ValueError as error:
            return Result(problem=str(error))
        if command is None:
            return Result()
        done = await self._run(
            check, command, commit, await self.session.repository.export(self.name, commit)
        )
        complaints = output.read(done.output, files, check.place.folder)
        failed = bool(done.exit_code or (check.tool.exits_zero and complaints))
        if check.tool.formats:
            # A formatter has one thing to say of a file, and a hunk starts before its fault.
            named = sorted({each.file for each in complaints if failed})
            complaints = [Complaint(file, 0, "is not formatted") for file in named]
        if done.timed_out:
            return Result(problem="it timed out. If it needs longer, raise command_timeout")
        if done.exit_code >= _CANNOT_START or (failed and not complaints):
            said = one_line(done.output, 200).rstrip(".")
            return Result(problem=f"it exited with {done.exit_code}, and no finding could be read: {said}")
        return Result(complaints, failed, lacks_package=bool(_MISSING.search(done.output)))

    async def format(self, check: Check, commit: str, paths: Sequence[str]) -> str:
        """Make a commit in which a formatter has rewritten these files, and no others."""
        tree = await self.session.repository.tree(f"{self.name}-format", commit)
        await self._run(check, _command(check, check.tool.write, paths) or ":", commit, tree.path)
        return await self.session.repository.restore(commit, await tree.commit(), paths)

    async def _readiness(self, check: Check, commit: str, packages: dict[str, str]) -> Readiness:
        if check.blocked:
            return Readiness(check.blocked)
        tool, place = check.tool, check.place
        ask = f"command -v {tool.program} && {tool.version or f'{tool.program} --version'}"
        if (key := f"{place.folder}\n{ask}") not in self._probes:
            tree = await self.session.repository.export(self.name, commit)
            self._probes[key] = await self._run(check, ask, commit, tree)
        program, _, said = self._probes[key].output.partition("\n")
        if self._probes[key].exit_code:
            return Readiness(f"it does not start: {one_line(said, 200)}" if said else "it is not installed")
        wanted = place.pins if place.in_hook and place.isolated else packages | place.pins
        package, version = tool.package or tool.program, versions.number(said)
        pin = place.pins.get(package) or packages.get(package, "")
        plugins = {*re.findall(tool.plugins or "(?!)", said.lower().replace("_", "-"))}
        if not versions.satisfies(version, pin):
            installed = f"this is {version}" if version else "the one here does not tell its version"
            return Readiness(differs=f"the project asks for {package} {pin}, and {installed}")
        if versions.is_open(pin) and not tool.in_toolchain and not self._is_projects(program):
            return Readiness(differs="it has no exact pin, and is not installed in the project's environment")
        if odd := plugins ^ {name for name in wanted if re.fullmatch(tool.plugins or "(?!)", name)}:
            return Readiness(differs=f"its plugins are not the project's ({', '.join(sorted(odd))})")
        if tool.reads_packages and place.isolated:
            return Readiness(differs="CI runs it apart from the project's packages")
        return Readiness()

    def _is_projects(self, program: str) -> bool:
        """A project without an environment is tested in doggedly's, whose tools are not the project's."""
        virtual = self.environment.get("variables", {}).get("VIRTUAL_ENV")
        tops = [self.environment.get("origin"), virtual if virtual != sys.prefix else None]
        return not program.startswith("/") or any(Path(program).is_relative_to(top) for top in tops if top)

    async def _run(self, check: Check, command: str, commit: str, tree: Path) -> Completed:
        folder = PurePosixPath(check.place.folder)
        modules = "".join(f"$PWD/{'../' * up}node_modules/.bin:" for up in range(len(folder.parts) + 1))
        chosen = {name: value for name, value in check.place.variables.items() if _VARIABLES.fullmatch(name)}
        variables = [f"{name}={shlex.quote(value)}" for name, value in chosen.items() if "$" not in value]
        start = f'cd {shlex.quote(f"./{folder}")} && export NO_COLOR=1 PATH="{modules}$PATH"'
        prepared = "".join(f"{each} >/dev/null 2>&1; " for each in check.place.preparation)
        script = f"{prepared}{start} {' '.join(variables)} && {command}"
        return await self.session.suites.sandbox.run(script, tree, await self._environment(check, commit))

    async def _environment(self, check: Check, commit: str) -> Environment:
        """Add the tool from the user's PATH, if the tests' environment lacks it."""
        given, repository = self.environment | {"services": []}, self.session.repository
        provision = Provision(
            checkout=repository.path,
            origin=Path(given["origin"]) if "origin" in given else repository.path,
            folder=given.get("folder", ""),
            tracked=frozenset(await repository.files(commit)),
            path=list(given.get("path", [])),
        )
        if self.session.suites.sandbox.name == "container":
            return given
        if "path" in given:
            # A folder may be on that PATH for one program alone, and hold this one unshared.
            found = shutil.which(check.tool.program, path=os.pathsep.join(given["path"]))
            if found and not any(Path(found).is_relative_to(top) for top in given.get("readable", [])):
                programs.share(provision, Path(found))
            programs.provide_called(provision, check.tool.program, skip=detection.OWN_PROGRAMS)
        else:  # there is no suite
            await asyncio.to_thread(detection.provide, provision, check.tool.name)
        added = provision.environment()
        readable = list(dict.fromkeys([*given.get("readable", []), *added["readable"]]))
        return added | given | {"readable": readable, "path": added["path"]}


def _command(check: Check, mode: str, files: Collection[str]) -> str | None:
    """Return None if the check takes files, and none is meant for it."""
    arguments = check.arguments
    if FILES in arguments:
        folder = check.place.folder or "."
        if not (paths := [posixpath.relpath(path, folder) for path in _selected(check, files)]):
            return None
        arguments = arguments.replace(FILES, shlex.join(re.sub("^-", "./-", path) for path in paths))
    elif check.tool.enters_everything:
        arguments = _without_dot(check, files)
    return " ".join(filter(None, [check.tool.name, mode, check.tool.add, arguments]))


def _without_dot(check: Check, files: Collection[str]) -> str:
    """Name what is committed in the folder, since the project's environment may be mounted there too."""
    paths = [posixpath.relpath(path, check.place.folder or ".") for path in _selected(check, files)]
    tops, words = sorted({path.split("/")[0] for path in paths}), check.arguments.split(" ")
    listed = shlex.join(re.sub("^-", "./-", top) for top in tops)
    if "." in words or not any(
        "*" in word or word.removeprefix("./").split("/")[0] in tops for word in words
    ):
        return " ".join([listed, *(word for word in words if word != ".")]).strip()
    return check.arguments


def _selected(check: Check, files: Collection[str]) -> list[str]:
    """Raises ValueError for a pattern that is wrong or too slow. Python's own `re` could hang on one."""
    import regex

    def finds(pattern: str, path: str) -> bool:
        return regex.search(pattern, path, timeout=_PATTERN_SECONDS) is not None

    suffixes, include, exclude = check.place.selection
    inside = f"{check.place.folder}/".lstrip("/")
    try:
        return [
            path
            for path in sorted(files)
            if path.startswith(inside)
            and path.endswith(suffixes or tuple(check.tool.suffixes))
            and all(finds(each, path) for each in include)
            and not any(finds(each, path) for each in exclude)
        ]
    except (regex.error, TimeoutError, RecursionError) as error:
        raise ValueError(f"its pattern of files cannot be used: {error}") from None
