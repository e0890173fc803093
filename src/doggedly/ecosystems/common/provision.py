"""Collecting what a suite's commands may see of the host."""

import os
import re
import uuid
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from zlib import crc32

from doggedly.base.errors import DoggedlyError
from doggedly.base.secrets import is_secret_file
from doggedly.sandbox import private_files
from doggedly.sandbox.environment import Environment, PrivateFiles, in_folder

_MAX_WATCHED = 1_000_000
_MAX_MANIFEST = 16 << 20
_NEVER_AGAIN = uuid.uuid4().int
"""The stamp of a folder that is too large to watch. No later process finds what was stored under it."""
_CACHES = re.compile(r"__pycache__|\.(?:git|cache|tmp|vite|vitest|vite-temp|\w+_cache)")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/etc/alternatives")
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


def peek(path: Path, limit: int = 1 << 16) -> str:
    """Read the start of a small settings file, or return ""."""
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(limit)
    except OSError:
        return ""


def user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def files_below(files: Collection[str], folder: str) -> set[str]:
    prefix = f"{folder}/" if folder else ""
    return {file.removeprefix(prefix) for file in files if file.startswith(prefix)}


@dataclass(kw_only=True)
class Provision:
    """A project at one commit, and the paths and variables of the host that its commands get."""

    checkout: Path | None
    origin: Path | None
    """Where trees are mounted: the checkout, or the folder in which a set-up command ran."""
    main: Path | None = None
    """The main checkout, if `checkout` is a linked worktree."""
    folder: str = ""
    """The project's folder in the repository."""
    tracked: Collection[str]
    texts: dict[str, str] = field(default_factory=dict)
    """The ecosystems' `files_to_read`, by their paths in the project's folder."""
    on_host: bool = True
    """False when a container's image supplies the programs."""
    command: str = ""
    lender: Path | None = None
    """Our home, from which a missing runner may be lent. None if the user named the command."""
    git: Path | None = None
    downloads: Path | None = None
    """Where a set-up command keeps the packages that it fetches."""
    python: Path | None = None
    """The environment to use, once it is settled."""
    readable: list[str] = field(default_factory=list)
    disposable: list[str] = field(default_factory=list)
    private: PrivateFiles = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    """The project's own programs."""
    shell_path: dict[str, int] = field(default_factory=dict)
    """Folders of other programs, each with its place on the user's PATH."""
    services: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    inherit: list[str] = field(default_factory=list)
    given: dict[str, str] = field(default_factory=dict)
    """The user's variables, which are stronger than ours."""
    watched: list[Path] = field(default_factory=list)
    """Shared programs, packages and folders. Once a file in one changes, stored results no longer hold."""

    @property
    def tops(self) -> list[Path]:
        """The folders that hold a copy of the repository."""
        return list(dict.fromkeys(filter(None, [self.origin, self.checkout, self.main])))

    @property
    def folders(self) -> list[str]:
        """The project's folder and those above it, ending with the top, which is ""."""
        start = PurePosixPath(self.folder)
        return [str(each) if each.name else "" for each in (start, *start.parents)]

    @property
    def working_folder(self) -> Path:
        return (self.origin or Path("/")) / self.folder

    @cached_property
    def files(self) -> set[str]:
        """The commit's files, by their paths in the project's folder."""
        return files_below(self.tracked, self.folder)

    def has(self, pattern: str) -> bool:
        return any(map(re.compile(pattern).search, self.files))

    def has_anywhere(self, name: str) -> bool:
        return any(file.rpartition("/")[2] == name for file in self.tracked)

    def nearest(self, *names: str) -> str | None:
        """Find the first of `folders` in which the commit has one of these files."""
        found = (top for top in self.folders if any(f"{top}/{n}".lstrip("/") in self.tracked for n in names))
        return next(found, None)

    def in_folder(self, command: str) -> str:
        return in_folder(command, {"folder": self.folder})

    def store(self, name: str, default: Path) -> Path:
        """Return the folder of one tool's downloaded packages."""
        return self.downloads / name if self.downloads else default

    def fall_back_to_main(self, installed: Sequence[str]) -> None:
        """A new worktree has nothing installed. What the main checkout has works only at its own path."""

        def is_installed(top: Path) -> bool:
            return any(self.is_untracked(top / each / name) for each in self.folders for name in installed)

        if not self.main or not self.checkout or is_installed(self.checkout) or not is_installed(self.main):
            return
        if not any(Path(path).is_relative_to(self.checkout) for path in self.readable):
            self.origin = self.main
            self.notes.append(f"This worktree has nothing installed, so tests use what {self.main} has.")

    def share(self, path: Path) -> None:
        system = any(path.is_relative_to(top) for top in _SYSTEM)
        if path.exists() and not system and not self._too_wide(path) and str(path) not in self.readable:
            self.readable.append(str(path))

    def watch_downloads(self, paths: Iterable[Path]) -> None:
        """Watch packages in one of the user's download caches. Nobody edits those of a set-up command."""
        self.watched += [] if self.downloads else sorted(paths)

    def manifests(self, name: str) -> str:
        """Join the project's files of this name, as the commit has them and as the checkout does."""
        paths = {file for file in self.tracked if file.rpartition("/")[2] == name}
        paths |= {str(PurePosixPath(folder, name)) for folder in self.folders}
        texts = [peek(self.origin / path, _MAX_MANIFEST) for path in paths if self.origin]
        return "\n".join([self.texts.get(name, ""), *texts])

    def mask(self, paths: Iterable[Path]) -> None:
        """Commands get these with masks in place of their secrets, unless the user has named them."""
        for path in paths:
            self.private.setdefault(str(path), "masked")

    def share_installation(self, prefix: Path) -> None:
        """A prefix such as ~/.local also holds other programs' data."""
        if self._too_wide(prefix) or prefix == Path.home() / ".local":
            self.share(prefix / "bin")
            self.share(prefix / "lib")
            self.share(prefix / "pyvenv.cfg")
        else:
            self.share(prefix)

    def relative(self, path: Path) -> Path | None:
        """Name a path within the innermost copy of the repository, as a worktree may lie inside another."""
        names = [path.relative_to(top) for top in self.tops if path.is_relative_to(top)]
        return min(names, key=lambda name: len(name.parts), default=None)

    def is_untracked(self, path: Path) -> bool:
        """The path must be in the checkout and not in the commit, and no committed link may lead to it."""
        name = self.relative(path)
        if name is None or ".." in name.parts or not name.parts or not path.exists():
            return False
        if any(str(part) in self.tracked for part in (name, *name.parents)):
            return False
        return not (path.is_dir() and any(file.startswith(f"{name}/") for file in self.tracked))

    def share_untracked(self, path: Path, *, disposable: bool = False) -> bool:
        if not self.is_untracked(path) or is_secret_file(str(self.relative(path))):
            return False
        self.share(path)
        self.watched.append(path)
        if disposable:
            self.disposable.append(str(path))
        return True

    def add_user_options(self, readable: Sequence[str], variables: Sequence[str]) -> None:
        for given in readable:
            path = Path(os.path.abspath((self.origin or Path.cwd()) / os.path.expanduser(given)))
            if not os.path.exists(path):
                raise DoggedlyError(f"The read-only path {given} does not exist. Correct it or leave it out.")
            if self._too_wide(path):
                raise DoggedlyError(
                    f"The read-only path {given} holds your whole home folder or checkout. "
                    "Name only the folder that the tests need."
                )
            self.readable.append(str(path))
            self.watched.append(path)
            self.private |= private_files.in_given(path)
        for variable in variables:
            self._add_variable(variable)

    def environment(self) -> Environment:
        variables = {**self.variables, **self.given}
        if "PYTHONPATH" in self.given and self.variables.get("PYTHONPATH"):
            variables["PYTHONPATH"] += ":" + self.variables["PYTHONPATH"]
        environment = Environment(
            readable=list(dict.fromkeys(self.readable)),
            path=list(dict.fromkeys([*self.path, *self._shell_folders()])),
            variables={name: value for name, value in variables.items() if name not in self.inherit},
            inherit=self.inherit,
        )
        if self.origin:
            environment["origin"] = str(self.origin)
        if self.folder:
            environment["folder"] = self.folder
        if self.disposable:
            environment["disposable"] = list(dict.fromkeys(self.disposable))
        if self.private:
            environment["private"] = dict(self.private)
        if self.git:
            environment["git"] = str(self.git)
        if self.services:
            environment["services"] = self.services
        return environment

    def state(self) -> list[object]:
        """List what else can alter a test's result. This holds secrets, so it is never stored."""
        values = [(name, os.environ.get(name, "")) for name in self.inherit]
        return [[(str(path), _stamp(path)) for path in dict.fromkeys(self.watched)], values]

    def _shell_folders(self) -> list[str]:
        """List them in the user's order. System folders at the end are dropped, as they come last anyway."""
        folders = sorted(self.shell_path, key=self.shell_path.__getitem__)
        while folders and folders[-1] in _SYSTEM_PATH:
            folders.pop()
        return folders

    def _add_variable(self, variable: str) -> None:
        name, has_value, value = variable.partition("=")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in value:
            raise DoggedlyError(
                f"{name!r} is not a usable variable. Write NAME=value, or NAME to pass on yours."
            )
        if not has_value:
            self.inherit.append(name)
        else:
            self.given[name] = value

    def _too_wide(self, path: Path) -> bool:
        tops = [Path.home(), *self.tops]
        return any(top.resolve().is_relative_to(path.resolve()) for top in tops)


def _stamp(top: Path) -> int:
    """Make a number that changes with any file at or below a path, apart from the caches of tools."""
    stamp, seen, waiting = 0, 0, [str(top)]
    with suppress(OSError):
        stamp = top.stat().st_mtime_ns if top.is_file() else 0
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                seen += 1
                if not entry.is_dir(follow_symlinks=False):
                    facts = entry.stat(follow_symlinks=False)
                    stamp += crc32(os.fsencode(f"{entry.path} {facts.st_size} {facts.st_mtime_ns}"))
                elif not _CACHES.fullmatch(entry.name):
                    stamp += crc32(os.fsencode(entry.path))
                    waiting.append(entry.path)
        if seen > _MAX_WATCHED:
            return _NEVER_AGAIN
    return stamp
