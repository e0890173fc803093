"""A throwaway repository in which the user's hooks run on a change.

A hook may run the change's own code, which can then rewrite this repository's settings. So once a hook has
started, git runs there only in the sandbox, and the host takes back nothing but a patch and a message.
"""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from doggedly.core.disk import remove
from doggedly.core.ports.sandbox import Completed
from doggedly.core.secrets import is_secret_variable, without_logins
from doggedly.workspace.checkout import Checkout
from doggedly.workspace.disk import disk_errors, get, in_thread, put
from doggedly.workspace.git import Git, split
from doggedly.workspace.work import HookSandbox

# These describe the user's own repository, name programs of the host or hold credentials.
_NOT_COPIED = (
    *("credential", "http", "url", "include", "includeif", "extensions", "filter", "gpg", "sendemail"),
    *("submodule", "index", "feature", "commit.gpgsign", "core"),
)
_COPIED_FROM_CORE = ("core.whitespace", "core.commentchar", "core.quotepath")


@dataclass(frozen=True)
class HookTree:
    folder: Path
    sandbox: HookSandbox | None
    """None if the user has asked for hooks to run on the host."""

    async def run(self, command: str, files: Mapping[str, bytes] | None = None) -> tuple[Completed, bytes]:
        """The command finds `files` in the folder `$files`. Returns what it leaves in `$files/result`."""
        with disk_errors(), tempfile.TemporaryDirectory(dir=self.folder.parent) as name:
            exchange = Path(name)
            for file, content in (files or {}).items():
                put(exchange / file, content)
            command = f"files={shlex.quote(name)}; {command}"
            if self.sandbox:
                done = await self.sandbox.run(command, self.folder, exchange)
            else:
                ran = await Git(self.folder).on_terminal(["/bin/sh", "-c", command])
                done = Completed(
                    exit_code=ran.code, output=(ran.output + ran.errors).decode(errors="replace")
                )
            result = exchange / "result"
            return done, result.read_bytes() if result.is_file() and not result.is_symlink() else b""


@asynccontextmanager
async def hook_tree(
    checkout: Checkout,
    sandbox: HookSandbox | None,
    own: Sequence[Path],
    *,
    branch: str,
    head: str,
    staged: str,
) -> AsyncIterator[HookTree]:
    """It is on `branch` at `head`, with `staged` in its index. `own` are the hooks and their settings."""
    record = checkout.common / "doggedly" / "worktree"
    await _discard(record)  # one that a killed command left
    with disk_errors():
        folder = Path(tempfile.mkdtemp(prefix="doggedly-")).resolve() / checkout.top.name
    try:
        put(record, os.fsencode(folder))
        await _fill(checkout, folder, sandbox.history if sandbox else checkout.common, head, staged)
        put(folder / ".git/refs/heads" / branch, f"{head}\n".encode())
        put(folder / ".git/HEAD", os.fsencode(f"ref: refs/heads/{branch}\n"))
        # On the host a hook gets all that it would in the checkout. The sandbox supplies only packages.
        options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = [] if sandbox else split(await checkout.git("ls-files", *options))
        settings = split(await checkout.git("config", "-z", "--list"))
        if not sandbox:  # or git-lfs would not find the large files that it must push
            own_store = [row.partition("\n")[2] for row in settings if row.startswith("lfs.storage\n")]
            settings.append(f"lfs.storage\n{checkout.common / (own_store or ['lfs'])[-1]}")
        config = _config(settings)
        await in_thread(lambda: _furnish(checkout, folder, own, ignored, config))
        yield HookTree(folder, sandbox)
    finally:
        await _discard(record)


def place_of(checkout: Checkout, path: Path) -> Path:
    """Where a hook is, as seen from the top of a HookTree."""
    if path.is_relative_to(checkout.common):
        return ".git" / path.relative_to(checkout.common)
    return path.relative_to(checkout.top) if path.is_relative_to(checkout.top) else path


async def _fill(checkout: Checkout, folder: Path, history: Path | None, head: str, staged: str) -> None:
    """`history` is the git folder whose objects it borrows. What that lacks of the two commits is copied."""
    own = folder / ".git"
    put(own / "objects/info/alternates", os.fsencode(history / "objects") if history else b"")
    git = Git(folder).using(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", GIT_CONFIG_COUNT="0")
    await git("init", "--quiet", "--template=", f"--object-format={checkout.algorithm}")
    if history != checkout.common:
        known = [f"^{get(history / 'HEAD').decode().strip()}"] if history else []
        pack = (
            "pack-objects",
            "--revs",
            "--quiet",
            "--window=0",
            "--compression=1",
            ".git/objects/pack/pack",
        )
        if shallow := get(checkout.common / "shallow"):
            put(own / "shallow", shallow)
        source = git.using(
            GIT_ALTERNATE_OBJECT_DIRECTORIES=json.dumps(str(checkout.common / "objects"), ensure_ascii=False)
        )
        for wanted in ([head, staged, *known], [f"{head}^{{tree}}", f"{staged}^{{tree}}"]):
            await source(*pack, feed="".join(f"{name}\n" for name in wanted).encode())
    if history and (shallow := get(history / "shallow")):
        put(own / "shallow", shallow)
    await git("read-tree", "--reset", "-u", staged)
    form = "--format=%(objectname) %(refname)"
    refs = await checkout.git("for-each-ref", form, "refs/heads", "refs/remotes", "refs/tags")
    present = await git("cat-file", "--batch-check=%(objectname) %(rest)", feed=refs)
    put(own / "packed-refs", b"".join(row for row in present.splitlines(True) if b" refs/" in row))
    if history and (history / "refs/replace").is_dir():
        await in_thread(lambda: shutil.copytree(history / "refs/replace", own / "refs/replace"))


def _config(rows: Sequence[str]) -> bytes:
    """The user's git settings, which hooks read, in the format of a settings file."""
    lines = []
    for key, has_value, value in (row.partition("\n") for row in rows):
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        is_copied = key in _COPIED_FROM_CORE or not {section, key}.intersection(_NOT_COPIED)
        value = without_logins(value)
        if (
            is_copied
            and not is_secret_variable(name, value)
            and name not in ("promisor", "partialclonefilter")
        ):
            heading = f"{section} {_quoted(subsection)}" if subsection else section
            lines.append(f"[{heading}]\n{name}{f' = {_quoted(value)}' if has_value else ''}\n")
    return os.fsencode("".join(lines))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _furnish(
    checkout: Checkout, folder: Path, own: Sequence[Path], ignored: Sequence[str], config: bytes
) -> None:
    """Adds what no commit has, and keeps it out of a hook's `git add --all`."""
    added = []
    for source in (file for path in own for file in _files_in(path)):
        if _make_room(folder, place := place_of(checkout, source)):
            shutil.copy(source, folder / place, follow_symlinks=False)
            added.append(place)
    for place in map(Path, ignored):
        if place.name != "__pycache__" and _make_room(folder, place):
            (folder / place).symlink_to(checkout.top / place)
            added.append(place)
    patterns = [
        os.fsencode("/" + "".join(f"\\{c}" if c in "*?[\\ " else c for c in str(path))) for path in added
    ]
    put(folder / ".git/info/exclude", b"\n".join([checkout.excluded(), *patterns, b""]))
    put(folder / ".git/config", get(folder / ".git/config") + config)


def _files_in(path: Path) -> Iterator[Path]:
    found = [path] if path.is_file() else sorted(path.rglob("*"))
    return (each for each in found if each.is_file() or each.is_symlink())


def _make_room(folder: Path, place: Path) -> bool:
    """False if the change has a file there, or a link on the way, which could lead anywhere on the host."""
    target = folder / place
    in_the_way = (each.is_symlink() or each.is_file() for each in target.parents if folder in each.parents)
    if place.is_absolute() or os.path.lexists(target) or any(in_the_way):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    return True


async def _discard(record: Path) -> None:
    folder = Path(os.fsdecode(get(record)))
    if folder.parent.name.startswith("doggedly-"):
        await in_thread(lambda: remove(folder.parent))
    record.unlink(missing_ok=True)
