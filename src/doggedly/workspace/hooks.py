"""The user's hooks and signing, which a run leaves until its commits are delivered."""

import os
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from doggedly.core.disk import remove
from doggedly.core.errors import Conflict
from doggedly.core.run import branch_of
from doggedly.core.text import clip, one_line, plural, printable
from doggedly.workspace.checkout import Checkout
from doggedly.workspace.commits import read_commit, signs, write_commit
from doggedly.workspace.disk import disk_errors, get, in_thread, put
from doggedly.workspace.git import Git, Result, join, split
from doggedly.workspace.notices import some
from doggedly.workspace.work import Refused, Work

_BEFORE_COMMIT = ("pre-commit", "pre-merge-commit", "commit-msg")
_HONOURED = (*_BEFORE_COMMIT, "post-merge", "pre-push")
# Where hook managers keep the commands that they run.
_MANAGED = re.compile(
    r"(?:^|/)(?:\.husky/|\.huskyrc|\.pre-commit-config\.|prek\.toml$|\.?lefthook|\.overcommit\.|\.?lint-?staged)"
)


@dataclass(frozen=True)
class Hooks:
    folder: Path
    names: frozenset[str]

    async def run(self, git: Git, name: str, *args: str) -> Result:
        if name not in self.names:
            return Result(0, b"", b"")
        return await git.as_user("hook", "run", name, "--", *args, hooks=self.folder)


async def find_hooks(checkout: Checkout, work: Work, changed: Sequence[str]) -> Hooks:
    """Hooks run outside the sandbox, so a change to them must be read by a person first."""
    named = split(await checkout.git("config", "-z", "--type=path", "--get-all", "core.hooksPath"))
    named.remove(os.devnull)  # our own
    folder = checkout.top / named[-1] if named else checkout.common / "hooks"
    names = [name for name in _HONOURED if os.access(folder / name, os.X_OK)]
    if names and not work.hooks:
        work.tell(f"Not running your hooks: {', '.join(names)}.")
        names = []
    places = [path.resolve() for path in (folder, *(folder / name for name in names))]
    if own := [
        path
        for path in changed
        if names and (_MANAGED.search(path) or any(map((checkout.top / path).is_relative_to, places)))
    ]:
        raise Conflict(
            f"Nothing was delivered: {work.branch} changes what your hooks run ({some(own)}), and hooks run "
            f"outside the sandbox. Read it with `doggedly diff {work.run_id}`, then add --no-hooks."
        )
    return Hooks(folder, frozenset(names))


async def commit_as_user(
    checkout: Checkout, work: Work, hooks: Hooks, last: str, *, parent: str
) -> dict[str, str]:
    """Takes the commits from `parent` to `last` through the hooks, and signs them. Returns those remade.

    `pre-commit` sees the whole change at once, so that a later commit can mend what it refused.
    """
    ours = branch_of("*")
    # What is on any other branch is someone's history, and is never rewritten.
    others = ("--not", parent, f"--exclude={ours}", "--branches", f"--exclude=*/{ours}", "--remotes")
    names = (await checkout.git.line("rev-list", "--reverse", "--topo-order", last, *others)).split()
    signing = await signs(checkout)
    shared = int(await checkout.git.line("rev-list", "--count", last, f"^{parent}")) - len(names)
    if shared and (signing or hooks.names.intersection(_BEFORE_COMMIT)):
        work.tell(f"Left without your hooks or signature: {plural(shared, 'commit')} of other branches.")
    remade: dict[str, str] = {}
    async with AsyncExitStack() as stack:
        git, tree = checkout.git, None
        if names and hooks.names.intersection(_BEFORE_COMMIT):
            git = await stack.enter_async_context(_staged(checkout, parent, last))
            tree = await _checked_files(checkout, work, hooks, git, parent, last)
        for name in names:
            old = await read_commit(checkout, name)
            new = replace(
                old,
                tree=tree if tree and name == last else old.tree,
                parents=[remade.get(each, each) for each in old.parents],
                message=await _checked_message(hooks, git, old.message),
                signed=old.signed or signing,
            )
            if new != old:
                remade[name] = await write_commit(checkout, replace(new, signed=signing))
    return remade


async def follow(checkout: Checkout, work: Work, tip: str, remade: str) -> bool:
    """Move the run's branch to the remade commits, unless someone is working on other files there."""
    if work.keep_branch:
        return True
    ref = f"refs/heads/{work.branch}"
    in_use = await checkout.git.line("for-each-ref", "--format=%(worktreepath)", ref)
    if in_use and await checkout.changed(tip, remade):
        return False
    return not (await checkout.git.attempt("update-ref", "-m", "doggedly", ref, remade, tip)).code


def output_of(result: Result) -> str:
    return clip(printable((result.output + result.errors).decode(errors="replace")).strip(), 4000)


async def _checked_files(
    checkout: Checkout, work: Work, hooks: Hooks, git: Git, parent: str, last: str
) -> str:
    """The tree as the hooks leave it. A formatter that mends files and then fails gets a second run."""
    merging = (await read_commit(checkout, last)).parents[:-1] == [parent]
    ours = set(await checkout.changed(parent, last))
    for name in ("pre-commit", *(["pre-merge-commit"] if merging else [])):
        if name in hooks.names:
            work.tell(f"Running your {name} hook.")
        result = await hooks.run(git, name)
        touched = split(await git("ls-files", "-z", "--modified")) if result.code else []
        if mended := sorted(ours.intersection(touched)):
            await git("update-index", "--remove", "-z", "--stdin", feed=join(mended))
            result = await hooks.run(git, name)
        if result.code:
            said = output_of(result)
            advice = work.send_back(f"The {name} hook refuses this. Mend it. It ends: {said[-500:]}")
            raise Refused(
                f"Nothing was delivered: your {name} hook refused the change.\n{said}\n"
                f"To go on without hooks, add --no-hooks. {advice}"
            )
    # A hook's `git add --all` takes our links too: a pattern such as `node_modules/` matches only folders.
    staged = split(await git("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", last))
    if links := [path for path in staged if (git.folder / path).resolve() == (checkout.top / path).resolve()]:
        await git("update-index", "--force-remove", "-z", "--stdin", feed=join(links))
    tree = await git.line("write-tree")
    if altered := await checkout.changed(last, tree):
        work.tell(f"Your hooks changed {some(altered)}. That is now part of the last commit.")
    return tree


async def _checked_message(hooks: Hooks, git: Git, message: str) -> str:
    if "commit-msg" not in hooks.names:
        return message
    file = Path(await git.line("rev-parse", "--absolute-git-dir"), "COMMIT_EDITMSG")
    put(file, os.fsencode(message))
    result = await hooks.run(git, "commit-msg", str(file))
    if result.code:
        subject = one_line(message.partition("\n")[0])
        raise Refused(
            f'Nothing was delivered: your commit-msg hook refused "{subject}".\n{output_of(result)}\n'
            "To deliver the change as one commit in your own words, add --message TEXT."
        )
    return os.fsdecode(get(file))


@asynccontextmanager
async def _staged(checkout: Checkout, parent: str, last: str) -> AsyncIterator[Git]:
    """A temporary worktree at `parent`, with the files of `last` staged. The user's own stays as it is."""
    record = checkout.common / "doggedly" / "worktree"
    await _discard(checkout, record)  # one that a killed command left
    with disk_errors():
        folder = Path(tempfile.mkdtemp(prefix="doggedly-")).resolve() / checkout.top.name
    try:
        put(record, os.fsencode(folder))
        await checkout.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(folder), parent)
        git = replace(checkout.git, folder=folder)
        await git("read-tree", "--reset", "-u", last)
        ignored = await checkout.git("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")
        await in_thread(lambda: _lend(checkout.top, folder, split(ignored)))
        yield git
    finally:
        await _discard(checkout, record)


def _lend(top: Path, folder: Path, ignored: list[str]) -> None:
    """Hooks expect what the checkout has installed, such as node_modules and .venv."""
    for name in ignored:
        link = folder / name
        free = link.parent.is_dir() and link.parent.resolve() == link.parent and not os.path.lexists(link)
        if free and link.name != "__pycache__":
            link.symlink_to(top / name)


async def _discard(checkout: Checkout, record: Path) -> None:
    folder = Path(os.fsdecode(get(record)))
    if folder.parent.name.startswith("doggedly-"):
        await in_thread(lambda: remove(folder.parent))
        await checkout.git.attempt("worktree", "remove", "--force", str(folder))
    record.unlink(missing_ok=True)
