"""The private object store: a bare repository whose configuration is ours alone.

Small objects are written here directly. Git's own way to make a commit goes through an index, which
costs time in proportion to the whole tree, and several processes for each edit.
"""

import hashlib
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

from doggedly.base.disk import disk_errors, get, in_thread, locked, put
from doggedly.base.errors import Broken
from doggedly.base.home import private_folder
from doggedly.base.text import digest
from doggedly.git.changes import LARGE_BYTES, LargeFile
from doggedly.git.command import LOW_MEMORY_CONFIG, Git, StopReading, join, quote, split
from doggedly.git.paths import CACHES, ancestors

FILE, EXECUTABLE, LINK, FOLDER, SUBMODULE = "100644", "100755", "120000", "40000", "160000"
NOBODY = "doggedly <doggedly@localhost>"
STEP_AUTHOR = f"{NOBODY} 946684800 +0000"

_RECENT_OBJECTS, _RECENT_BYTES = 256, 16 << 10
_RECENT_ANSWERS = 32
_SNIFFED_BYTES = 8000

_CONFIG = """\
[core]
repositoryformatversion = 1
bare = true
quotepath = false
fsync = committed
attributesFile = /dev/null
excludesFile = /dev/null
{frugal}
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
        self._is_large: dict[str, bool] = {}

    def create(self, borrowed: Path | None, excluded: bytes = b"") -> None:
        """Create the store, safe to repeat and to race. The objects of `borrowed` are read in place."""
        frugal = "\n".join(
            f"{key} = {value}" for key, value in LOW_MEMORY_CONFIG.items()
        )  # for a fetch from the store
        files = {
            "HEAD": b"ref: refs/heads/unused\n",
            "config": _CONFIG.format(algorithm=self.algorithm, frugal=frugal).encode(),
            "info/attributes": _ATTRIBUTES.encode(),
            "info/exclude": excluded + "\n".join(["", *CACHES, ""]).encode(),
            "objects/info/alternates": os.fsencode(quote(str(borrowed / "objects"))) if borrowed else b"",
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

    def name_of(self, file: BufferedReader, size: int) -> str:
        """Return the id that a file's content has as a blob, reading it in pieces."""
        header = f"blob {size}\0".encode()
        return hashlib.file_digest(file, lambda: hashlib.new(self.algorithm, header)).hexdigest()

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
        """Read each object's kind and content, or None if it is absent. A large file's is a LargeFile.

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
        """Read objects. Most reads are small and take one process; only large ones look up sizes."""
        output = (
            await self._start_of(LARGE_BYTES, "cat-file", "--batch", "-z", feed=join(names)) if names else b""
        )
        if len(output) <= LARGE_BYTES:
            return self._parsed(names, output)
        large = await self.large_among(name for name in names if ":" not in name)
        small = [name for name in names if name not in large]
        found = iter(self._parsed(small, await self.git("cat-file", "--batch", "-z", feed=join(small))))
        return [("blob", LargeFile.of(name, large[name])) if name in large else next(found) for name in names]

    async def large_among(self, ids: Iterable[str]) -> dict[str, int]:
        """Map the ids that are large files to their sizes."""
        feed = join(list(ids))
        rows = (await self.git("cat-file", "--batch-check", "-z", feed=feed)).decode() if feed else ""
        found = re.findall(r"^(\w+) blob (\d+)$", rows, re.MULTILINE)
        return {name: int(size) for name, size in found if int(size) > LARGE_BYTES}

    async def large_files(self, commit: str) -> dict[str, str]:
        """Map the paths of a commit's large files to their ids."""
        files = {path: entry.id for path, entry in (await self.listing(commit)).items() if entry.is_file}
        if unknown := set(files.values()) - self._is_large.keys():
            large = await self.large_among(unknown)
            self._is_large |= {name: name in large for name in unknown}
        return {path: name for path, name in files.items() if self._is_large[name]}

    async def starts_as_binary(self, blob: str) -> bool:
        return b"\0" in (await self._start_of(_SNIFFED_BYTES, "cat-file", "blob", blob))[:_SNIFFED_BYTES]

    async def _start_of(self, limit: int, *args: str, feed: bytes = b"") -> bytes:
        """Return git's output, stopping git once that is longer than `limit`."""
        output = bytearray()

        def take(data: bytes) -> None:
            output.extend(data)
            if len(output) > limit:
                raise StopReading

        await self.git.stream(*args, feed=feed, into=take)
        return bytes(output)

    @staticmethod
    def _parsed(names: Sequence[str], output: bytes) -> list[tuple[str, bytes] | None]:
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
        """Run `git diff-tree` and cache it, since every step of a task asks about the same few commits."""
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
        """Read the folders above these paths, as far as they exist."""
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
        """List every file, link and submodule. It is the one operation that reads the whole tree."""
        if self._listed[0] != commit:
            result = await self.git.attempt("ls-tree", "-r", "-z", commit)
            if result.code:
                raise self._lost(commit)
            rows = (row.partition("\t") for row in split(result.output))
            self._listed = commit, {path: Entry(head[:6], head.rpartition(" ")[2]) for head, _, path in rows}
        return self._listed[1]

    async def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Merge two commits, and return the tree and the paths that conflict."""
        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        result = await self.git.attempt("merge-tree", *options, ours, theirs)
        if result.code not in (0, 1) or not result.output:
            raise Broken(f"Cannot merge in {self.path}: {result.complaint}. Mend that, and retry.")
        root, *conflicts = split(result.output)
        return root, [path for path in conflicts if path]

    async def merge_changes(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Merge into `ours` what `theirs` changed since `base`, whatever their histories are."""
        old, mine, other = await self.roots(base, ours, theirs)

        def sides() -> list[str]:
            """Make two stand-in commits whose only common ancestor has the files of `base`."""
            ancestor = self.add_commit(old)
            return [self.add_commit(root, ancestor) for root in (mine, other)]

        return await self.merge(*await in_thread(sides))

    async def keep(self, commit: str, source: Path) -> bool:
        """Copy a commit's files from a git folder, where `git gc` may drop them. False if it lacks them."""
        marker = self.path / "kept" / commit
        git = borrowing(self.git, source)
        async with locked(self.path / "locks" / "keep") as lock:
            if marker.exists():
                return True
            content = await git.attempt("cat-file", "commit", commit)
            if content.code:
                return False
            root = content.output.split(maxsplit=2)[1]
            earlier = [b"^" + get(file) for file in marker.parent.glob("[0-9a-f]*") if get(file)]
            large = await self._pack_large_loose(git, root.decode(), source)
            feed = b"\n".join([root, *earlier[:20], *(f"^{name}".encode() for name in large), b""])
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

    async def _pack_large_loose(self, git: Git, root: str, source: Path) -> list[str]:
        """Copy a tree's large loose objects into packs, and return their ids.

        Git maps all of a loose object into memory whenever it reads it, but reads a pack in pieces.
        """
        loose = await in_thread(lambda: _large_loose(source))
        rows = split(await git("ls-tree", "-r", "-z", root)) if loose else []
        wanted = sorted(loose.keys() & {row.partition("\t")[0].rpartition(" ")[2] for row in rows})
        for name in wanted:
            if not (self.path / "packed" / name).exists():
                with disk_errors(), tempfile.TemporaryDirectory(dir=self.path) as scratch:
                    await in_thread(partial(_inflate, loose[name], Path(scratch, "file")))
                    await self._pack(Path(scratch, "file"), Path(scratch))
                put(self.path / "packed" / name, b"packed")
        return wanted

    async def _pack(self, file: Path, scratch: Path) -> None:
        """Write a file as a pack. Git writes no object that it can borrow, so it gets an empty store."""
        (scratch / "pack").mkdir()
        git = self.git.using(GIT_OBJECT_DIRECTORY=str(scratch)).configured({"pack.compression": "1"})
        await git("hash-object", "-w", "--no-filters", "--", str(file))
        for made in sorted(scratch.glob("pack/pack-*"), key=lambda path: path.suffix == ".idx"):
            made.rename(self.path / "objects/pack" / made.name)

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


def borrowing(git: Git, source: Path) -> Git:
    """Let git read the objects of another git folder too."""
    return git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=quote(str(source / "objects")))


def store_path(home: Path, repository: str | None, algorithm: str) -> Path:
    return home / "repos" / f"{digest([repository, algorithm]) if repository else 'new'}.git"


def is_orphan(store: Path, going: Sequence[Path]) -> bool:
    """Tell whether the repository that a store borrows from has gone, or is in a folder that is going."""
    quoted = os.fsdecode(get(store / "objects/info/alternates"))
    borrowed = Path(re.sub(r"\\(.)", lambda found: found[1].replace("n", "\n"), quoted[1:-1]))
    return bool(quoted) and (not borrowed.exists() or any(map(borrowed.is_relative_to, going)))


def look_up(folders: dict[str, Listing], path: str) -> Entry | None:
    folder, _, name = path.rpartition("/")
    return folders.get(folder, {}).get(name)


def _large_loose(source: Path) -> dict[str, Path]:
    found = {}
    for file in source.glob("objects/??/*"):
        with suppress(FileNotFoundError):  # `git gc` may be at work
            if file.stat().st_size > 2 * LARGE_BYTES:  # compressed, so the content is surely large
                found[file.parent.name + file.name] = file
    return found


def _inflate(loose: Path, target: Path) -> None:
    """Write out a loose object's content, without its header."""
    inflater, header = zlib.decompressobj(), True
    with loose.open("rb") as packed, target.open("wb") as file:
        while piece := packed.read(16 << 10):
            data = inflater.decompress(piece)
            file.write(data.partition(b"\0")[2] if header else data)
            header = header and b"\0" not in data


def _with_header(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode() + content
