"""Pushing a run's branch, and opening or updating its pull request."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from doggedly.base.disk import disk_errors
from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.base.secrets import without_logins
from doggedly.base.text import clip, fenced, one_line, plural, storable
from doggedly.delivery.hooks import (
    Hooks,
    commit_as_user,
    find_hooks,
    move_run_branch,
    output_of,
    run_pre_push,
)
from doggedly.delivery.work import (
    MergeConflict,
    Work,
    judge_merged,
    locked_checkout,
    merge_commits,
    squash_commits,
    starting_point,
)
from doggedly.git import github
from doggedly.git.checkout import Checkout
from doggedly.runtime.run import branch_of

_GH_ORDER = ("upstream", "github", "origin")  # in which gh itself looks for the repository to propose to

MAX_TITLE = 256  # GitHub's limit
MAX_RECEIPT = 50_000  # of GitHub's 65,536, which leaves room for what people add

_BEGIN, _END = "<!-- doggedly: receipt -->", "<!-- doggedly: end of receipt -->"
_RECEIPT_BLOCK = re.compile(rf"{_BEGIN}.*{_END}", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Base:
    """The branch of a remote that a pull request goes into."""

    remote: str
    branch: str
    commit: str | None
    """None if it could not be read."""

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"


@dataclass(frozen=True, kw_only=True)
class RemoteBranches:
    """The branches of a remote."""

    remote: str
    tips: dict[str, str]
    default: str | None = None


async def find_base(
    checkout: Checkout, work: Work, start: str | None, remote: str, wanted: str | None
) -> Base:
    """Find the branch that the run began on, in the most upstream repository that has it."""
    remotes, name = await _base_remotes(checkout, remote), wanted or work.base_branch
    for each in checkout.remotes:
        if name and name.startswith(f"{each}/"):
            remotes, name = [each] if wanted else [each, *remotes], name.removeprefix(f"{each}/")
            break
    listings = [await branches_of(checkout, work, each) for each in dict.fromkeys(remotes)]
    names = [name] if name else await _branches_with(checkout, start)
    if not any(listing.tips.keys() - {work.branch} for listing in listings) and names:
        work.tell(f"{remotes[0]} shows no branches, so the change was not checked against {names[0]} there.")
        return Base(remote=remotes[0], branch=names[0], commit=None)
    tracked = [] if wanted else [checkout.config.get(f"branch.{each}.merge", "") for each in names]
    names += [ref.removeprefix("refs/heads/") for ref in tracked if ref]
    named = [(listing, each) for each in names for listing in listings if each in listing.tips][:1]
    default = [(listing, listing.default) for listing in listings if listing.default and not wanted][:1]
    lacking = None
    # A run that did not record its branch goes to the default one, if that has what it began from.
    for listing, branch in (named or default) if name else [*default, *named]:
        commit = await fetch_branch(checkout, listing, branch)
        base = Base(remote=listing.remote, branch=branch, commit=commit)
        if not start or await checkout.merge_base(start, commit) == start:
            return base
        lacking = base
    if lacking and (named or not names):
        raise await _foreign_commits(checkout, work, lacking, start or "")
    if not names:
        raise DoggedlyError("Nothing was pushed: the run began on no branch. Name the target with --base.")
    raise DoggedlyError(
        f"Nothing was pushed: {remotes[0]} has no branch {names[0]}, where the change should go. "
        f"Push it first (git push {remote} {names[0]}), or name another with --base."
    )


async def branches_of(checkout: Checkout, work: Work, remote: str) -> RemoteBranches:
    found = await checkout.git.attempt("ls-remote", "--symref", "--", remote, "HEAD", "refs/heads/*")
    if found.code:
        work.tell(f"Cannot read {remote}: {found.complaint}.")
    rows = [line.split("\t") for line in found.output.decode(errors="replace").splitlines()]
    tips = {ref.removeprefix("refs/heads/"): value for value, ref in rows if ref.startswith("refs/heads/")}
    targets = (value.removeprefix("ref: refs/heads/") for value, ref in rows if ref == "HEAD")
    return RemoteBranches(
        remote=remote, tips=tips, default=next((name for name in targets if name in tips), None)
    )


async def fetch_branch(checkout: Checkout, listing: RemoteBranches, branch: str) -> str:
    ref = f"refs/remotes/{listing.remote}/{branch}"
    if await checkout.resolve(ref) != listing.tips[branch]:
        plain = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        await checkout.git("fetch", *plain, "--", listing.remote, f"+refs/heads/{branch}:{ref}")
    return await checkout.git.line("rev-parse", ref)


async def _base_remotes(checkout: Checkout, remote: str) -> list[str]:
    """List the remotes on the host that we push to, first the one chosen with `gh repo set-default`."""
    pushed_to = await github.project_of(checkout, remote, push=True)
    chosen = [
        name for name in checkout.remotes if checkout.config.get(f"remote.{name}.gh-resolved") == "base"
    ]
    found = []
    for name in [*chosen, *(name for name in _GH_ORDER if name in checkout.remotes)]:
        project = await github.project_of(checkout, name)
        if project and pushed_to and project.host == pushed_to.host:
            found.append(name)
    return [*found, remote]


async def _branches_with(checkout: Checkout, commit: str | None) -> list[str]:
    """List the user's own branches that contain the commit, the current one first."""
    having = ["--contains", commit] if commit else []
    rows = await checkout.git.line("for-each-ref", "--format=%(refname:lstrip=2)", *having, "refs/heads")
    current = await checkout.branch()
    names = [name for name in rows.split("\n") if name and not name.startswith(branch_of(""))]
    return sorted(names, key=lambda name: name != current)


async def _foreign_commits(checkout: Checkout, work: Work, base: Base, start: str) -> Conflict:
    count = int(await checkout.git.line("rev-list", "--count", start, f"^{base.commit}"))
    advice = work.send_back(f"Move this change onto {base}.", str(base))
    return Conflict(
        f"Nothing was pushed: the run began from {plural(count, 'commit')} that {base} lacks, up to "
        f"{start[:10]}, and the pull request would bring them along. Push them there first, or name "
        f"another branch with --base. {advice}"
    )


async def pull_request(
    work: Work,
    *,
    title: str,
    receipt: str,
    remote: str = "origin",
    base: str | None = None,
    draft: bool = False,
) -> str:
    """Open a pull request and return its URL. A repeat pushes new commits and updates the receipt."""
    github.require_gh()
    async with locked_checkout(work) as (checkout, tip, _):
        if remote not in checkout.remotes:
            raise DoggedlyError(
                f"{checkout.top} has no remote `{remote}`. Add it: git remote add {remote} URL"
            )
        start = await starting_point(checkout, work, tip)
        target = await find_base(checkout, work, start, remote, base)
        fork = (target.commit and await checkout.merge_base(target.commit, tip)) or start or tip
        if target.commit and fork == tip:
            raise Conflict(f"{target} already has {work.branch}, so there is nothing to propose.")
        changed = await checkout.changed(fork, tip)
        hooks = await find_hooks(checkout, work, changed, ["pre-push"], branch=work.branch)
        pushed = await _pushed_tip(checkout, work, remote)
        replaced = await _tip_to_replace(checkout, work, remote, pushed, tip) if pushed else None
        final = await _final_commit(checkout, work, hooks, pushed if pushed and not replaced else fork, tip)
        evidence = await _evidence(checkout, work, target, fork, final)
        if final != tip and not await move_run_branch(checkout, work, tip, final):
            raise Conflict(
                f"Nothing was pushed: {work.branch} is in use. Switch to another branch, and retry."
            )
        await run_pre_push(work, hooks, remote, final, pushed)
        await _push(checkout, work, remote, replaced, final)
        # In a fence, a model's words cannot mention people, close issues or load images.
        text = fenced(clip(storable(f"{receipt}\n\n{evidence}".strip()), MAX_RECEIPT), "text")
        body = f"{_BEGIN}\n{text}\n{_END}"
        options = ["--title", one_line(storable(title), MAX_TITLE), *(["--draft"] if draft else [])]
        return await _create_or_update(
            checkout, work, [*await _head_and_base_options(checkout, work, remote, target), *options], body
        )


async def _pushed_tip(checkout: Checkout, work: Work, remote: str) -> str | None:
    listing = await branches_of(checkout, work, remote)
    return await fetch_branch(checkout, listing, work.branch) if work.branch in listing.tips else None


async def _tip_to_replace(checkout: Checkout, work: Work, remote: str, pushed: str, tip: str) -> str | None:
    """Return `pushed` if the run has since moved onto another base. Others' commits are never dropped."""
    if await checkout.merge_base(pushed, tip) == pushed:
        return None
    earlier = await checkout.git.line("rev-list", "--walk-reflogs", f"refs/heads/{work.branch}", "--")
    if pushed in earlier.split() and await checkout.merge_base(work.base, pushed) != work.base:
        work.tell(f"The run has a new base, so its commits replace the earlier ones on {remote}.")
        return pushed
    raise Conflict(
        f"Nothing was pushed: {work.branch} on {remote} has commits that yours lacks. Take them in: "
        f"git switch {work.branch} && git merge {remote}/{work.branch} && git switch -"
    )


async def _final_commit(checkout: Checkout, work: Work, hooks: Hooks, parent: str, tip: str) -> str:
    if work.message and parent != tip:
        tip = await squash_commits(checkout, parent, tip, work.message)
    return (await commit_as_user(checkout, work, hooks, tip, parent=parent)).get(tip, tip)


async def _evidence(checkout: Checkout, work: Work, target: Base, fork: str, tip: str) -> str:
    head = target.commit or fork
    try:
        combined = await merge_commits(checkout, head, tip, f"Merge branch '{work.branch}'")
    except MergeConflict as error:
        conflict = f"{work.branch} conflicts with {target} in {error.paths}."
        if work.judge:
            advice = work.send_back(f"Resolve the conflicts with {target} in {error.paths}.", str(target))
            raise Conflict(
                f"Nothing was pushed: {conflict} To go on regardless, add --no-tests. {advice}"
            ) from None
        evidence = conflict
    else:
        evidence = await judge_merged(
            checkout, work, combined, base=head, onto=str(target), undone="Nothing was pushed"
        )
    if evidence:
        work.tell(evidence)
    return evidence


async def _push(checkout: Checkout, work: Work, remote: str, replaced: str | None, final: str) -> None:
    ref = f"refs/heads/{work.branch}"
    source = final if work.keep_branch else ref
    lease = [f"--force-with-lease={ref}:{replaced}"] if replaced else []
    only_this = ("--quiet", "--no-follow-tags", "--recurse-submodules=no", *lease)
    pushed = await checkout.git.as_user("push", *only_this, "--", remote, f"{source}:{ref}")
    if pushed.code:
        said = without_logins(output_of(pushed))
        raise DoggedlyError(f"Cannot push {work.branch} to {remote}:\n{said}\nMend that, and retry.")


async def _head_and_base_options(checkout: Checkout, work: Work, remote: str, target: Base) -> list[str]:
    """Return gh's options for where the pull request comes from and goes to."""
    source = await github.project_of(checkout, remote, push=True)
    into = await github.project_of(checkout, target.remote)
    forked = source and into and source.owner.lower() != into.owner.lower()
    head = f"{source.owner}:{work.branch}" if source and forked else work.branch
    return ["--head", head, "--base", target.branch, *(["--repo", str(into)] if into else [])]


async def _create_or_update(checkout: Checkout, work: Work, options: list[str], body: str) -> str:
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as folder:
        file = Path(folder, "body.md")
        file.write_text(body, encoding="utf-8")
        result = await github.gh(checkout.git, "pr", "create", *options, "--body-file", str(file))
    # When it refuses because there is one already, gh gives that one's address.
    words = (result.errors if result.code else result.output).decode(errors="replace").split()
    address = next((word for word in reversed(words) if re.fullmatch(r"https?://\S+/pull/\d+", word)), None)
    if not address:
        raise DoggedlyError(
            f"{work.branch} was pushed, but gh opened no pull request: {result.complaint}. "
            "Check `gh auth status`, and retry."
        )
    if result.code and (item := github.item_at(address)):
        await _update_receipt(checkout, work, item, body)
    return address


async def _update_receipt(checkout: Checkout, work: Work, item: github.Item, body: str) -> None:
    """Replace the receipt in a pull request. What people have written around it stays."""
    path = f"pulls/{item.number}"
    try:
        old = (await github.api(checkout.git, item.project, path)).get("body") or ""
        new = (
            _RECEIPT_BLOCK.sub(lambda _: body, old)
            if _RECEIPT_BLOCK.search(old)
            else f"{old}\n\n{body}".strip()
        )
        if new != old:
            await github.api(checkout.git, item.project, path, ("--method", "PATCH"), {"body": new})
    except DoggedlyError as error:
        work.tell(f"The pull request has the branch's commits, but still shows its old receipt. {error}")
    else:
        work.tell("The pull request was open already. Its commits and its receipt are up to date.")
