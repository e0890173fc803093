"""The user's own repository: its state, its revisions, and notices of what a run does not see of it.

Its configuration names programs, so every call here disarms them.
"""

import asyncio
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from doggedly.base.disk import get, locked
from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.secrets import is_secret_file
from doggedly.base.text import first_few, plural, printable, storable
from doggedly.git.command import ONLY_HASHING, Git, join, split
from doggedly.git.paths import is_cache, is_valid
from doggedly.git.store import NOBODY, SUBMODULE, Store

_STALE_SECONDS = 2  # git holds a branch's lock for milliseconds

MAX_REVISION = 1000
FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_RANGE = re.compile(r"\.\.|^\^|\^[!@]$|\^-\d*$")


@dataclass(frozen=True, kw_only=True)
class Uncommitted:
    """The paths in a checkout that have uncommitted changes."""

    paths: list[str]
    withheld: list[str]
    """Untracked secrets, and files whose stored form only a filter could make."""


@dataclass(frozen=True, kw_only=True)
class Checkout:
    top: Path
    own: Path
    """The git folder of this work tree."""
    common: Path
    """The git folder that all its work trees share."""
    algorithm: str
    config: dict[str, str]

    @property
    def git(self) -> Git:
        drivers = {key.rpartition(".")[0] for key in self.config if re.match(r"filter\..*\.", key)}
        off = {f"{name}.{key}": "" for name in drivers for key in ("clean", "smudge", "process", "required")}
        return Git(self.top, config=off)

    @property
    def identity(self) -> str:
        name, email = (
            os.environ.get(f"GIT_AUTHOR_{key.upper()}")
            or self.config.get(f"author.{key}")
            or self.config.get(f"user.{key}", "")
            for key in ("name", "email")
        )
        name, email = (re.sub(r"[<>\n]", "", part).strip() for part in (name, email))
        return f"{name} <{email}>" if name and email else NOBODY

    @property
    def remotes(self) -> list[str]:
        return [found[1] for key in self.config if (found := re.fullmatch(r"remote\.(.+)\.url", key))]

    @property
    def conversions(self) -> dict[str, str]:
        """The setting by which its files may differ from their stored form, without any attribute."""
        value = self.config.get("core.autocrlf", "false")
        return {} if value.lower() in ("false", "no", "off", "0") else {"core.autocrlf": "input"}

    def excluded(self) -> bytes:
        """Return the user's own patterns of files to ignore, which no commit has."""
        folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        named = os.path.expanduser(self.config.get("core.excludesfile", f"{folder}/git/ignore"))
        files = (self.top / named, self.common / "info/exclude")
        return b"\n".join(
            file.read_bytes() for file in files if os.path.isfile(file) and os.access(file, os.R_OK)
        )

    async def branch(self) -> str | None:
        return await self.git.line("branch", "--show-current") or None

    async def resolve(self, ref: str) -> str | None:
        result = await self.git.attempt(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
        )
        return None if result.code else result.output.decode().strip()

    async def merge_base(self, one: str, other: str) -> str | None:
        return (await self.git.attempt("merge-base", one, other)).output.decode().strip() or None

    async def tree_of(self, commit: str) -> str:
        return await self.git.line("rev-parse", f"{commit}^{{tree}}")

    async def changed(self, old: str, new: str) -> list[str]:
        return split(await self.git("diff-tree", "-r", "-z", "--name-only", old, new))

    async def head(self) -> str:
        commit = await self.resolve("HEAD")
        if not commit:
            raise DoggedlyError(f"{self.top} has no commits. Make one: git add -A && git commit -m Start")
        return commit

    async def uncommitted(self) -> Uncommitted:
        # Looking for changes inside a submodule would run the filters of its own configuration.
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
        rows = [
            (row[:2], row[3:]) for row in split(await self.git.configured(ONLY_HASHING)("status", *options))
        ]
        rows = [(state, path) for state, path in rows if state != "??" or not is_cache(path)]
        paths = sorted({path for _, path in rows if is_valid(path)})
        withheld = {path for state, path in rows if state in ("??", "D ") and is_secret_file(path)}
        withheld |= set(await self.filtered(paths))
        return Uncommitted(paths=[path for path in paths if path not in withheld], withheld=sorted(withheld))

    async def filtered(self, paths: list[str]) -> list[str]:
        """List the paths that a configured filter, such as LFS or git-crypt, would convert."""
        if not paths or not self.git.config:
            return []
        fields = split(await self.git("check-attr", "-z", "--stdin", "filter", feed=join(paths)))
        pairs = zip(fields[::3], fields[2::3], strict=True)
        return [path for path, driver in pairs if f"filter.{driver}.clean" in self.git.config]

    async def publish(self, store: Store, branch: str, commit: str, ours: set[str]) -> None:
        """Point a branch at `commit`. It moves only forward, or from a commit in `ours` or published here."""
        ref = f"refs/heads/{branch}"
        async with locked(store.path / "locks" / "publish") as lock:
            git = self.git.holding(lock)
            rows = await git.line("for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", ref)
            _, tip, in_use = rows.split(" ", 2) if rows.startswith(f"{ref} ") else ("", "", "")
            if tip == commit:
                return
            if in_use:
                raise Broken(
                    f"{branch} is checked out in {in_use}. Switch to another branch there, and resume."
                )
            known = not tip or tip in ours or store.has_published(tip)
            if not known and (await store.git.attempt("merge-base", "--is-ancestor", tip, commit)).code:
                raise Broken(
                    f"{branch} has commits that doggedly did not put there. "
                    f"Keep them under another name (git branch -m {branch} NAME), and resume."
                )
            await copy_commit(git, store, commit)
            store.note_published(commit)
            await _clear_stale(self.common / f"{ref}.lock")
            await git("update-ref", "--no-deref", "-m", "doggedly", ref, commit, tip)


async def find_checkout(path: Path) -> Checkout:
    if not path.is_dir():
        raise DoggedlyError(f"{path} is not a folder. Give the path of a git repository with --repo.")
    git = Git(path)
    found = await git.attempt("rev-parse", "--is-bare-repository", "--show-object-format", "--show-cdup")
    if b"not a git repository" in found.errors:
        raise DoggedlyError(
            f"{path} is not in a git repository. Name one with --repo, or make one there: "
            "git init && git add -A && git commit -m Start"
        )
    if found.code:
        raise DoggedlyError(f"git cannot open {path}: {found.complaint}.")
    bare, algorithm, *up = os.fsdecode(found.output).splitlines()
    if bare == "true":
        raise DoggedlyError(f"{path} is a bare repository. Clone it, and give the clone with --repo.")
    if not up:
        raise DoggedlyError(f"{path} is inside a git folder. Give the checkout itself with --repo.")
    own, config = await asyncio.gather(
        git.line("rev-parse", "--absolute-git-dir"), git("config", "-z", "--list")
    )
    common = Path(own, os.fsdecode(get(Path(own, "commondir"))).removesuffix("\n"))
    return Checkout(
        top=(path / up[0]).resolve(),
        own=Path(own),
        common=common.resolve(),
        algorithm=algorithm,
        config=dict(row.partition("\n")[::2] for row in split(config)),
    )


async def copy_commit(git: Git, store: Store, commit: str) -> None:
    """Copy a commit into the user's repository. No ref changes, so no lock is taken there."""
    plain = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-write-commit-graph")
    await git.configured({"protocol.file.allow": "always"})("fetch", "-q", *plain, str(store.path), commit)


async def _clear_stale(lock: Path) -> None:
    """Remove a lock that stays on our branch, which only a killed git of ours can have left."""
    deadline = time.monotonic() + _STALE_SECONDS
    while lock.exists() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    if lock.exists():
        lock.unlink(missing_ok=True)


def require_plain_revision(revision: str) -> None:
    if not revision.strip() or len(revision) > MAX_REVISION or storable(revision) != revision:
        raise DoggedlyError(f"{revision[:80]!r} is not a revision. Give a branch, a tag or a commit id.")


async def resolve(checkout: Checkout, revision: str) -> str:
    # In two steps, because a search such as `:/fix` would take `^{commit}` as part of its text.
    found = await checkout.git.attempt("rev-parse", "--verify", "--end-of-options", revision)
    name = found.output.decode().strip()
    if not found.code and FULL_ID.fullmatch(name) and (commit := await checkout.resolve(name)):
        return commit
    if _RANGE.search(revision):
        raise DoggedlyError(f"{revision!r} is a range. Name one commit, and give the other end with --base.")
    if b"is ambiguous" in found.errors:
        raise DoggedlyError(f"Several commits in {checkout.top} start with {revision}. Give more of the id.")
    if FULL_ID.fullmatch(name) and not (await checkout.git.attempt("cat-file", "-e", name)).code:
        raise DoggedlyError(f"{revision!r} is a file or a folder. Give a branch, a tag or a commit id.")
    absent = f"{checkout.top} has no commit named {revision!r}."
    for remote in checkout.remotes:
        if await checkout.resolve(f"refs/remotes/{remote}/{revision}"):
            raise DoggedlyError(f"{absent} For the branch on {remote}, write {remote}/{revision}.")
    if (checkout.common / "shallow").exists():
        raise DoggedlyError(
            f"{absent} It is a shallow clone, so fetch the rest: git fetch --unshallow origin "
            "'+refs/heads/*:refs/remotes/origin/*' (in GitHub Actions, check out with `fetch-depth: 0`)."
        )
    raise DoggedlyError(f"{absent} Check the name with `git branch --all`, or run `git fetch` first.")


async def default_branch(checkout: Checkout) -> str | None:
    """Find a remote's default branch, or else the first usual name that exists, local before remote."""
    remotes = sorted(checkout.remotes, key=lambda name: name != "origin")
    names = filter(None, [checkout.config.get("init.defaultbranch"), *_USUAL_DEFAULTS])
    places = ["refs/heads", *(f"refs/remotes/{remote}" for remote in remotes)]
    wanted = [f"refs/remotes/{remote}/HEAD" for remote in remotes]
    wanted += [f"{place}/{name}" for name in names for place in places]
    # The short name is one that no tag shadows.
    form = "--format=%(refname) %(if)%(symref)%(then)%(symref:short)%(else)%(refname:short)%(end)"
    rows = await checkout.git.line("for-each-ref", form, *wanted)
    found = dict(row.split(" ") for row in rows.split("\n") if row)
    return next((found[ref] for ref in wanted if ref in found), None)


async def checkout_warnings(checkout: Checkout, commit: str) -> list[str]:
    work = await checkout.uncommitted()
    if commit == await checkout.resolve("HEAD") and work.paths:
        return [
            f"The run starts from the last commit, without {plural(len(work.paths), 'uncommitted file')} "
            f"({name_a_few(work.paths)}). Commit them, or pass --uncommitted."
        ]
    if work.withheld:
        return [
            f"Uncommitted secrets and files that need a git filter are left out: {name_a_few(work.withheld)}."
        ]
    return []


async def commit_warnings(store: Store, commit: str) -> list[str]:
    listing = await store.listing(commit)
    submodules = [path for path, entry in listing.items() if entry.mode == SUBMODULE]
    absent = [path for path in submodules if not store.has_kept(listing[path].id)]
    notices = []
    if absent:
        notices.append(
            f"These submodules are not checked out, so they are empty in the run: {name_a_few(absent)}. "
            "If tests need them, run `git submodule update --init --recursive` and start again."
        )
    if present := [path for path in submodules if path not in absent]:
        notices.append(f"Submodules are supplied as committed, and cannot be changed: {name_a_few(present)}.")
    rules = await store.contents(
        entry.id
        for path, entry in listing.items()
        if entry.is_file and f"/{path}".endswith("/.gitattributes")
    )
    text = b"\n".join(rules.values()).decode(errors="replace")
    filters = set(re.findall(r"^[^#\n]*\sfilter=(\S+)", text, re.MULTILINE))
    if "lfs" in filters:
        notices.append("Git LFS files are pointers in the run, so tests that read them will fail.")
    if others := sorted(filters - {"lfs"}):
        notices.append(
            f"Git filters are not run ({name_a_few(others)}): their files appear as they are stored."
        )
    return notices


def name_a_few(names: list[str]) -> str:
    return first_few([printable(name).replace("\n", " ") for name in names], 5)
