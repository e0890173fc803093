"""Taking a run's result: merging it, proposing it, and clearing up afterwards."""

import os
import re
import shutil
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote

from doggedly.core.disk import remove
from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.core.text import clip, one_line, plural, storable
from doggedly.workspace.checkout import Checkout, find_checkout, receive
from doggedly.workspace.disk import disk_errors, in_thread
from doggedly.workspace.git import execute, require_git, split
from doggedly.workspace.notices import some
from doggedly.workspace.paths import run_folder
from doggedly.workspace.store import Store

MAX_TITLE = 256  # GitHub's limits
MAX_BODY = 65_000

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


async def apply(repo: Path, branch: str) -> str:
    """Merge into the current branch, and say what happened. A refusal changes nothing."""
    checkout, tip = await _open(repo, branch)
    current = await _current_branch(checkout)
    head = await checkout.head()
    ancestor = (await checkout.git.attempt("merge-base", head, tip)).output.decode().strip()
    if ancestor == tip:
        return f"{current} already has {branch}."
    if not ancestor:
        raise Conflict(
            f"{branch} and {current} share no history. Switch to the branch that the run began on."
        )
    target = tip if ancestor == head else await _merge_aside(checkout, head, tip, branch, current)
    changed = split(await checkout.git("diff-tree", "-r", "-z", "--name-only", head, target))
    if filtered := await checkout.filtered(changed):
        raise Conflict(
            f"Nothing was applied: {some(filtered)} would need a git filter, and doggedly runs none. "
            f"Merge it yourself: git merge {branch}"
        )
    # A fast-forward is all or nothing, and keeps whatever uncommitted work it does not touch.
    git = checkout.git.configured({f"branch.{current}.mergeOptions": ""})
    careful = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--quiet")
    result = await git.using(GIT_REFLOG_ACTION=f"merge {branch}").attempt("merge", *careful, target)
    if result.code:
        if in_the_way := re.findall(r"^\t(.+)$", result.errors.decode(errors="replace"), re.MULTILINE):
            raise Conflict(
                f"Nothing was applied, because it would overwrite uncommitted work in {some(in_the_way)}. "
                "Commit, stash or move those files, and apply again."
            )
        raise Conflict(f"git would not merge {branch}: {result.complaint}. Mend that, and apply again.")
    return f"Merged {branch} into {current}: {plural(len(changed), 'file')} changed."


async def pull_request(
    repo: Path, branch: str, *, title: str, body: str, remote: str = "origin", draft: bool = False
) -> str:
    """Push the branch and return the address of its pull request. Safe to repeat."""
    checkout, _ = await _open(repo, branch)
    program = shutil.which("gh")
    if not program:
        raise DoggedlyError("A pull request needs GitHub's `gh` program. Install it, and run: gh auth login")
    url = checkout.config.get(f"remote.{remote}.url")
    if not url:
        raise DoggedlyError(f"{checkout.top} has no remote `{remote}`. Add it: git remote add {remote} URL")
    ref = f"refs/heads/{branch}"
    only_this = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
    pushed = await checkout.git.attempt("push", *only_this, "--", remote, f"{ref}:{ref}")
    if pushed.code:
        raise DoggedlyError(f"Cannot push {branch} to {remote}: {pushed.complaint}. Mend that, and retry.")
    # gh runs git too, so it gets the same disarmed configuration.
    env = checkout.git.environment() | {"GH_PROMPT_DISABLED": "1", "NO_COLOR": "1"}
    if remote != "origin":
        env["GH_REPO"] = url
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as folder:
        file = Path(folder, "body.md")
        file.write_text(clip(storable(body), MAX_BODY), encoding="utf-8")
        argv = [program, "pr", "create", "--head", branch, "--title", one_line(storable(title), MAX_TITLE)]
        argv += ["--body-file", str(file), *(["--draft"] if draft else [])]
        result = await execute(argv, checkout.top, env)
    if result.code and b"already exists" not in result.errors:
        raise DoggedlyError(
            f"{branch} was pushed, but gh opened no pull request: {result.complaint}. "
            "Check `gh auth status`, and retry."
        )
    said = (result.errors if result.code else result.output).decode(errors="replace")
    addresses: list[str] = re.findall(r"https?://\S+", said)
    return addresses[-1] if addresses else one_line(said, 500)


def tree_owners(home: Path) -> list[str]:
    """The ids of the runs that have work trees."""
    with disk_errors():
        names = os.listdir(home / "trees") if (home / "trees").is_dir() else []
    return sorted(unquote(name) for name in names if run_folder(home, unquote(name)).name == name)


def remove_trees(home: Path, run_id: str) -> int:
    """Returns the bytes freed. The run's commits stay, so its trees can be rebuilt."""
    folder = run_folder(home, run_id)
    with disk_errors():
        # Records first: a half-removed tree must not be taken for a person's edits.
        return (0 if folder.is_symlink() else remove(folder / ".records")) + remove(folder)


async def _open(repo: Path, branch: str) -> tuple[Checkout, str]:
    await in_thread(require_git)
    checkout = await find_checkout(repo)
    tip = await checkout.resolve(f"refs/heads/{branch}")
    if not tip:
        raise DoggedlyError(
            f"{checkout.top} has no branch {branch}. If the run ended on another machine, fetch it first."
        )
    return checkout, tip


async def _current_branch(checkout: Checkout) -> str:
    for name, operation in _UNDER_WAY.items():
        if (checkout.own / name).exists():
            raise Conflict(f"A {operation} is under way in {checkout.top}. Finish or abort it first.")
    current = await checkout.git.line("branch", "--show-current")
    if not current:
        raise Conflict(f"{checkout.top} is on no branch (a detached HEAD). Switch to one first.")
    return current


async def _merge_aside(checkout: Checkout, head: str, tip: str, branch: str, current: str) -> str:
    """A merge commit, made in a scratch store: no merge driver runs, and a conflict leaves no trace."""
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as folder:
        store = Store(Path(folder), checkout.algorithm)
        store.create(checkout.common)
        root, conflicts = await store.merge(head, tip)
        if conflicts:
            raise Conflict(
                f"Nothing was applied: {branch} conflicts with {current} in {some(conflicts)}. "
                f"To resolve it by hand, run: git merge {branch}"
            )
        by = f"{checkout.identity} {int(time.time())} {time.strftime('%z')}"
        commit = store.add_commit(root, head, tip, message=f"Merge branch '{branch}'", by=by)
        await receive(checkout.git, store, commit)
    return commit
