"""Finding a project's folder, its test command, the runner that it calls, and what that needs of the host."""

import fnmatch
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from doggedly.base.encoding import encoding_of
from doggedly.ecosystems import ECOSYSTEMS, any_of, python
from doggedly.ecosystems.common import programs
from doggedly.ecosystems.common.ecosystem import Evidence
from doggedly.ecosystems.common.junit import ExitCode, JUnit
from doggedly.ecosystems.common.provision import Provision, files_below
from doggedly.ecosystems.common.runner import Runner
from doggedly.git.repository import Repository

_KNOWN = [runner for each in ECOSYSTEMS for runner in each.runners]
GUESSED: list[Runner] = [*(runner for each in ECOSYSTEMS for runner in each.guessed_runners), ExitCode()]
"""These runners may well leave no report."""
RUNNERS: dict[str, Runner] = {runner.name: runner for runner in [*_KNOWN, *GUESSED, JUnit()]}
OWN_PROGRAMS = any_of(each.own_programs for each in ECOSYSTEMS)

_PROJECT_FILES = {name for each in ECOSYSTEMS for name in each.project_files}
_NOT_A_CALL = re.compile(r"(?:^|\s)#.*|(?<![\w-])(?:echo|printf|pip3? install|import)\b[^;&|\n]*")
_ANY_TEST = re.compile(r"(?i)test|spec|\.rs$")
_TEST_FILE = re.compile(rf"(?:^|/){any_of(each.test_files for each in ECOSYSTEMS)}$")
_MAX_MATCHES = 200


def project_folder(files: Collection[str], pointed_at: str) -> str:
    """Find the nearest project with tests at or above the folder that the user named. "" is the top."""
    start = PurePosixPath(pointed_at)
    for folder in (str(each) for each in (start, *start.parents) if each.name not in ("", "..")):
        own = files_below(files, folder)
        above = [f"{parent}/".removeprefix("./") for parent in PurePosixPath(folder).parents]
        # These two are found in every subfolder of one project.
        built = any(
            n in own and not any(top + n in files for top in above) for n in ("CMakeLists.txt", "Makefile")
        )
        modules = [file for file in own if file.endswith(".py") and not _ANY_TEST.search(file)]
        scripts = modules and "__init__.py" not in own and any(re.search(python.TEST_MODULE, f) for f in own)
        is_project = own & _PROJECT_FILES or built or (scripts and not _ANY_TEST.search(folder))
        if is_project and any(_ANY_TEST.search(file) or _TEST_FILE.search(file) for file in own):
            return folder
    return ""


async def read_texts(repository: Repository, commit: str, provision: Provision) -> None:
    """Fill in `provision.texts`. Where a glob matches very many files, the shortest paths are read."""
    globs = [glob for each in ECOSYSTEMS for glob in each.files_to_read]
    names = {
        n for glob in globs for n in sorted(fnmatch.filter(provision.files, glob), key=len)[:_MAX_MATCHES]
    }
    prefix = f"{provision.folder}/" if provision.folder else ""
    for path, data in (await repository.read(commit, [prefix + name for name in names])).items():
        provision.texts[path.removeprefix(prefix)] = data.decode(encoding_of(data) or "utf-8", "replace")


def default_command(provision: Provision) -> str | None:
    """Choose the test command that has the strongest evidence, to be run in the project's folder."""
    choices = [each.default_commands.get(evidence) for evidence in Evidence for each in ECOSYSTEMS]
    return next(filter(None, (choose(provision) for choose in choices if choose)), None)


def recognise(script: str) -> Runner:
    """A command with runners of several kinds is known only by its exit code, since no report covers it."""
    if JUnit.pattern.search(script):
        return RUNNERS[JUnit.name]
    found = called_runners(script) or called_runners(script, GUESSED)
    return found[0] if len({type(runner) for runner in found}) == 1 else RUNNERS[ExitCode.name]


def called_runners(script: str, among: Collection[Runner] = _KNOWN) -> list[Runner]:
    calls = _NOT_A_CALL.sub("", script)
    return [runner for runner in among if runner.pattern.search(calls)]


def provide(provision: Provision, script: str) -> None:
    """Add the host's toolchains, packages and programs that the script or the project's files call for."""
    for provide_toolchain in filter(None, (each.provide for each in ECOSYSTEMS)):
        provide_toolchain(provision, script)
    programs.provide_called(provision, script, skip=OWN_PROGRAMS)


def provide_for_image(provision: Provision) -> None:
    """The image has the toolchain. The host's programs and compiled packages may not even run there."""
    for provide_packages in filter(None, (each.provide_for_image for each in ECOSYSTEMS)):
        provide_packages(provision)


def install_for_image(provision: Provision) -> tuple[str, str] | None:
    """Find a folder of packages that a container must make again, and the command that does so."""
    tops = [provision.working_folder.joinpath(*[".."] * up) for up in range(len(provision.folders))]
    for each in ECOSYSTEMS:
        folders = [name for name in each.installed for top in tops if (top / name).is_dir()]
        for manager in each.package_managers:
            if folders and manager.reinstall and (found := provision.nearest(manager.file)) is not None:
                return folders[0], "cd .. && " * provision.folders.index(found) + manager.reinstall
    return None
