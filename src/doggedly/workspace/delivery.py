"""Taking a run's result into the user's checkout."""

from doggedly.core.errors import Conflict
from doggedly.core.text import plural
from doggedly.workspace import combining, fast_forward
from doggedly.workspace.checkout import Checkout
from doggedly.workspace.hooks import after_merge, commit_as_user, find_hooks, follow
from doggedly.workspace.notices import some
from doggedly.workspace.work import Work, judged, starting_point, turn

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


async def apply(work: Work) -> str:
    """Merge into the current branch, and say what happened. A refusal changes nothing."""
    async with turn(work) as (checkout, tip, lock):
        current, head = await _current_branch(checkout), await checkout.head()
        if undone := await fast_forward.undo_unfinished(checkout):
            work.tell(f"An earlier `apply` was cut short. Put back: {some(undone)}.")
        if await checkout.merge_base(head, tip) == tip:
            return f"{current} already has {work.branch}."
        draft, copied = await _combined(checkout, work, current, head, tip)
        if not (changed := await checkout.changed(head, draft)):
            return f"{current} already has the change that is on {work.branch}."
        await _require_unfiltered(checkout, work, changed)
        await fast_forward.require_clear(checkout, changed)
        hooks = await find_hooks(checkout, work, changed, ["post-merge"], branch=current)
        remade = await commit_as_user(checkout, work, hooks, draft, parent=head)
        target = remade.get(draft, draft)
        evidence = await judged(checkout, work, target, base=head, onto=current, undone="Nothing was applied")
        if (await _current_branch(checkout), await checkout.head()) != (current, head):
            raise Conflict(f"Nothing was applied: {current} was changed or left meanwhile. Apply again.")
        await fast_forward.move(checkout, lock, head, target, current=current, work=work)
        if tip in remade and not await follow(checkout, work, tip, remade[tip]):
            work.tell(f"{work.branch} is in use, so it keeps its commits as they were before your hooks.")
        await after_merge(work, hooks, head, target)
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
    """The commit to move to, and a remark if the run's commits had to be copied to get there."""
    start, remark = await starting_point(checkout, work, tip), ""
    try:
        if start and await checkout.merge_base(start, head) != start:
            draft = await combining.replayed(checkout, head, start, tip)
            remark = f"Only the run's own commits were taken: {current} lacks {start[:10]}, where it began."
        elif await checkout.merge_base(head, tip):
            draft = await combining.merged(checkout, head, tip, f"Merge branch '{work.branch}'")
        else:
            raise Conflict(
                f"{work.branch} and {current} share no history. Switch to the branch that the run began on."
            )
    except combining.Conflicting as error:
        advice = work.send_back(f"Resolve the conflicts with {current} in {error.paths}.", current)
        raise Conflict(
            f"Nothing was applied: {work.branch} conflicts with {current} in {error.paths}. {advice}"
        ) from None
    return await combining.squashed(checkout, head, draft, work.message) if work.message else draft, remark


async def _require_unfiltered(checkout: Checkout, work: Work, changed: list[str]) -> None:
    if filtered := await checkout.filtered(changed):
        raise Conflict(
            f"Nothing was applied: {some(filtered)} would need a git filter, and doggedly runs none. "
            f"Merge it yourself: git merge {work.branch}"
        )
