"""Adding a dependency, in a copy of the environment. The user's own is never touched."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from doggedly.base.errors import ToolError
from doggedly.coding.fix.state import FixTask
from doggedly.coding.judging import open_session
from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.common.report import Suite
from doggedly.runtime.context import Context
from doggedly.sandbox.environment import in_folder

_MAX_PACKAGES = 20
# A name in a registry, with or without a version. No path, address or option.
_PACKAGE = re.compile(r"@?[A-Za-z0-9][\w./-]{0,200}(?:\[[\w,-]+\])?(?:(?:@|[<>=!~]=?)[\w.*^~<>=!,+-]{1,80})?")
_ARCHIVE = ".doggedly-manifests.tar"
_FOLDER = ".doggedly-packages"
_MANAGERS = [manager for each in ECOSYSTEMS for manager in each.package_managers]


class Install(NamedTuple):
    command: str
    """As the person is shown it."""
    manifests: list[str]
    """The files that it updates, in the project's folder. None for pip, where the model declares it."""


def plan(suite: Suite, files: Collection[str], packages: Sequence[str], *, dev: bool) -> Install:
    """Choose the command that adds the packages. A mistake raises ToolError, for the model."""
    if not 0 < len(packages) <= _MAX_PACKAGES or not all(map(_PACKAGE.fullmatch, packages)):
        raise ToolError(f"Give 1 to {_MAX_PACKAGES} package names, each with at most a version.")
    folder, names = suite["environment"].get("folder", ""), " ".join(map(shlex.quote, packages))
    own = [manager for manager in _MANAGERS if suite["runner"] in manager.runners]
    for manager in own or [manager for manager in _MANAGERS if not manager.runners]:
        if not manager.file or posixpath.join(folder, manager.file) in files:
            arguments = f"{manager.dev_flag if dev else ''} {names}".lstrip()
            return Install(manager.add.format(arguments), manager.writes.split())
    raise ToolError("No package manager that can be run here was found for this project.")


async def install(context: Context, job: FixTask, commit: str, chosen: Install) -> tuple[Suite, str]:
    """The suite that has the packages, and `commit` with its manifests updated. Raises Broken if it fails."""
    repository, suite, options = await context.services.repository(job["repo"]), job["suite"], job["options"]
    assert suite
    if not chosen.manifests:
        return await _beside(context, job, suite, chosen.command), commit
    folder = suite["environment"].get("folder", "")
    paths = [posixpath.join(folder, name) for name in chosen.manifests]
    keep = f"tar cf {_ARCHIVE} $(ls {' '.join(chosen.manifests)} 2>/dev/null)"
    setup = " && ".join(filter(None, [options["setup"], chosen.command, keep]))
    # Only the manifests of the work so far go where there is a network.
    start = await repository.restore(job["base"], commit, paths)
    made = await (await open_session(context, job["repo"])).find_suite(start, options | {"setup": setup})
    assert made
    tree = await repository.tree(f"{job['name']}-install", commit)
    environment = made["environment"]
    await context.services.sandbox.run(in_folder(f"tar xf {_ARCHIVE}", environment), tree.path, environment)
    commit = await repository.restore(commit, await tree.commit(), paths)
    readable = [path for path in environment["readable"] if not path.endswith(_ARCHIVE)]
    return made | {"environment": environment | {"readable": readable}}, commit


async def _beside(context: Context, job: FixTask, suite: Suite, command: str) -> Suite:
    """Install into a folder on the import path. pip fetches only what the project lacks."""
    environment, options = suite["environment"], job["options"]
    bins = [path for path in environment.get("path", ()) if "node_modules" not in path]
    python = shlex.quote(f"{bins[0]}/python3") if bins else "python3"
    sites = "import site; print(*site.getsitepackages(), sep=chr(10))"
    setup = (
        f'{python} -m venv "$TMPDIR/pip" && cd "$TMPDIR"/pip/lib/python*/site-packages && '
        f'{python} -c "{sites}" > project.pth && cd - && '
        f'"$TMPDIR/pip/bin/python" -m {command} --prefix "$TMPDIR/new" && mkdir {_FOLDER} && '
        f'for site in "$TMPDIR"/new/lib/python*/site-packages; do '
        f'[ ! -d "$site" ] || cp -R "$site/." {_FOLDER}; done'
    )
    shared = [*options["readable"], *(posixpath.dirname(path) for path in bins[:1] if options["setup"])]
    made = await (await open_session(context, job["repo"])).find_suite(
        job["base"], options | {"setup": setup, "readable": shared}
    )
    assert made
    (packages,) = [path for path in made["environment"]["readable"] if path.endswith(_FOLDER)]
    variables = environment.get("variables", {})
    path = ":".join(filter(None, [variables.get("PYTHONPATH"), packages]))
    environment = environment | {
        "readable": [*environment.get("readable", ()), packages],
        "variables": variables | {"PYTHONPATH": path},
    }
    return Suite(
        runner=suite["runner"],
        command=suite["command"],
        environment=environment,
        fingerprint=made["fingerprint"],
    )


def name_of(package: str) -> str:
    return re.split(r"(?<=.)[@\[<>=!~]", package)[0]
