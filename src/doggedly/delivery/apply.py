"""Taking a run's result into the user's checkout.

Git writes one file after another, and leaves them so when the disk fills. The old files are therefore kept
as hard links first. Those take no room, and are put back by renaming, which needs none.
"""

import asyncio
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from doggedly.base.disk import DISK_FULL, disk_errors, get, in_thread, put, remove
from doggedly.base.errors import Broken, Conflict
from doggedly.base.text import plural
from doggedly.delivery.hooks import commit_as_user, find_hooks, move_run_branch, run_post_merge
from doggedly.delivery.work import (
    MergeConflict,
    Work,
    judge_merged,
    locked_checkout,
    merge_commits,
    replay_commits,
    squash_commits,
    starting_point,
)
from doggedly.git.checkout import Checkout, find_checkout, name_a_few
from doggedly.git.command import join, split
from doggedly.git.paths import ancestors
from doggedly.git.store import borrowing

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


async def require_clear(checkout: Checkout, changed: Sequence[str]) -> None:
    """Raise Conflict if anything uncommitted, even ignored, is at these paths, above or below them."""
    git = checkout.git.using(GIT_LITERAL_PATHSPECS="1")
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all")
    uncommitted = {row[3:] for row in split(await git("status", *options))}
    tracked = set(split(await git("ls-files", "-z")))
    places = {*changed, *(folder for path in changed for folder in ancestors(path)[1:])} - tracked
    uncommitted |= {path for path in places if _is_file(checkout.top, path)}
    if folders := [path for path in changed if path not in tracked and (checkout.top / path).is_dir()]:
        uncommitted |= set(split(await git("ls-files", "-z", "--others", "--", *folders)))
    touched = set(changed)
    if in_the_way := sorted(
        path for path in uncommitted if path in places or not touched.isdisjoint([path, *ancestors(path)])
    ):
        raise Conflict(
            f"Nothing was applied, because it would overwrite uncommitted work in {name_a_few(in_the_way)}. "
            "Commit, stash or move those files, and apply again."
        )


async def fast_forward(
    checkout: Checkout, lock: int, head: str, target: str, *, current: str, work: Work
) -> None:
    """Fast-forward the checkout, wholly or not at all. Neither Ctrl-C nor our death stops it halfway."""
    moving = asyncio.ensure_future(_fast_forward(checkout, lock, head, target, current, work))
    try:
        await asyncio.shield(moving)
    finally:
        await asyncio.wait([moving])


async def _fast_forward(
    checkout: Checkout, lock: int, head: str, target: str, current: str, work: Work
) -> None:
    changed = await checkout.changed(head, target)
    await require_clear(checkout, changed)
    git = replace(checkout.git.holding(lock), tethered=False).using(GIT_REFLOG_ACTION=f"merge {work.branch}")
    if work.store:  # a fast-forward writes no objects, so none can go missing for having been borrowed
        git = borrowing(git, work.store)
    git = git.configured({f"branch.{current}.mergeOptions": ""})
    careful = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--quiet")
    try:
        await in_thread(lambda: _back_up(checkout, head, target, changed))
        failure = result.complaint if (result := await git.attempt("merge", *careful, target)).code else ""
    except Broken as error:
        failure = str(error).removesuffix(".") if DISK_FULL in str(error) else str(error).partition(". ")[0]
    await undo_unfinished(checkout)
    if failure and await checkout.head() != target:
        raise Broken(
            f"Nothing was applied, and your files are as they were. {failure}. "
            "Check the disk's room and the folder's permissions, and retry."
        )


async def undo_unfinished(checkout: Checkout) -> list[str]:
    """Put back the files of a move that did not reach its commit, and return their paths."""
    folder = _backup_folder(checkout)
    plan = json.loads(get(folder / "plan") or "{}")
    undone = []
    if plan and await checkout.head() == plan["head"]:
        # Git's settings may include a file that was just written, whose filters must be disarmed too.
        checkout = await find_checkout(checkout.top)
        undone = [path for path in plan["paths"] if await _was_written_by_git(checkout, plan["target"], path)]
        await in_thread(lambda: _put_back(checkout.top, folder, plan["paths"], set(undone)))
        staged = split(await checkout.git("diff-index", "--cached", "-z", "--name-only", "HEAD"))
        if unstage := sorted(set(staged).intersection(undone)):
            git = checkout.git.using(GIT_LITERAL_PATHSPECS="1")
            await git("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", feed=join(unstage))
    with disk_errors():
        (folder / "plan").unlink(missing_ok=True)
        remove(folder)
    return undone


def _back_up(checkout: Checkout, head: str, target: str, changed: list[str]) -> None:
    folder = _backup_folder(checkout)
    folder.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(changed):
        if _is_file(checkout.top, path):
            try:
                os.link(checkout.top / path, folder / str(number), follow_symlinks=False)
            except OSError:  # another file system, or one without hard links
                shutil.copy2(checkout.top / path, folder / str(number), follow_symlinks=False)
    put(
        folder / "plan", json.dumps({"head": head, "target": target, "paths": changed}).encode(), durable=True
    )


async def _was_written_by_git(checkout: Checkout, target: str, path: str) -> bool:
    """Tell whether the file is gone, or is what git was writing. Anything else is the user's, and stays."""
    file = checkout.top / path
    if not _is_file(checkout.top, path):
        return True
    same = True
    with (
        disk_errors(),
        BytesIO(os.fsencode(os.readlink(file))) if file.is_symlink() else file.open("rb") as found,
    ):

        def compare(meant: bytes) -> None:
            nonlocal same
            same = same and meant.startswith(found.read(len(meant)))

        result = await checkout.git.attempt("cat-file", "--filters", f"{target}:{path}", into=compare)
        return not result.code and same and not found.read(1)


def _put_back(top: Path, folder: Path, paths: list[str], ours: set[str]) -> None:
    for path in sorted(ours):
        if _is_file(top, path):
            (top / path).unlink()
        for parent in reversed(ancestors(path)[1:]):
            with suppress(OSError):  # only a folder that is now empty goes
                (top / parent).rmdir()
    for number, path in enumerate(paths):
        if path in ours and os.path.lexists(folder / str(number)):
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / str(number), top / path)


def _is_file(top: Path, path: str) -> bool:
    """Tell whether a path is a file or a link. What lies beyond a link is not in the checkout."""
    file = top / path
    beyond = any(os.path.islink(top / folder) for folder in ancestors(path)[1:])
    return not beyond and (os.path.islink(file) or os.path.isfile(file))


def _backup_folder(checkout: Checkout) -> Path:
    return checkout.own / "doggedly" / "undo"


async def apply_work(work: Work) -> str:
    """Merge into the current branch, and say what happened. A refusal changes nothing."""
    async with locked_checkout(work) as (checkout, tip, lock):
        current, head = await _current_branch(checkout), await checkout.head()
        if undone := await undo_unfinished(checkout):
            work.tell(f"An earlier `apply` was cut short. Put back: {name_a_few(undone)}.")
        if await checkout.merge_base(head, tip) == tip:
            return f"{current} already has {work.branch}."
        draft, copied = await _combined(checkout, work, current, head, tip)
        if not (changed := await checkout.changed(head, draft)):
            return f"{current} already has the change that is on {work.branch}."
        await _require_unfiltered(checkout, work, changed)
        await require_clear(checkout, changed)
        hooks = await find_hooks(checkout, work, changed, ["post-merge"], branch=current)
        remade = await commit_as_user(checkout, work, hooks, draft, parent=head)
        target = remade.get(draft, draft)
        evidence = await judge_merged(
            checkout, work, target, base=head, onto=current, undone="Nothing was applied"
        )
        if (await _current_branch(checkout), await checkout.head()) != (current, head):
            raise Conflict(f"Nothing was applied: {current} was changed or left meanwhile. Apply again.")
        await fast_forward(checkout, lock, head, target, current=current, work=work)
        if tip in remade and not await move_run_branch(checkout, work, tip, remade[tip]):
            work.tell(f"{work.branch} is in use, so it keeps its commits as they were before your hooks.")
        await run_post_merge(work, hooks, head, target)
    count = plural(len(await checkout.changed(head, target)), "file")
    return " ".join(
        filter(None, [f"Merged {work.branch} into {current}: {count} changed.", copied, evidence])
    )


async def _current_branch(checkout: Checkout) -> str:
    for name, operation in _UNDER_WAY.items():
        if (checkout.own / name).exists():
            raise Conflict(f"A {operation} is under way in {checkout.top}. Finish or abort it first.")
    current = await checkout.branch()
    if not current:
        raise Conflict(f"{checkout.top} is on no branch (a detached HEAD). Switch to one first.")
    return current


async def _combined(checkout: Checkout, work: Work, current: str, head: str, tip: str) -> tuple[str, str]:
    """Return the commit to move to, and a remark if the run's commits had to be copied to get there."""
    start, remark = await starting_point(checkout, work, tip), ""
    try:
        if start and await checkout.merge_base(start, head) != start:
            draft = await replay_commits(checkout, head, start, tip)
            remark = f"Only the run's own commits were taken: {current} lacks {start[:10]}, where it began."
        elif await checkout.merge_base(head, tip):
            draft = await merge_commits(checkout, head, tip, f"Merge branch '{work.branch}'")
        else:
            raise Conflict(
                f"{work.branch} and {current} share no history. Switch to the branch that the run began on."
            )
    except MergeConflict as error:
        advice = work.send_back(f"Resolve the conflicts with {current} in {error.paths}.", current)
        raise Conflict(
            f"Nothing was applied: {work.branch} conflicts with {current} in {error.paths}. {advice}"
        ) from None
    return await squash_commits(checkout, head, draft, work.message) if work.message else draft, remark


async def _require_unfiltered(checkout: Checkout, work: Work, changed: list[str]) -> None:
    if filtered := await checkout.filtered(changed):
        raise Conflict(
            f"Nothing was applied: {name_a_few(filtered)} would need a git filter, and doggedly runs none. "
            f"Merge it yourself: git merge {work.branch}"
        )
