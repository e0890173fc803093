"""Running the user's set-up command once, with the network, and offering what it made.

A virtual environment cannot be moved, and an editable install names the folder that it was made in. So the
set-up folder becomes the environment's `origin`: trees are mounted in its place, with what it made on top.
"""

import asyncio
import copy
import json
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path, PurePosixPath

from doggedly.base import locks
from doggedly.base.disk import remove
from doggedly.base.errors import Broken
from doggedly.base.home import private_folder
from doggedly.base.secrets import is_secret_variable, without_logins
from doggedly.base.text import clip, printable
from doggedly.ecosystems import ECOSYSTEMS, PACKAGES, any_of
from doggedly.ecosystems.common.provision import Provision, peek
from doggedly.sandbox import private_files
from doggedly.sandbox.environment import Completed, Environment, Sandbox
from doggedly.testrun import detection
from doggedly.testrun.execution import IMAGE_LACKS_IT, NOT_FOUND

MAX_CREATED = 500

# Built from the old code: tests that found these would not be testing the change.
_STALE = {"build", "dist", "out", "target", "__pycache__", ".pytest_cache", ".git"}
# Tests have no network, so whoever passes one of these on means it for the set-up command.
_FOR_INSTALLERS = re.compile(
    r"(?i)\w+_proxy|\w+_CA_(?:BUNDLE|CERTS)|SSL_CERT_\w+|" + any_of(e.installer_variables for e in ECOSYSTEMS)
)
_SET_BY_SANDBOX = ("PATH", "HOME", "TMPDIR", "PWD", "OLDPWD", "SHELL", "PYTHONPATH", "VIRTUAL_ENV")


async def prepare(
    command: str, provision: Provision, folder: Path, sandbox: Sandbox, export: Callable[[], Awaitable[Path]]
) -> None:
    """`created.json` is written last, so a set-up that was killed starts again from nothing."""
    tree, caches, done = folder / "tree", folder / "caches", folder / "created.json"
    provision.origin, provision.downloads = tree, caches
    for each in ECOSYSTEMS:
        provision.variables |= {name: value.format(caches) for name, value in each.download_variables.items()}
    private_folder(folder)
    os.utime(folder)  # `gc` goes by the last use
    async with locks.hold(folder / "lock"):
        if not done.exists():
            for leftover in (tree, caches):
                await asyncio.to_thread(remove, leftover)
            await asyncio.to_thread(shutil.copytree, await export(), tree, symlinks=True)
            caches.mkdir()
            environment = _online(provision, command, caches)
            completed = await sandbox.run(
                provision.in_folder(_with_venv(command)), tree, environment, network=True, exchange=caches
            )
            if completed.exit_code or completed.timed_out:
                raise Broken(_failure(command, completed, provision.on_host))
            done.with_suffix(".new").write_text(json.dumps(_created(tree, provision.tracked)))
            done.with_suffix(".new").replace(done)
    provision.share(caches)
    for name in json.loads(done.read_text()):
        provision.share(tree / name)
        provision.mask(private_files.with_secrets([tree / name], "generated"))
        if (tree / name / "pyvenv.cfg").is_file():
            provision.path.append(str(tree / name / "bin"))


def built_the_code(environment: Environment) -> bool:
    """Tell whether a set-up command made more than packages: something that holds the project's own code."""
    tree = Path(environment.get("origin", "/"))
    if not (done := tree.with_name("created.json") if tree.name == "tree" else None) or not done.is_file():
        return False
    for path in (tree / name for name in json.loads(done.read_text())):
        if (path / "pyvenv.cfg").is_file():
            sources = map(peek, path.glob("lib/*/site-packages/*.dist-info/direct_url.json"))
            if any('"dir_info"' in source and '"editable": true' not in source for source in sources):
                return True
        elif path.name not in PACKAGES and path.suffix != ".egg-info" and not path.name.startswith("."):
            return True
    return False


def _with_venv(command: str) -> str:
    """A plain `pip install` gets an environment of its own, which `_online` has put first on PATH."""
    bare = re.search(r"\bpip3?\b", command) and not re.search(r"(?<![\w./-])(?:venv|virtualenv)\s", command)
    return f"(python3 -m venv .venv) || exit; {command}" if bare else command


def _online(provision: Provision, command: str, caches: Path) -> Environment:
    tools = copy.deepcopy(provision)
    _withhold(tools, command)
    tools.path.append(str(provision.working_folder / ".venv" / "bin"))
    if tools.on_host:
        detection.provide(tools, command)
    for name, value in (pair for each in ECOSYSTEMS for pair in each.online_variables.items()):
        if value is None:
            tools.variables.pop(name, None)
        else:
            tools.variables[name] = value.format(caches)
    return tools.environment()


def _withhold(tools: Provision, command: str) -> None:
    """The change's own install scripts run here with the network, so they get only what is meant for them."""
    named = {*re.findall(r"\$\{?(\w+)", command)}
    values = {name: os.environ.get(name, "") for name in tools.inherit} | tools.given
    installing = {name for name in values if _FOR_INSTALLERS.fullmatch(name)}
    for name in sorted(installing - named):
        if not is_secret_variable(name, values[name]):
            named.add(name)
        elif without_logins(values[name]) != values[name]:
            # Without its private index, an installer would take a stranger's package of the same name.
            raise Broken(
                f"{name} holds a password, which the change's own install scripts could read. To allow that, "
                f"name it in the set-up command: --setup '{name}=${name} …'."
            )
    tools.given = {name: value for name, value in tools.given.items() if name in named}
    own = {*tools.given, *tools.variables, *_SET_BY_SANDBOX}
    tools.inherit = sorted(named.intersection(os.environ) - (own - {*tools.inherit}))
    words = "\n".join([command, *tools.given.values(), *(os.environ.get(name, "") for name in tools.inherit)])
    for path, treatment in tools.private.items():
        if treatment == "given" and Path(path).name not in words:
            tools.private[path] = "masked"


def _failure(command: str, completed: Completed, on_host: bool) -> str:
    ending = "timed out" if completed.timed_out else f"exited with {completed.exit_code}"
    if completed.timed_out:
        advice = "If it needs longer, raise --command-timeout."
    elif completed.exit_code == NOT_FOUND:
        advice = "Install the program that it lacks, or put that on your PATH." if on_host else IMAGE_LACKS_IT
    else:
        advice = (
            "It can write only inside its copy of the repository, and has none of your variables unless it "
            "names them, as in `NPM_TOKEN=$NPM_TOKEN npm ci`. Pass an index or a proxy with --env. A "
            "certificate needs its file too, as in `--env PIP_CERT --readable $PIP_CERT`. It reaches a "
            "server on this machine only if the command or such a variable holds its HOST:PORT."
        )
    output = clip(printable(completed.output).strip(), 1500)
    said = f"It printed:\n{output}" if output else "It printed nothing."
    return f"The set-up command `{printable(command)}` {ending}. {advice} {said}"


def _created(tree: Path, tracked: Collection[str]) -> list[str]:
    """List the topmost new files and folders. A new link is removed: mounting it would expose its target."""
    known = {*tracked, *(str(parent) for file in tracked for parent in PurePosixPath(file).parents)}
    created = []
    for parent, subfolders, files in os.walk(tree):
        for entry in sorted(subfolders + files):
            path = Path(parent, entry)
            name = str(path.relative_to(tree))
            if path.is_symlink():
                if name not in tracked:
                    path.unlink()
            elif name not in known and entry not in _STALE and (path.is_dir() or path.is_file()):
                created.append(name)
        subfolders[:] = [n for n in subfolders if os.path.relpath(os.path.join(parent, n), tree) in known]
    if len(created) > MAX_CREATED:
        raise Broken(
            f"The set-up command made {len(created):,} separate files, and at most {MAX_CREATED} can be "
            "offered to the tests. Have it write into one folder, or move the build into the test command."
        )
    return created
