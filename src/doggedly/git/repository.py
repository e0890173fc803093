"""A run's private view of a repository."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from doggedly.base.disk import disk_errors, in_thread
from doggedly.base.errors import Broken, DoggedlyError, ToolError
from doggedly.base.home import private_folder
from doggedly.base.secrets import SUSPECT_LINE, Secrets, find, is_secret_file
from doggedly.base.settings import Settings
from doggedly.base.text import storable
from doggedly.git import checkout, edits, github, history, loose_files, queries
from doggedly.git.changes import FileChange, LargeFile, LogEntry, Merge
from doggedly.git.checkout import Checkout, find_checkout
from doggedly.git.command import Git, Sink, require_git
from doggedly.git.folder import Folder
from doggedly.git.loose_files import LooseFiles
from doggedly.git.paths import is_valid, run_folder, safe_name
from doggedly.git.remote import Fence, Remote, list_refs
from doggedly.git.store import NOBODY, SUBMODULE, Store, store_path
from doggedly.sandbox.environment import Environment
from doggedly.sandbox.private_files import Finder

_MAX_SUSPECT_LINES = 100_000


async def open_repository(
    home: Path,
    run_id: str,
    path: str | None,
    settings: Settings,
    fence: Fence | None = None,
    *,
    moved_to: Path | None = None,
    secrets: Secrets | None = None,
) -> "Repository":
    """Open a run's repository. With a shared remote, `path` may be absent. A moved one keeps its store."""
    await in_thread(require_git)
    home = home.resolve()
    top = None if path is None else Path(os.path.expanduser(path)).resolve()
    checkout = None
    algorithm = "sha1"
    if top and (moved_to or top.exists() or not settings.remote):
        checkout = await find_checkout(moved_to or top)
        await checkout.head()
        top, algorithm = checkout.top, checkout.algorithm
    elif top and settings.remote:
        refs = await list_refs(Git(Path("/")), settings.remote, "refs/doggedly/*")
        algorithm = "sha256" if any(len(commit) == 64 for commit in refs.values()) else "sha1"
    store = Store(store_path(home, path if moved_to or not top else str(top), algorithm), algorithm)
    await in_thread(
        lambda: store.create(checkout.common, checkout.excluded()) if checkout else store.create(None)
    )
    remote = Remote(settings.remote, store, run_id, fence) if settings.remote else None
    return Repository(top, store, run_folder(home, run_id), checkout, remote, secrets or Secrets())


class Repository:
    """A run's private view of a repository. Only `publish` writes to the user's.

    The same arguments give the same commit id, so a replayed node makes what it made before.
    """

    def __init__(
        self,
        path: Path | None,
        store: Store,
        trees: Path,
        checkout: Checkout | None,
        remote: Remote | None,
        secrets: Secrets,
    ) -> None:
        self.path = path
        """The top of the user's checkout, or None for a run that starts from nothing."""
        self.secrets = secrets
        """They gain those of a commit before `tree` or `export` lets commands see it."""
        self._searched = False
        self._finder = Finder()
        self._store = store
        self._trees = trees
        self._checkout = checkout
        self._remote = remote
        self._folders: dict[str, Folder] = {}

    async def base(self, *, uncommitted: bool = False) -> str:
        """Return HEAD, or a child of it with the uncommitted work, or without a path an empty commit."""
        store = self._store
        if self.path is None:
            empty = await in_thread(lambda: store.add_commit(store.add_folder({}), message="Start"))
            return await self._share(empty)
        if not self._checkout:
            return await self._remote_head()
        commit = await self._checkout.head()
        await self._keep(self._checkout, commit)
        if uncommitted:
            work = await self._checkout.uncommitted()
            try:
                snapshot = await edits.record(
                    store, commit, self._checkout.top, work.paths, self._checkout.conversions
                )
            except ToolError as error:
                raise DoggedlyError(f"Cannot take the uncommitted work. {error}") from None
            if snapshot != commit:
                (root,) = await store.roots(snapshot)
                commit = store.add_commit(root, commit, message="Uncommitted work")
        return await self._share(commit)

    async def resolve(self, revision: str) -> str:
        """Find the commit that a user's revision names and keep its files, or raise DoggedlyError."""
        checkout.require_plain_revision(revision)
        if self.path is None:
            raise DoggedlyError("This run has no repository to look up a revision in. Name one with --repo.")
        if checkout.FULL_ID.fullmatch(revision) and self._store.has_kept(revision):
            return await self._share(revision)
        if not self._checkout:
            return await self._remote_commit(revision)
        commit = await checkout.resolve(self._checkout, revision)
        await self._keep(self._checkout, commit)
        return await self._share(commit)

    async def default_branch(self) -> str | None:
        """Return a revision for the default branch, such as `origin/main` or `master`."""
        if self._checkout:
            return await checkout.default_branch(self._checkout)
        return "HEAD" if self.path and self._remote and await self._remote.head() else None

    async def current_branch(self) -> str | None:
        """Return the branch that is checked out. A detached HEAD or an absent checkout gives None."""
        return await self._checkout.branch() if self._checkout else None

    async def merge_base(self, one: str, other: str) -> str | None:
        """Find the newest common ancestor, and keep its files. A shallow clone may lack it."""
        await self._ensure_present(one, other)
        commit = await queries.merge_base(self._store, one, other)
        if commit and self._checkout:
            await self._keep(self._checkout, commit)
        return commit

    async def log(
        self, commit: str, *, since: str | None = None, path: str = "", limit: int = 20
    ) -> list[LogEntry]:
        """List commits, newest first, without those that `since` has and without a run's own steps."""
        await self._ensure_present(commit, *([since] if since else []))
        return await queries.log(self._store, commit, since, path, limit)

    async def github_text(self, address: str) -> str | None:
        """Quote a GitHub issue or a pull request's open comments. Any other text gives None."""
        return await github.read_item(self._checkout, address)

    async def pin(self, commit: str, *, uncommitted: bool) -> bool:
        """Take an earlier `base` as this run's. False if the repository does not have it."""
        await self._ensure_present(commit)
        if self._checkout and await self._checkout.resolve(commit):
            await self._keep(self._checkout, commit)
        elif uncommitted:
            await self.base(uncommitted=True)
        (found,) = await self._store.objects([commit])
        return found is not None and found[0] == "commit"

    async def tree_id(self, commit: str) -> str:
        """Return the id of a commit's tree, which is equal for commits with the same files."""
        await self._ensure_present(commit)
        return (await self._store.roots(commit))[0]

    async def history(self, commit: str) -> Path | None:
        """Make a git folder for commands to read: `commit`, its ancestors and tags, without secret files."""
        await self._ensure_present(commit)
        return await history.history(self._store, self._checkout, commit) if self.path else None

    async def checkouts(self) -> dict[Path, list[str]]:
        """Map the user's checkout, then the main one if it is a linked worktree, to their ignored paths."""
        return await history.checkouts(self._checkout) if self._checkout else {}

    async def warnings(self, commit: str) -> list[str]:
        """List what the user should know of a commit: uncommitted work left out, submodules, LFS."""
        await self._ensure_present(commit)
        found = await checkout.checkout_warnings(self._checkout, commit) if self._checkout else []
        return found + await checkout.commit_warnings(self._store, commit)

    async def files(self, commit: str) -> list[str]:
        await self._ensure_present(commit)
        return [
            path for path, entry in (await self._store.listing(commit)).items() if entry.mode != SUBMODULE
        ]

    async def read(self, commit: str, paths: Sequence[str], *, whole: bool = False) -> dict[str, bytes]:
        """Read the regular files among `paths`. A large one is a LargeFile, unless they are wanted `whole`.

        Absent ones and links are left out.
        """
        await self._ensure_present(commit)
        entries = await self._store.entries(commit, [path for path in paths if is_valid(path)])
        files = {path: entry.id for path, entry in entries.items() if entry.is_file}
        contents = await self._store.contents(files.values())
        for name in [name for name, data in contents.items() if whole and isinstance(data, LargeFile)]:
            contents[name] = await self._store.git("cat-file", "blob", name)
        return {path: contents[name] for path, name in files.items()}

    async def unsearched(self, commit: str, *, under: str = "") -> list[str]:
        """List the files that `search` skips although they may be text: large ones, and those in UTF-16."""
        await self._ensure_present(commit)
        return await queries.unsearched(self._store, commit, under)

    async def search(
        self, commit: str, pattern: str, *, under: str = "", limit: int = 200
    ) -> list[tuple[str, int, str]]:
        """Find a regular expression, as (path, line number, line). A bad pattern raises ToolError."""
        await self._ensure_present(commit)
        return await queries.search(self._store, commit, pattern, under, limit)

    async def suspect_lines(self, commit: str) -> list[str]:
        """List the lines that may hold a secret, in the files that are not named like secrets."""
        try:
            hits = await self.search(commit, SUSPECT_LINE, limit=_MAX_SUSPECT_LINES)
        except ToolError:  # too large to search in time; a secret beside its name is still masked
            return []
        return [line for path, _, line in hits if not is_secret_file(path)]

    async def ignored(self, commit: str, paths: Sequence[str]) -> list[str]:
        """List the paths that git would not add as new files to `commit`."""
        await self._ensure_present(commit)
        return await edits.ignored(self._store, commit, [path for path in paths if is_valid(path)])

    def supplied(self, environment: Environment) -> LooseFiles:
        """Return the files that the environment adds to a tree, such as generated code."""
        return loose_files.supplied(self._store, environment, self._finder)

    def left_in_tree(self, name: str, paths: Sequence[str]) -> LooseFiles:
        """Return a reader for these paths of a work tree, which come from its `left_out`."""
        tree = self._trees / safe_name(name)
        return loose_files.LooseFiles(self._store, tree, [path.rstrip("/") for path in paths], [tree])

    async def changes(self, old: str, new: str) -> list[FileChange]:
        await self._ensure_present(old, new)
        return await queries.changes(self._store, old, new) if old != new else []

    async def diff(self, old: str, new: str) -> str:
        """Return a patch for reading, in which binary and large files are only named."""
        await self._ensure_present(old, new)
        patch = bytearray()
        await queries.write_patch(self._store, old, new, patch.extend, exact=False)
        return storable(patch.decode(errors="replace"))

    async def write_patch(self, old: str, new: str, write: Sink) -> None:
        """Write the exact difference, for `git apply`, piece by piece."""
        await self._ensure_present(old, new)
        await queries.write_patch(self._store, old, new, write, exact=True)

    async def write(self, commit: str, files: Mapping[str, bytes | None]) -> str:
        """Make a child of `commit` with these files written (modes kept) or, for None, deleted."""
        await self._ensure_present(commit)
        return await self._share(await edits.write(self._store, commit, files))

    async def restore(self, commit: str, source: str, paths: Sequence[str]) -> str:
        """Make a child of `commit` in which these paths are as in `source`, present or not."""
        await self._ensure_present(commit, source)
        paths = [path for path in paths if is_valid(path)]
        entries = await self._store.entries(source, paths) if paths else {}
        return await self._share(await edits.restore(self._store, commit, paths, entries))

    async def merge(self, base: str, ours: str, theirs: str) -> Merge:
        """Apply to `ours` what `theirs` changed since `base`."""
        await self._ensure_present(base, ours, theirs)
        store = self._store
        root, conflicts = await store.merge_changes(base, ours, theirs)
        (mine,) = await store.roots(ours)
        commit = ours if root == mine else await in_thread(lambda: store.add_commit(root, ours))
        return Merge(commit=await self._share(commit), conflicts=conflicts)

    async def squash(self, commit: str, *, parent: str, message: str, time: float) -> str:
        """Make a commit for people: the files of `commit` on `parent`, by the user's git identity if any."""
        await self._ensure_present(commit, parent)
        (root,) = await self._store.roots(commit)
        by = f"{self._checkout.identity if self._checkout else NOBODY} {int(time)} +0000"
        text = storable(message).strip()
        made = await in_thread(lambda: self._store.add_commit(root, parent, message=text, by=by))
        return await self._share(made)

    async def tree(self, name: str, commit: str) -> Folder:
        """Put the run's work tree of this name at `commit`. Ignored files and by-products stay.

        It costs nothing when the last thing done to that tree through this object was
        `Folder.commit` returning this commit.
        """
        await self._ensure_present(commit)
        if not self._searched:
            await self._learn_secrets(commit)
        folder = self._folder(safe_name(name))
        await folder.move(commit, exact=False)
        return folder

    async def export(self, name: str, commit: str) -> Path:
        """Fill the run's folder of this name with the files of a checkout of `commit`, and no others."""
        await self._ensure_present(commit)
        await self._learn_secrets(commit)
        folder = self._folder(f"{safe_name(name)}.export")
        await folder.move(commit, exact=True)
        return folder.path

    async def adopt(self, name: str, commit: str) -> str:
        """Commit a person's changes to that work tree on `commit`. With none, return `commit` itself."""
        await self._ensure_present(commit)
        try:
            return await self._share(await self._folder(safe_name(name)).adopt(commit))
        except ToolError as error:
            raise Broken(f"Cannot take your changes to the work tree. {error} Then resume.") from None

    async def has_branch(self, branch: str) -> bool:
        if self._checkout and await self._checkout.resolve(f"refs/heads/{branch}"):
            return True
        return bool(self._remote and await self._remote.tip(branch))

    async def take_in(self, branch: str) -> str:
        """Return a branch's tip, with a person's work. The run builds on it, so `publish` may move it."""
        tip = await self.resolve(f"refs/heads/{branch}" if self._checkout else branch)
        await in_thread(lambda: self._store.note_published(tip))
        return tip

    async def publish(self, branch: str, commit: str) -> None:
        """Point a branch of the user's repository at `commit`. Safe to repeat.

        It refuses to drop commits that someone else put there.
        """
        if self.path is None:
            raise DoggedlyError("This run has no repository, so it cannot make a branch.")
        if "\0" in branch or (await self._store.git.attempt("check-ref-format", f"refs/heads/{branch}")).code:
            raise DoggedlyError(f"git does not allow {branch!r} as a branch name. Choose another run id.")
        await self._ensure_present(commit)
        ours: set[str] = set()
        if self._remote:
            await self._remote.push(commit)
            ours = await self._remote.commits()
            await self._remote.publish(branch, commit, ours)
        if self._checkout:
            await self._checkout.publish(self._store, branch, commit, ours)

    async def _learn_secrets(self, commit: str) -> None:
        """Learn a commit's secrets, so that each is masked even where it is printed without its name."""
        paths = [path for path in await self.files(commit) if is_secret_file(path)]
        for data in (await self.read(commit, paths)).values() if paths else ():
            self.secrets.add_file(data, "secret")
        if not self._searched and self.path:
            self.secrets.add(value for line in await self.suspect_lines(commit) for value in find(line))
        self._searched = True

    def _folder(self, name: str) -> Folder:
        with disk_errors():
            private_folder(self._trees)
        if name not in self._folders:
            records = self._trees / ".records" / name
            self._folders[name] = Folder(self._store, self._trees / name, records, self._share)
        return self._folders[name]

    async def _keep(self, checkout: Checkout, commit: str) -> None:
        """Copy the commit's files, and those of each submodule that is checked out."""
        if not await self._store.keep(commit, checkout.common):
            return
        for path, entry in (await self._store.listing(commit)).items():
            if entry.mode == SUBMODULE and is_valid(path) and (checkout.top / path / ".git").exists():
                try:
                    inner = await find_checkout(checkout.top / path)
                except DoggedlyError:
                    continue  # it stays empty, and `warnings` says so
                await self._keep(inner, entry.id)

    async def _remote_head(self) -> str:
        commit = await self._remote.head() if self._remote else None
        if not commit:
            raise Broken(
                f"{self.path} is not on this machine, and the shared remote has no default branch. "
                "Push the repository there, or start the run on a machine that has it."
            )
        await self._ensure_present(commit)
        return await self._share(commit)

    async def _remote_commit(self, revision: str) -> str:
        if revision == "HEAD":
            return await self._remote_head()
        tip = await self._remote.tip(revision) if self._remote else ""
        if not tip and not checkout.FULL_ID.fullmatch(revision):
            raise DoggedlyError(
                f"{self.path} is not on this machine, and the shared remote has no branch {revision!r}. "
                "Push it there, or give a full commit id."
            )
        await self._ensure_present(tip or revision)
        return await self._share(tip or revision)

    async def _ensure_present(self, *commits: str) -> None:
        """Check that these are full commit ids, and fetch them from the shared remote if there is one."""
        for commit in commits:
            if not checkout.FULL_ID.fullmatch(commit):
                raise DoggedlyError(f"{commit[:80]!r} is not a full commit id.")
            if self._remote:
                await self._remote.fetch(commit)

    async def _share(self, commit: str) -> str:
        if self._remote:
            await self._remote.push(commit)
        return commit
