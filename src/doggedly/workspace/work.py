"""A run's result, as `apply` and `pr` find it in the user's repository."""

import os
import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from doggedly.core import locks
from doggedly.core.errors import DoggedlyError
from doggedly.core.ports.sandbox import Completed, Environment, Sandbox
from doggedly.core.text import one_line
from doggedly.workspace.checkout import Checkout, find_checkout
from doggedly.workspace.disk import in_thread, locked
from doggedly.workspace.git import require_git
from doggedly.workspace.store import STEP_AUTHOR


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
        """Advice that ends with a command, ready to paste. The text may hold a repository's own words."""
        words = [
            "doggedly",
            "reply",
            self.run_id,
            one_line(request, 600),
            *(["--onto", onto] if onto else []),
        ]
        return f"To send it back to the coder:\n  {shlex.join(words)}"


@asynccontextmanager
async def turn(work: Work) -> AsyncIterator[tuple[Checkout, str, int]]:
    """The checkout, the branch's tip, and a lock that keeps every other `apply` and `pr` waiting."""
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
    """The newest commit on the branch that is not the run's to deliver, if its base is still known.

    The snapshot that --uncommitted made is delivered with the run.
    """
    if not await checkout.resolve(work.base):
        return None
    header = os.fsdecode(await checkout.git("cat-file", "commit", work.base))
    snapshot = re.match(rf"tree \w+\nparent (\w+)\nauthor {re.escape(STEP_AUTHOR)}\n", header)
    return await checkout.merge_base(snapshot[1] if snapshot else work.base, tip)


async def judged(checkout: Checkout, work: Work, commit: str, *, base: str, onto: str, undone: str) -> str:
    """A sentence on the evidence for `commit`, or nothing if it has the files that the run was judged on."""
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
