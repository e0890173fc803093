"""A run's result, as `apply` and `pr` find it in the user's repository, and making commits from it.

Commits are combined away from the user's files, so no merge driver runs and a conflict leaves no trace.
"""

import os
import re
import shlex
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from doggedly.base import locks
from doggedly.base.disk import disk_errors, in_thread, locked
from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.base.text import one_line, storable
from doggedly.git.checkout import Checkout, copy_commit, find_checkout, name_a_few
from doggedly.git.command import require_git
from doggedly.git.store import NOBODY, STEP_AUTHOR, Store
from doggedly.sandbox.environment import Completed, Environment, Sandbox

_PERSON = re.compile(r"(.*?) ?<(.*)>(?: (.*))?")


class Refused(DoggedlyError):
    """The tests or a hook said no to the change."""


@dataclass(frozen=True, kw_only=True)
class Judgement:
    summary: str
    failure: str | None = None


@dataclass(frozen=True, kw_only=True)
class HookSandbox:
    sandbox: Sandbox
    environment: Environment
    prelude: str
    """Shell code that runs before each command."""
    history: Path | None
    """A git folder that commands can read, with the history of the checkout's HEAD."""

    async def run(self, command: str, tree: Path, exchange: Path) -> Completed:
        return await self.sandbox.run(self.prelude + command, tree, self.environment, exchange=exchange)


@dataclass(frozen=True, kw_only=True)
class Work:
    run_id: str
    repo: Path
    branch: str
    base: str
    commit: str
    """The commit that the run's receipt is about."""
    base_branch: str | None = None
    judge: Callable[[str, str], Awaitable[Judgement]] | None = None
    """Takes a commit, and the base to compare it with."""
    hooks: bool = True
    hook_sandbox: Callable[[Path, Sequence[Path]], Awaitable[HookSandbox]] | None
    """Takes the hooks' folder, and their scripts and settings. With None, hooks run on the host."""
    message: str | None = None
    """Deliver it as one commit, with this message."""
    tell: Callable[[str], object] = lambda _: None
    later: Mapping[str, str] = field(default_factory=dict)
    """Commits on the branch that are not to be delivered, each with the revision that came before it."""
    store: Path | None = None
    """The run's private git folder, from which large files can be read in pieces."""
    keep_branch: bool = False
    """A follow-up builds on the branch, so delivering must not move it."""

    def send_back(self, request: str, onto: str | None = None) -> str:
        """Return advice that ends with a command to paste. `request` may hold a repository's own words."""
        words = [
            "doggedly",
            "reply",
            self.run_id,
            one_line(request, 600),
            *(["--onto", onto] if onto else []),
        ]
        return f"To send it back to the coder:\n  {shlex.join(words)}"


@asynccontextmanager
async def locked_checkout(work: Work) -> AsyncIterator[tuple[Checkout, str, int]]:
    """Lock out every other `apply` and `pr`, and yield the checkout, the branch's tip and the lock."""
    await in_thread(require_git)
    checkout = await find_checkout(work.repo)
    path = checkout.common / "doggedly" / "lock"
    if await in_thread(lambda: locks.is_held(path)):
        work.tell(f"Waiting for another `apply` or `pr` in {checkout.top}.")
    async with locked(path) as lock:
        tip = await checkout.resolve(f"refs/heads/{work.branch}")
        if not tip:
            raise DoggedlyError(
                f"{checkout.top} has no branch {work.branch}. Name the right repository with --repo or, "
                "if the run ended on another machine, fetch the branch first."
            )
        yield checkout, await _accepted_tip(checkout, work, tip), lock


async def _accepted_tip(checkout: Checkout, work: Work, whole: str) -> str:
    tip = whole
    for commit, before in work.later.items():
        if await checkout.merge_base(commit, tip) == commit:
            tip = await checkout.resolve(before) or work.commit
    if tip != whole:
        work.tell(
            f"{work.branch} is taken up to {tip[:10]}, without a follow-up that has not succeeded. "
            "Once that has ended, --partial takes its accepted tasks too."
        )
    return tip


async def starting_point(checkout: Checkout, work: Work, tip: str) -> str | None:
    """Find the newest commit on the branch that is not the run's to deliver, if its base is still known.

    The snapshot that --uncommitted made is delivered with the run.
    """
    if not await checkout.resolve(work.base):
        return None
    header = os.fsdecode(await checkout.git("cat-file", "commit", work.base))
    snapshot = re.match(rf"tree \w+\nparent (\w+)\nauthor {re.escape(STEP_AUTHOR)}\n", header)
    return await checkout.merge_base(snapshot[1] if snapshot else work.base, tip)


async def judge_merged(
    checkout: Checkout, work: Work, commit: str, *, base: str, onto: str, undone: str
) -> str:
    """Test `commit` and return a sentence on it, or "" if it has the files that the run was judged on."""
    if await checkout.resolve(work.commit) and not await checkout.changed(work.commit, commit):
        return ""
    differs = f"Together with {onto}, the files are not those that the run tested"
    if not work.judge:
        return f"{differs}, and they were not tested."
    work.tell(f"{differs}. Testing them now.")
    judgement = await work.judge(commit, base)
    if judgement.failure:
        advice = work.send_back(f"Together with {onto} this fails. Mend it. {judgement.failure}", onto)
        raise Refused(
            f"{undone}: together with {onto}, {work.branch} fails. {judgement.failure}\n"
            f"{judgement.summary} To go on regardless, add --no-tests. {advice}"
        )
    return judgement.summary


@dataclass(frozen=True, kw_only=True)
class Commit:
    tree: str
    parents: list[str]
    author: str
    """With the time, as git stores it."""
    message: str
    signed: bool


async def read_commit(checkout: Checkout, name: str) -> Commit:
    header, _, message = os.fsdecode(await checkout.git("cat-file", "commit", name)).partition("\n\n")
    fields = [line.partition(" ")[::2] for line in header.split("\n")]
    values = dict(fields)
    return Commit(
        tree=values["tree"],
        parents=[value for key, value in fields if key == "parent"],
        author=values["author"],
        message=message,
        signed=any(key.startswith("gpgsig") for key in values),
    )


async def signs_commits(checkout: Checkout) -> bool:
    return await checkout.git.line("config", "--type=bool", "--default=false", "commit.gpgSign") == "true"


async def write_commit(checkout: Checkout, commit: Commit) -> str:
    """Make a commit as the user's own git would."""
    people = _identity_variables("AUTHOR", commit.author)
    if checkout.identity == NOBODY:
        people |= _identity_variables("COMMITTER", NOBODY)
    options = [*(f"-p{parent}" for parent in commit.parents), *(["-S"] if commit.signed else [])]
    with disk_errors(), tempfile.NamedTemporaryFile(prefix="doggedly-") as file:
        file.write(os.fsencode(commit.message))
        file.flush()
        made = await checkout.git.using(**people).as_user(
            "commit-tree", *options, "-F", file.name, commit.tree
        )
    if made.code:
        action = "sign a commit, as commit.gpgSign asks" if commit.signed else "make a commit"
        raise DoggedlyError(
            f"Nothing was delivered: git could not {action}: {made.complaint}. "
            "Check that `git commit` works in this shell, and retry."
        )
    return made.output.decode().strip()


def _identity_variables(role: str, line: str) -> dict[str, str]:
    found = _PERSON.fullmatch(line)
    name, email, when = found.groups() if found else (None, None, None)
    values = {"NAME": name, "EMAIL": email, "DATE": when and f"@{when}"}
    return {f"GIT_{role}_{key}": value for key, value in values.items() if value}


class MergeConflict(Conflict):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"There are conflicts in {name_a_few(paths)}.")
        self.paths = name_a_few(paths)


async def merge_commits(checkout: Checkout, head: str, tip: str, message: str) -> str:
    """Return `tip` if it descends from `head`, and otherwise make a merge commit."""
    if await checkout.merge_base(head, tip) == head:
        return tip
    async with _scratch_store(checkout) as store:
        root, conflicts = await store.merge(head, tip)
        if conflicts:
            raise MergeConflict(conflicts)
        commit = store.add_commit(root, head, tip, message=message, by=_signature_now(checkout))
        await copy_commit(checkout.git, store, commit)
    return commit


async def replay_commits(checkout: Checkout, head: str, start: str, tip: str) -> str:
    """Copy the commits after `start` onto `head`. One that conflicts by itself joins the next."""
    names = (await checkout.git.line("rev-list", "--reverse", "--first-parent", tip, f"^{start}")).split()
    last = head
    messages: list[str] = []
    async with _scratch_store(checkout) as store:
        for name in names:
            root, conflicts = await store.merge_changes(start, head, name)
            if conflicts and name == tip:
                raise MergeConflict(conflicts)
            commit = await read_commit(checkout, name)
            messages.append(commit.message.strip())
            if not conflicts and [root] != await store.roots(last):
                last = store.add_commit(root, last, message="\n\n".join(messages), by=commit.author)
                messages = []
        if last != head:
            await copy_commit(checkout.git, store, last)
    return last


async def squash_commits(checkout: Checkout, parent: str, commit: str, message: str) -> str:
    """Make one commit on `parent` with the files of `commit`."""
    async with _scratch_store(checkout) as store:
        (root,) = await store.roots(commit)
        made = store.add_commit(root, parent, message=storable(message).strip(), by=_signature_now(checkout))
        await copy_commit(checkout.git, store, made)
    return made


@asynccontextmanager
async def _scratch_store(checkout: Checkout) -> AsyncIterator[Store]:
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as folder:
        store = Store(Path(folder), checkout.algorithm)
        store.create(checkout.common)
        yield store


def _signature_now(checkout: Checkout) -> str:
    return f"{checkout.identity} {int(time.time())} {time.strftime('%z')}"
