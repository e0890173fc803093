"""A git remote through which workers on several machines share commits."""

from collections.abc import Awaitable, Callable

from doggedly.base.disk import put
from doggedly.base.errors import Broken
from doggedly.git.command import Git, Result
from doggedly.git.paths import safe_name
from doggedly.git.store import Store

Fence = Callable[[], Awaitable[None]]
"""Raises if another worker has taken the run over."""


class Remote:
    def __init__(self, url: str, store: Store, run_id: str, fence: Fence | None) -> None:
        self._url = url
        self._store = store
        self._fence = fence
        # A ref for each commit, named after it, so that no two workers ever disagree about a ref.
        self._prefix = f"refs/doggedly/{safe_name(run_id).replace('.', '-')}/"
        self._pushed: set[str] = set()
        self._present: set[str] = set()

    async def push(self, commit: str) -> None:
        if commit in self._pushed:
            return
        result = await self._push(f"{commit}:{self._prefix}{commit}")
        if result.code and commit not in await self.commits():  # else another task won the race
            if b"shallow" in result.errors + result.output:
                raise Broken(
                    "The shared remote refuses a shallow clone. Run `git fetch --unshallow`, and resume."
                )
            raise _failure("push to", result)
        self._pushed.add(commit)
        self._mark_latest(commit)

    async def fetch(self, commit: str) -> None:
        if commit in self._present:
            return
        if (await self._store.git.attempt("cat-file", "-e", commit)).code:
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-write-commit-graph")
            git = self._store.online.configured({"protocol.version": "2"})
            result = await git.attempt("fetch", *options, "--", self._url, commit)
            if result.code:
                raise _failure("fetch from", result)
            self._mark_latest(commit)
        self._present.add(commit)

    async def commits(self) -> set[str]:
        """Return all the commits that this run has pushed, from any machine."""
        return set((await list_refs(self._store.online, self._url, f"{self._prefix}*")).values())

    async def tip(self, branch: str) -> str:
        ref = f"refs/heads/{branch}"
        return (await list_refs(self._store.online, self._url, ref)).get(ref, "")

    async def head(self) -> str | None:
        return (await list_refs(self._store.online, self._url, "HEAD")).get("HEAD")

    async def publish(self, branch: str, commit: str, ours: set[str]) -> None:
        tip = await self.tip(branch)
        if tip == commit:
            return
        if tip and tip not in ours and not self._store.has_published(tip):
            raise Broken(
                f"On the shared remote, {branch} has commits that this run did not put there. "
                "Rename or delete that branch, and resume."
            )
        # After reading the tip: if we freeze from here on and a successor moves it, our push is refused.
        if self._fence:
            await self._fence()
        ref = f"refs/heads/{branch}"
        result = await self._push(f"{commit}:{ref}", f"--force-with-lease={ref}:{tip}")
        if result.code:
            raise _failure("push to", result)

    async def _push(self, refspec: str, *options: str) -> Result:
        plain = ("--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        return await self._store.online.attempt("push", *plain, *options, "--", self._url, refspec)

    def _mark_latest(self, commit: str) -> None:
        """Point a local ref at the commit, so that the next fetch brings only what is new."""
        put(self._store.path / self._prefix / "latest", f"{commit}\n".encode(), durable=True)


async def list_refs(git: Git, url: str, *patterns: str) -> dict[str, str]:
    result = await git.attempt("ls-remote", "--", url, *patterns)
    if result.code:
        raise _failure("read", result)
    rows = (line.split("\t") for line in result.output.decode(errors="replace").splitlines())
    return {ref: commit for commit, ref in rows}


def _failure(action: str, result: Result) -> Broken:
    return Broken(
        f"Cannot {action} the shared git remote: {result.complaint}. "
        "Check its address and this machine's credentials, and resume."
    )
