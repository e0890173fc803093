"""The `Sandbox` protocol, what a command is given, and what it returns."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NotRequired, Protocol, TypedDict

from doggedly.base.secrets import Secrets

PrivateFiles = dict[str, Literal["hidden", "masked", "given"]]
"""Host paths with credentials. A command finds a `hidden` one empty, and masks in a `masked` one.

A `given` one it gets whole, because the user named it. Its values are masked in what the command prints.
"""

SERVICE_FAILED = 121
"""The exit code of a command that was not run, because one of its services did not start."""


class BuildCache(TypedDict):
    """What building the base commit left. A command gets a layer over it, which is then thrown away."""

    folder: str
    """On the host, with one folder inside for each place. If it is missing, the places start empty."""
    places: dict[str, str]
    """Where the command sees each of those folders. A place starts with `{tree}/` or `{tmp}/`."""
    dated: bool
    """The build tool goes by files' times, so unchanged files get the times that they had in the cache."""
    settings: list[str]
    """Patterns of files that the tool reads only once. If one changes, or a file goes, no cache is used."""
    fill: NotRequired[bool]
    """This command writes to the cache itself. Only for the base commit, and never stored."""


class Environment(TypedDict, total=False):
    """What commands get besides the system's programs. Plain JSON, because it lives in graph state."""

    origin: str
    """The user's checkout. The tree is mounted in its place, so that editable installs find changed code."""
    folder: str
    """The project's folder in a repository that holds several. Commands still start at the top."""
    readable: list[str]
    """Host paths, read-only, at their own place. They may lie inside `origin`."""
    disposable: list[str]
    """Those of `readable` that commands may write to, where the sandbox can throw the changes away."""
    private: PrivateFiles
    """Within `readable`, besides those that `private_files.Finder` finds. No model's tool reads them."""
    path: list[str]
    """Folders at the front of PATH."""
    variables: dict[str, str]
    """Never secrets: they are stored. `{tree}` stands for the tree, and `{tmp}` for the temporary folder."""
    inherit: list[str]
    """Names of variables that the user chose to pass on from the host. Their values are never stored."""
    base: str
    """The commit that `git` and `cache` were made from."""
    git: str
    """A git folder on the host, which commands see as the tree's `.git`, read-only."""
    cache: BuildCache
    services: list[str]
    """Commands that start before each command, and end with it."""


def in_folder(command: str, environment: Environment) -> str:
    """Adapt a command that the user wrote for the project's folder, so that it can be run from the top."""
    folder = environment.get("folder")
    if not folder:
        return command
    return f"cd {shlex.quote('./' + folder if folder.startswith('-') else folder)} && {command}"


@dataclass(frozen=True, kw_only=True)
class Completed:
    exit_code: int
    output: str
    """Both streams, bounded and storable, with known secrets masked and paths made relative to the tree."""
    timed_out: bool = False


class Sandbox(Protocol):
    """Runs untrusted commands. If it cannot start it raises Broken, with the fix; a failure is a result."""

    @property
    def name(self) -> str: ...

    @property
    def secrets(self) -> Secrets:
        """The secrets that are masked in output. A command's variables and private files add to them."""

    async def probe(self, *, network: bool = False) -> None: ...

    async def identity(self) -> str:
        """This changes with the system that commands run on: its image, or its libraries."""

    async def run(
        self,
        command: str,
        tree: Path,
        environment: Environment,
        *,
        timeout: float | None = None,
        network: bool = False,
        exchange: Path | None = None,
    ) -> Completed:
        """Run a shell command in the tree. No process outlives the call, its cancellation or our death.

        `exchange` is one more writable folder, at its own path, for reports.
        """
