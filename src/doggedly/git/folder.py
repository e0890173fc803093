"""Work trees and exports: folders that follow commits, the by-products left in them, and their removal."""

import os
import posixpath
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from doggedly.base.disk import disk_errors, get, in_thread, locked, put, remove
from doggedly.base.errors import Broken
from doggedly.base.home import empty_trash, made, set_aside
from doggedly.base.text import digest
from doggedly.git import edits
from doggedly.git.command import ONLY_HASHING, Git, split
from doggedly.git.edits import ATTRIBUTES
from doggedly.git.paths import ancestors, is_cache, is_valid, run_folder, safe_name
from doggedly.git.store import SUBMODULE, Listing, Store, look_up

# Files that commands leave behind, which nobody means to commit.
_BY_PRODUCT_NAME = re.compile(
    r".*(?:~|\.(?:log(?:\.\d+)?|bak\d*|backup|old|orig|rej|save|tmp|temp|sw[op]|pid|prof|stackdump"
    r"|(?:db|sqlite3?)(?:-journal|-wal|-shm)?|rdb|o|obj|class|gc(?:da|no|ov)|prof(?:raw|data)|tsbuildinfo))"
    r"|nohup\.out|(?:cover|coverage|c|cpu|mem)\.out|core\.\d+|coverage\.(?:xml|json|lcov)|lcov\.info|junit\.xml",
    re.IGNORECASE | re.DOTALL,
)
_REPORT_FOLDER = re.compile(r"(?:^|/)(?:htmlcov|coverage/(?:lcov-report|tmp)|CMakeFiles|\.benchmarks)/")
# A database, or what a compiler makes: ELF, Mach-O, Java's classes, and archives of objects.
_BY_PRODUCT_MAGIC = (b"SQLite format 3\0", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")

Share = Callable[[str], Awaitable[str]]

_PATTERN_SPECIAL = re.compile(r"[\\*\[ \r\n]")  # in a pattern of .gitignore

_RECORDS = ".records"


async def find_by_products(store: Store, head: str, top: Path, changed: Sequence[str]) -> list[str]:
    """Find new files that commands left behind. One that joins or replaces its kind is the project's own."""
    suspects = await in_thread(lambda: [path for path in changed if _looks_like_by_product(top, path)])
    if not suspects:
        return []
    folders = await store.folders(head, suspects)
    gone = {_suffix(path) for path in changed if not os.path.lexists(top / path)}

    def belongs(path: str) -> bool:
        folder, suffix = posixpath.dirname(path), _suffix(path)
        # The top folder holds all sorts, so what else is there says nothing.
        kinds = {*gone, *map(_suffix, folders.get(folder, {}) if folder else ())}
        return look_up(folders, path) is not None or (bool(suffix) and suffix in kinds)

    return [path for path in suspects if not belongs(path)]


def _looks_like_by_product(top: Path, path: str) -> bool:
    file = top / path
    try:
        if file.resolve() != file or not file.is_file():
            return False
        if _BY_PRODUCT_NAME.fullmatch(file.name) or _REPORT_FOLDER.search(path):
            return True
        with file.open("rb") as stream:
            return stream.read(16).startswith(_BY_PRODUCT_MAGIC)
    except (PermissionError, RuntimeError):  # unreadable, or a loop of links
        return False


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


class Folder:
    """A folder with a commit's files. It has no `.git`.

    Its records lie beside it, where commands cannot reach. The index is only a cache of file times.
    """

    def __init__(self, store: Store, path: Path, records: Path, share: Share) -> None:
        self.path = path
        self._store = store
        self._records = records
        self._share = share
        self._git = Git(path, store.git.variables, ONLY_HASHING).using(
            GIT_WORK_TREE=str(path), GIT_INDEX_FILE=str(records / "index")
        )
        self._just_committed = ""
        self._indexed = ""
        self.left_out: list[str] = []
        """What the last scan passed over, apart from tool caches. A whole folder ends with a slash."""

    @property
    def head(self) -> str:
        """The commit that the folder was last known to hold. Empty if it is half made or has gone."""
        whole = self.path.is_dir() and not self.path.is_symlink()
        return get(self._records / "head").decode() if whole else ""

    async def move(self, commit: str, *, exact: bool) -> None:
        """Put the folder at `commit`. Unless `exact`, ignored files and by-products stay."""
        known, self._just_committed = self._just_committed, ""
        if known == commit == self.head:
            return
        listing = await self._store.listing(commit)
        async with self._locked_git() as git:
            (self._records / "head").unlink(missing_ok=True)
            try:
                await self._check_out(git, commit, listing, exact)
            except Broken:
                await in_thread(lambda: remove(self.path) + remove(self._records / "index"))
                await self._check_out(git, commit, listing, exact)
            await self._fill_submodules(listing, exact)
            put(self._records / "head", commit.encode())

    async def commit(self, paths: Sequence[str] | None = None) -> str:
        """Record the folder and return the commit, which is the old one if nothing changed.

        With `paths`, only those are looked at. Without, the folder is scanned, leaving out ignored files,
        tool caches, nested repositories and by-products such as logs.
        """
        self._just_committed = ""
        async with self._locked_git() as git:
            head = self._require_head()
            changed = await self._paths_to_commit(git, head) if paths is None else paths
            commit = await edits.record(self._store, head, self.path, changed)
            put(self._records / "head", commit.encode())  # also if unchanged: its time shows later edits
        self._just_committed = await self._share(commit)
        return commit

    async def adopt(self, commit: str) -> str:
        """Commit a person's work on top of `commit`. That is only what differs from the folder's own head."""
        self._just_committed = ""
        async with self._locked_git() as git:
            head = self.head
            if not head:
                return commit
            # On a replay, the folder may already have been moved to what we returned before.
            if get(self._records / "adopted").decode() == f"{commit} {head}":
                commit = head
            child = await edits.record(
                self._store, commit, self.path, await self._hand_edited_paths(git, head)
            )
            if child != commit:
                put(self._records / "adopted", f"{commit} {child}".encode())
        return child

    def _require_head(self) -> str:
        if not (head := self.head):
            raise Broken(f"The work tree {self.path} has gone. Resume the run to rebuild it.")
        return head

    @asynccontextmanager
    async def _locked_git(self) -> AsyncIterator[Git]:
        async with locked(self._records / "lock") as lock:
            # Any git that could own this file would still hold our lock.
            (self._records / "index.lock").unlink(missing_ok=True)
            yield self._git.holding(lock)

    async def _check_out(self, git: Git, commit: str, listing: Listing, exact: bool) -> None:
        self._indexed = ""
        strays = await in_thread(lambda: _remove_strays(self.path, listing, exact))
        # Git rewrites only the files that changed, although other attributes can change any file.
        rules = {path: entry.id for path, entry in listing.items() if f"/{path}".endswith(f"/{ATTRIBUTES}")}
        if get(self._records / "attributes").decode() != digest(rules):
            (self._records / "index").unlink(missing_ok=True)
            put(self._records / "attributes", digest(rules).encode())
            strays = not exact
        if rules:
            git = await self._with_binaries_marked(git, commit)
        await git("read-tree", "--reset", "-u", commit)
        if strays:
            await git.configured({"core.excludesFile": str(self._records / "spared")})("clean", "-ffdq")
        self._indexed = commit

    async def _with_binaries_marked(self, git: Git, commit: str) -> Git:
        """Tell git which large files are binary. Under `text=auto`, it loads each whole to find that out."""
        large = await self._store.large_files(commit)
        binary = [path for path, name in large.items() if await self._store.starts_as_binary(name)]
        if not binary:
            return git
        # Only a git folder's own attributes overrule the commit's, and other runs share the store's.
        own, shared = self._records / ".git", self._store.path
        lines = "".join(f"/{_PATTERN_SPECIAL.sub('?', path)} -text\n" for path in binary)
        put(own / "info/attributes", get(shared / "info/attributes") + os.fsencode(lines))
        for name in ("config", "info/exclude", "objects", "refs"):
            if not (own / name).is_symlink():
                (own / name).symlink_to(shared / name)
        return git.using(GIT_COMMON_DIR=str(own))

    async def _fill_submodules(self, listing: Listing, exact: bool) -> None:
        for path, entry in listing.items():
            if entry.mode == SUBMODULE:
                inner = Folder(
                    self._store, self.path / path, self._records / safe_name(f"/{path}"), self._share
                )
                if self._store.has_kept(entry.id):
                    await inner.move(entry.id, exact=exact)
                else:
                    await in_thread(partial(_remove_strays, inner.path, {}, exact=True))

    async def _scan(self, git: Git, head: str) -> list[str]:
        if (self._records / ".git").exists():
            git = await self._with_binaries_marked(git, head)
        if self._indexed != head or not (self._records / "index").exists():
            if (await git.attempt("read-tree", "--reset", head)).code:
                (self._records / "index").unlink(missing_ok=True)  # damaged
                await git("read-tree", "--reset", head)
            self._indexed = head
        return split(await git("ls-files", "-z", "--modified", "--others", "--exclude-standard"))

    async def _paths_to_commit(self, git: Git, head: str) -> list[str]:
        """List the changed paths that belong in a commit. The others become `left_out`."""
        changed = await self._scan(git, head)
        # A nested repository is listed with a final slash, which is not valid.
        valid = [path for path in changed if is_valid(path)]
        spared = await find_by_products(self._store, head, self.path, valid)
        patterns = "".join(f"/{_PATTERN_SPECIAL.sub('?', path)}\n" for path in spared)
        if os.fsencode(patterns) != get(self._records / "spared"):
            put(self._records / "spared", os.fsencode(patterns))
        options = ("--others", "--ignored", "--exclude-standard", "--directory")
        ignored = split(await git("ls-files", "-z", *options))
        # A folder is listed beside its files when it is not itself ignored.
        ignored = [
            path
            for path, after in pairwise([*ignored, ""])
            if not (path.endswith("/") and after.startswith(path))
        ]
        work = set(valid).difference(spared)
        self.left_out = sorted(path for path in {*changed, *ignored} - work if not is_cache(path))
        return sorted(work)

    async def _hand_edited_paths(self, git: Git, head: str) -> list[str]:
        """List all that a person changed, whatever it looks like, except what commands had left there."""
        git = git.configured({"core.excludesFile": str(self._records / "spared")})
        return [path for path in await self._scan(git, head) if is_valid(path)]


def _remove_strays(top: Path, listing: Listing, exact: bool) -> bool:
    """Remove what git would miss or trip over, and with `exact` all that is not listed.

    Returns whether anything unlisted is left.
    """
    if top.is_symlink() or not top.is_dir():
        remove(top)
        top.mkdir(parents=True)
        return False
    parents = {path.rpartition("/")[0] for path in listing}
    folders = {folder for parent in parents for folder in ancestors(parent + "/")}
    strays = False
    pending = [""]
    while pending:
        prefix = pending.pop()
        if (top / prefix).stat().st_mode & 0o700 != 0o700:
            (top / prefix).chmod(0o755)
        for item in list(os.scandir(top / prefix)):
            path = prefix + item.name
            is_folder = item.is_dir(follow_symlinks=False)
            ordinary = is_folder or item.is_symlink() or item.is_file()
            # Git would obey stray attributes while it checks out.
            harmless = ordinary and item.name != ATTRIBUTES
            if path in folders and is_folder:
                pending.append(path + "/")
            elif path in listing and ordinary and is_folder == (listing[path].mode == SUBMODULE):
                continue
            elif exact or path in folders or path in listing or not harmless or not is_valid(path):
                remove(Path(item.path))
            else:
                strays = True
    return strays


# Removing a run's work trees. Its commits stay, so the trees can be rebuilt.


def tree_owners(home: Path) -> list[str]:
    """List the ids of the runs that have work trees."""
    with disk_errors():
        names = [path.name for path in made(home, "trees")]
    return sorted(unquote(name) for name in names if run_folder(home, unquote(name)).name == name)


def has_trees(home: Path, run_id: str) -> bool:
    return os.path.isdir(run_folder(home, run_id) / _RECORDS) and not run_folder(home, run_id).is_symlink()


def edited_trees(home: Path, run_id: str) -> list[Path]:
    """List the work trees in which something has changed since doggedly last put them at a commit."""
    folder = run_folder(home, run_id)
    with disk_errors():
        return [
            tree
            for head in folder.glob(f"{_RECORDS}/*/head")
            if (tree := folder / head.parent.name).suffix != ".export"
            and tree.is_dir()
            and max(path.lstat().st_mtime_ns for path in (tree, *tree.rglob("*"))) > head.stat().st_mtime_ns
        ]


def set_trees_aside(home: Path, run_id: str, *, spare: Collection[Path] = ()) -> None:
    """Take the trees that have records, and what commands left beside them, out of use at once."""
    if not has_trees(home, run_id):
        return
    folder = run_folder(home, run_id)
    with disk_errors():
        names = os.listdir(folder / _RECORDS)
        for path in list(folder.iterdir()):
            beside = path.name[0] == "." and path.name.lstrip(".").startswith(tuple(f"{n}." for n in names))
            if (path.name in names or beside) and path not in spare:
                set_aside(path, folder.parent)
        if not spare:
            set_aside(folder / _RECORDS, folder.parent)
        with suppress(OSError):  # it stays if it holds anything else
            folder.rmdir()


def remove_trees(home: Path, run_id: str) -> int:
    """Remove a run's trees, and any that were set aside. Returns the bytes freed."""
    set_trees_aside(home, run_id)
    with disk_errors():
        return empty_trash(home / "trees")
