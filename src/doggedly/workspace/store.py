"""The private object store: a bare repository whose configuration is ours alone.

Small objects are written here directly. Git's own way to make a commit goes through an index, which
costs time in proportion to the whole tree, and several processes for each edit.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from doggedly.core.errors import Broken
from doggedly.core.home import private_folder
from doggedly.workspace.disk import get, in_thread, locked, put
from doggedly.workspace.git import Git, join, split
from doggedly.workspace.paths import CACHES, ancestors

FILE, EXECUTABLE, LINK, FOLDER, SUBMODULE = "100644", "100755", "120000", "40000", "160000"
NOBODY = "doggedly <doggedly@localhost>"
STEP_AUTHOR = f"{NOBODY} 946684800 +0000"

_RECENT_OBJECTS, _RECENT_BYTES = 256, 16 << 10
_RECENT_ANSWERS = 32

_CONFIG = """\
[core]
repositoryformatversion = 1
bare = true
quotepath = false
fsync = committed
attributesFile = /dev/null
excludesFile = /dev/null
[extensions]
objectformat = {algorithm}
[fetch]
unpackLimit = 1
[uploadpack]
allowAnySHA1InWant = true
"""
# Stronger than any .gitattributes.
_ATTRIBUTES = "* -filter !diff !merge !conflict-marker-size\n"


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


Listing = dict[str, Entry]


class Store:
    def __init__(self, path: Path, algorithm: str) -> None:
        self.path = path
        self.algorithm = algorithm
        self.online = Git(path, {"GIT_DIR": str(path)})
        """With the user's global configuration, which has the credentials for remotes."""
        self.git = self.online.using(
            GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", GIT_ATTR_NOSYSTEM="1", GIT_CONFIG_COUNT="0"
        )
        self._listed: tuple[str, Listing] = ("", {})
        self._recent: dict[str, tuple[str, bytes]] = {}
        self._answers: dict[tuple[str, ...], bytes] = {}

    def create(self, borrowed: Path | None, excluded: bytes = b"") -> None:
        """Safe to repeat, and to race. `borrowed` is the git folder whose objects we read in place."""
        files = {
            "HEAD": b"ref: refs/heads/unused\n",
            "config": _CONFIG.format(algorithm=self.algorithm).encode(),
            "info/attributes": _ATTRIBUTES.encode(),
            "info/exclude": excluded + "\n".join(["", *CACHES, ""]).encode(),
            "objects/info/alternates": os.fsencode(_quoted(borrowed / "objects")) if borrowed else b"",
            "shallow": get(borrowed / "shallow") if borrowed else b"",
        }
        private_folder(self.path)
        os.utime(self.path)  # `gc` goes by the last use
        for folder in ("refs", "objects/pack"):
            (self.path / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            if not content:
                (self.path / name).unlink(missing_ok=True)
            elif get(self.path / name) != content:
                put(self.path / name, content)

    def name(self, kind: str, content: bytes) -> str:
        return hashlib.new(self.algorithm, _with_header(kind, content)).hexdigest()

    def add(self, kind: str, content: bytes) -> str:
        name = self.name(kind, content)
        file = self.path / "objects" / name[:2] / name[2:]
        if not file.exists():
            packed = zlib.compress(_with_header(kind, content), 1)
            put(file, packed, durable=True)  # before any checkpoint can name it
        return name

    def add_folder(self, entries: Listing) -> str:
        def order(name: str) -> bytes:
            return os.fsencode(name + "/" if entries[name].mode == FOLDER else name)

        rows = (
            os.fsencode(f"{entries[name].mode} {name}\0") + bytes.fromhex(entries[name].id)
            for name in sorted(entries, key=order)
        )
        return self.add("tree", b"".join(rows))

    def add_commit(self, tree: str, *parents: str, message: str = "Step", by: str = STEP_AUTHOR) -> str:
        lines = "".join(f"parent {parent}\n" for parent in parents)
        text = f"tree {tree}\n{lines}author {by}\ncommitter {by}\n\n{message}\n"
        return self.add("commit", text.encode(errors="replace"))

    async def objects(self, names: Sequence[str]) -> list[tuple[str, bytes] | None]:
        """The kind and content of each, or None if it is absent. At most one process for all.

        A name is an id or `id:path`, so what it names never changes.
        """
        found: dict[str, tuple[str, bytes] | None] = {name: self._recent.get(name) for name in names}
        unread = [name for name, item in found.items() if item is None]
        for name, item in zip(unread, await self._read(unread), strict=True):
            found[name] = item
            if item and len(item[1]) <= _RECENT_BYTES:
                self._recent[name] = item
                if len(self._recent) > _RECENT_OBJECTS:
                    del self._recent[next(iter(self._recent))]
        return [found[name] for name in names]

    async def _read(self, names: Sequence[str]) -> list[tuple[str, bytes] | None]:
        output = await self.git("cat-file", "--batch", "-z", feed=join(names)) if names else b""
        found: list[tuple[str, bytes] | None] = []
        at = 0
        for name in names:
            absent = os.fsencode(f"{name} missing\n")
            if output.startswith(absent, at):
                found.append(None)
                at += len(absent)
                continue
            start = output.index(b"\n", at) + 1
            _, kind, *size = output[at:start].decode().split()  # a submodule has no size
            end = start + int(size[0]) if size else start - 1
            found.append((kind, output[start:end]))
            at = end + 1
        return found

    async def compare(self, old: str, new: str, *options: str) -> bytes:
        """`git diff-tree`, remembered: every step of a task asks about the same few commits."""
        question = ("diff-tree", *options, old, new)
        if (answer := self._answers.get(question)) is None:
            answer = await self.git(*question)
            if len(answer) <= _RECENT_BYTES:
                self._answers[question] = answer
                if len(self._answers) > _RECENT_ANSWERS:
                    del self._answers[next(iter(self._answers))]
        return answer

    async def contents(self, ids: Iterable[str]) -> dict[str, bytes]:
        names = list(dict.fromkeys(ids))
        contents = {}
        for name, found in zip(names, await self.objects(names), strict=True):
            if found is None:
                raise self._lost(name)
            contents[name] = found[1]
        return contents

    async def roots(self, *commits: str) -> list[str]:
        contents = await self.contents(commits)
        return [contents[commit].split(maxsplit=2)[1].decode() for commit in commits]

    async def folders(self, commit: str, paths: Iterable[str]) -> dict[str, Listing]:
        """The folders above these paths, as far as they exist."""
        wanted = sorted({"", *(folder for path in paths for folder in ancestors(path))})
        found = await self.objects([f"{commit}:{folder}" for folder in wanted])
        if found[0] is None:
            raise self._lost(commit)
        row = re.compile(rb"0*(\d+) ([^\0]+)\0(.{%d})" % hashlib.new(self.algorithm).digest_size, re.DOTALL)
        return {
            folder: {os.fsdecode(n): Entry(mode.decode(), i.hex()) for mode, n, i in row.findall(item[1])}
            for folder, item in zip(wanted, found, strict=True)
            if item and item[0] == "tree"
        }

    async def entries(self, commit: str, paths: Sequence[str]) -> Listing:
        folders = await self.folders(commit, paths)
        return {path: entry for path in paths if (entry := look_up(folders, path))}

    async def listing(self, commit: str) -> Listing:
        """Every file, link and submodule. The one operation that reads the whole tree."""
        if self._listed[0] != commit:
            result = await self.git.attempt("ls-tree", "-r", "-z", commit)
            if result.code:
                raise self._lost(commit)
            rows = (row.partition("\t") for row in split(result.output))
            self._listed = commit, {path: Entry(head[:6], head.rpartition(" ")[2]) for head, _, path in rows}
        return self._listed[1]

    async def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, and the paths that conflict."""
        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        result = await self.git.attempt("merge-tree", *options, ours, theirs)
        if result.code not in (0, 1) or not result.output:
            raise Broken(f"Cannot merge in {self.path}: {result.complaint}. Mend that, and retry.")
        root, *conflicts = split(result.output)
        return root, [path for path in conflicts if path]

    async def merge_changes(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """As `merge`, for what `theirs` changed since `base`, whatever their histories are."""
        old, mine, other = await self.roots(base, ours, theirs)

        def sides() -> list[str]:
            """Stand-ins whose only common ancestor has the files of `base`."""
            ancestor = self.add_commit(old)
            return [self.add_commit(root, ancestor) for root in (mine, other)]

        return await self.merge(*await in_thread(sides))

    async def keep(self, commit: str, source: Path) -> bool:
        """Copy a commit's files from a git folder, where `git gc` may drop them. False if it lacks them."""
        marker = self.path / "kept" / commit
        git = self.git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=_quoted(source / "objects"))
        async with locked(self.path / "locks" / "keep") as lock:
            if marker.exists():
                return True
            content = await git.attempt("cat-file", "commit", commit)
            if content.code:
                return False
            root = content.output.split(maxsplit=2)[1]
            earlier = [b"^" + get(file) for file in marker.parent.glob("[0-9a-f]*") if get(file)]
            feed = b"\n".join([root, *earlier[:20], b""])
            pack = ("pack-objects", "--revs", "--quiet", "--non-empty", "--window=0", "--compression=1")
            packed = await git.holding(lock).attempt(*pack, "objects/pack/pack", feed=feed)
            if packed.code:
                raise Broken(
                    f"Cannot copy the files of {source}: {packed.complaint}. Check the disk. If it is a "
                    "partial clone, fetch all its files: git sparse-checkout disable"
                )
            await in_thread(lambda: self.add("commit", content.output))
            put(marker, root)
        return True

    def has_kept(self, commit: str) -> bool:
        return (self.path / "kept" / commit).exists()

    def note_published(self, commit: str) -> None:
        put(self.path / "published" / commit, b"published")

    def has_published(self, commit: str) -> bool:
        return (self.path / "published" / commit).exists()

    def _lost(self, name: str) -> Broken:
        return Broken(
            f"The git object {name} is not in {self.path}. Restore that folder, or start a new run. "
            "To move runs between machines, give them a shared git remote."
        )


def is_orphan(store: Path, going: Sequence[Path]) -> bool:
    """Whether the repository that a store borrows from has gone, or lies in a folder that is about to."""
    quoted = os.fsdecode(get(store / "objects/info/alternates"))
    borrowed = Path(re.sub(r"\\(.)", lambda found: found[1].replace("n", "\n"), quoted[1:-1]))
    return bool(quoted) and (not borrowed.exists() or any(map(borrowed.is_relative_to, going)))


def look_up(folders: dict[str, Listing], path: str) -> Entry | None:
    folder, _, name = path.rpartition("/")
    return folders.get(folder, {}).get(name)


def _with_header(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode() + content


def _quoted(path: Path) -> str:
    """In a list of object folders, a bare colon or newline would end the path."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
