"""Code, as commits. Paths are relative to the repository, with forward slashes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from doggedly.core.ports.sandbox import Environment
from doggedly.core.secrets import Secrets

LARGE_BYTES = 8 << 20


class LargeFile(bytes):
    """What is read in place of a file over LARGE_BYTES. It looks binary, and is equal for equal files."""

    size: int

    @classmethod
    def of(cls, blob: str, size: int) -> "LargeFile":
        stand_in = cls(f"\0A large file, {blob}".encode())
        stand_in.size = size
        return stand_in


@dataclass(frozen=True, kw_only=True)
class Change:
    """One file between two commits. None means that it is absent on that side."""

    path: str
    old: bytes | None
    new: bytes | None
    link: bool = False
    """The new file is a symbolic link, and `new` is its target."""


@dataclass(frozen=True, kw_only=True)
class Merge:
    commit: str
    """Holds conflict markers in the files that conflict."""
    conflicts: list[str]


@dataclass(frozen=True, kw_only=True)
class LogEntry:
    id: str
    date: str
    """The day on which it was written, as 2024-05-31."""
    author: str
    subject: str


class Tree(Protocol):
    """A folder with a commit's files. It has no `.git`."""

    @property
    def path(self) -> Path: ...

    @property
    def left_out(self) -> list[str]:
        """What the last scan passed over, apart from tool caches. A whole folder ends with a slash."""

    async def commit(self, paths: Sequence[str] | None = None, *, by_products: bool = False) -> str:
        """Record the folder and return the commit, which is the old one if nothing changed.

        With `paths`, only those are looked at. Without, the folder is scanned, leaving out ignored files,
        tool caches, nested repositories and, unless they are asked for, by-products such as logs.
        """


class LooseFiles(Protocol):
    """Files that commands see and no commit has. No link leads out of them."""

    def holds(self, path: str) -> bool: ...

    async def read(self, path: str) -> bytes | None: ...

    async def names(self, folder: str) -> list[str]:
        """What they add to a folder. The name of a folder ends with a slash."""

    async def search(self, pattern: str, *, under: str, limit: int) -> list[tuple[str, int, str]]:
        """Installed packages are searched only when `under` lies in them."""


class Repository(Protocol):
    """A run's private view of a repository. Only `publish` writes to the user's.

    The same arguments give the same commit id, so a replayed node makes what it made before.
    """

    @property
    def path(self) -> Path | None:
        """The top of the user's checkout, or None for a run that starts from nothing."""

    @property
    def secrets(self) -> Secrets:
        """They gain those of a commit before `tree` or `export` lets commands see it."""

    async def base(self, *, uncommitted: bool = False) -> str:
        """HEAD, or a commit on top of it with the uncommitted work, or without a path an empty commit."""

    async def resolve(self, revision: str) -> str:
        """The commit that a user's revision names, kept as `base` is. DoggedlyError if there is none."""

    async def default_branch(self) -> str | None:
        """A revision for it, such as `origin/main` or `master`."""

    async def current_branch(self) -> str | None:
        """None on a detached HEAD, and where the checkout is not on this machine."""

    async def merge_base(self, one: str, other: str) -> str | None:
        """Their newest common ancestor, kept as `base` is. A shallow clone may lack it."""

    async def log(
        self, commit: str, *, since: str | None = None, path: str = "", limit: int = 20
    ) -> list[LogEntry]:
        """Newest first, without what the commit `since` has, and without a run's own steps."""

    async def history(self, commit: str) -> Path | None:
        """A git folder for commands to read: `commit`, its ancestors and their tags, without secret files."""

    async def checkouts(self) -> dict[Path, list[str]]:
        """The user's checkout, then the main one if it is a linked worktree, each with its ignored paths."""

    async def github_text(self, address: str) -> str | None:
        """A GitHub issue, or a pull request's open comments, quoted. None if the text is no such address."""

    async def tree_id(self, commit: str) -> str:
        """Equal for commits with the same files."""

    async def warnings(self, commit: str) -> list[str]:
        """What the user should know: uncommitted work left out, submodules, LFS."""

    async def files(self, commit: str) -> list[str]: ...

    async def read(self, commit: str, paths: Sequence[str], *, whole: bool = False) -> dict[str, bytes]:
        """The regular files among `paths`, each as a LargeFile if it is one, unless they are wanted `whole`.

        Absent ones and links are left out.
        """

    async def unsearched(self, commit: str, *, under: str = "") -> list[str]:
        """The files that `search` passes over although they may be text: large ones, and those in UTF-16."""

    async def search(
        self, commit: str, pattern: str, *, under: str = "", limit: int = 200
    ) -> list[tuple[str, int, str]]:
        """Path, line number and line for a regular expression. A bad pattern raises ToolError."""

    async def suspect_lines(self, commit: str) -> list[str]:
        """The lines that may hold a secret, in the files that are not named like secrets."""

    async def ignored(self, commit: str, paths: Sequence[str]) -> list[str]:
        """Those that git would not add as new files to `commit`."""

    def supplied(self, environment: Environment) -> LooseFiles:
        """What it adds to a tree, such as generated code."""

    def left_in_tree(self, name: str, paths: Sequence[str]) -> LooseFiles:
        """These paths of a work tree, from its `left_out`."""

    async def changes(self, old: str, new: str) -> list[Change]: ...

    async def diff(self, old: str, new: str) -> str:
        """For reading: binary and large files are only named."""

    async def write(self, commit: str, files: Mapping[str, bytes | None]) -> str:
        """A child of `commit` with these files written (modes kept) or, for None, deleted."""

    async def restore(self, commit: str, source: str, paths: Sequence[str]) -> str:
        """A child of `commit` in which these paths are as in `source`, present or not."""

    async def merge(self, base: str, ours: str, theirs: str) -> Merge:
        """What `theirs` changed since `base`, applied to `ours`."""

    async def squash(self, commit: str, *, parent: str, message: str, time: float) -> str:
        """A commit for people: the files of `commit` on `parent`, by the user's git identity if any."""

    async def tree(self, name: str, commit: str) -> Tree:
        """The run's work tree of this name, put at `commit`. Ignored files and by-products stay.

        It costs nothing when the last thing done to that tree through this object was
        `Tree.commit` returning this commit.
        """

    async def export(self, name: str, commit: str) -> Path:
        """The run's folder of this name, with the files that a checkout of `commit` has, and no others."""

    async def adopt(self, name: str, commit: str) -> str:
        """A child of `commit` with whatever a person has changed in that work tree, or `commit` itself."""

    async def has_branch(self, branch: str) -> bool: ...

    async def pin(self, commit: str, *, uncommitted: bool) -> bool:
        """Take an earlier `base` as this run's. False if the repository does not have it."""

    async def take_in(self, branch: str) -> str:
        """Its tip, with whatever a person has added. The run builds on that, so `publish` may replace it."""

    async def publish(self, branch: str, commit: str) -> None:
        """Point a branch of the user's repository at `commit`. Safe to repeat.

        It refuses to drop commits that someone else put there.
        """
