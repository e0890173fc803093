"""Working out what a test command needs of the host."""

import re
from collections.abc import Mapping
from pathlib import Path

from doggedly.base.errors import Broken
from doggedly.base.secrets import is_secret_variable
from doggedly.ecosystems.common import programs
from doggedly.ecosystems.common.provision import Provision
from doggedly.ecosystems.python import environment, task_runners
from doggedly.testrun import toolchains
from doggedly.testrun.default_commands import PYTEST, PYTHON_PROJECT

_INSTALLS = {
    "pnpm-lock.yaml": "corepack pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "package.json": "npm install",
}


def provide(provision: Provision, command: str, script: str, lender: Path | None) -> str:
    """Add the host's toolchains that the script or the files call for, and return the command to run.

    With `lender`, a folder of ours, an environment that lacks pytest gets ours.
    """

    def calls(names: str) -> bool:
        return re.search(rf"(?<![\w.-])(?:{names})(?![\w./-])", script) is not None

    if re.search(r"python|pytest|\bpip", script) or provision.nearest(*PYTHON_PROJECT) is not None:
        wants_pytest = "pytest" in script
        prefix = environment.provide_python(provision, script, pytest=wants_pytest)
        if lender and wants_pytest and not environment.has_package(prefix, "pytest"):
            environment.lend_pytest(provision, prefix, lender)
        if not (prefix / "bin" / "python").exists():
            command = re.sub(r"^python ", "python3 ", command)
    names = {file.rpartition("/")[2] for file in provision.tracked}
    if (node := calls("node|npm|npx|pnpm|yarn|corepack")) or "package.json" in names:
        toolchains.provide_node(provision, needed=node)
        toolchains.provide_node_modules(provision)
    if "go.mod" in names:
        toolchains.provide_go(provision, needed=calls("go"))
    if "Cargo.toml" in names:
        toolchains.provide_rust(provision)
    if calls("mvnw?|gradlew?|java"):
        toolchains.provide_java(provision, script)
    if calls("ruby|rspec|rake|bundle|rails"):
        toolchains.provide_ruby(provision)
    if calls("php|phpunit|composer|pest"):
        toolchains.provide_php(provision)
    if calls("cmake|make|meson"):
        toolchains.provide_compilers(provision)
    if calls("uv"):
        provision.variables["UV_NO_SYNC"] = "1"
    programs.provide_called(provision, script)
    return command


def provide_for_image(provision: Provision) -> None:
    """The image has the toolchain. The host's programs and compiled packages may not even run there."""
    environment.provide_import_path(provision)
    toolchains.provide_node_modules(provision)
    toolchains.provide_vendor(provision)


def install_for_image(provision: Provision) -> str | None:
    """The command that makes the checkout's node_modules again, for a host whose own would not run there."""
    if not any(
        provision.working_folder.joinpath(*[".."] * up, "node_modules").is_dir()
        for up in range(len(provision.folders))
    ):
        return None
    for lock, command in _INSTALLS.items():
        if (top := provision.nearest(lock)) is not None:
            return "cd .. && " * provision.folders.index(top) + command
    return None


def without_task_runner(command: str, provision: Provision, texts: Mapping[str, str], *, given: bool) -> str:
    """A call of tox or nox becomes the command that it would run, in the environment that it has made.

    So does our own choice of pytest, if the project's environment is one of theirs.
    """
    call = task_runners.called(command)
    if call:
        provision.python = environment.made_by(provision, *call)
        if provision.python is None:
            install = (
                f"tox -e {call[1] or 'py'} --notest" if call[0] == "tox" else f"{command} --install-only"
            )
            raise Broken(
                f"{call[0]} has made no such environment here, and tests have no network. "
                f"Run `{install}` once and resume, or start again with --setup '{install}'."
            )
    prefix = provision.python or (environment.chosen(provision) if command == PYTEST and not given else None)
    if prefix is None or prefix.parent.name not in (".tox", ".nox"):
        return command
    tool = prefix.parent.name[1:]
    task = task_runners.task(tool, prefix.name, texts)
    provision.python = prefix
    provision.variables |= {
        n: v for n, v in (task.variables if task else {}).items() if not is_secret_variable(n, v)
    }
    how = (
        f"as {tool}'s settings say" if task else f"with pytest, since {tool}'s settings name no plain command"
    )
    provision.notes.append(
        f"Tests run in .{tool}/{prefix.name}, {how}. No other of its environments is tried."
    )
    return task.command if task else PYTEST
