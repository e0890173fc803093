"""Which branch of which repository a pull request should go into."""

from dataclasses import dataclass

from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.core.run import branch_of
from doggedly.core.text import plural
from doggedly.workspace import github
from doggedly.workspace.checkout import Checkout
from doggedly.workspace.work import Work

_GH_ORDER = ("upstream", "github", "origin")  # in which gh itself looks for the repository to propose to


@dataclass(frozen=True, kw_only=True)
class Base:
    remote: str
    branch: str
    commit: str | None
    """None if it could not be read."""

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"


@dataclass(frozen=True, kw_only=True)
class Branches:
    """Those of a remote."""

    remote: str
    tips: dict[str, str]
    default: str | None = None


async def find_base(
    checkout: Checkout, work: Work, start: str | None, remote: str, wanted: str | None
) -> Base:
    """The branch that the run began on, in the most upstream repository that has it."""
    remotes, name = await _candidates(checkout, remote), wanted or work.base_branch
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
        commit = await fetched(checkout, listing, branch)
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


async def branches_of(checkout: Checkout, work: Work, remote: str) -> Branches:
    found = await checkout.git.attempt("ls-remote", "--symref", "--", remote, "HEAD", "refs/heads/*")
    if found.code:
        work.tell(f"Cannot read {remote}: {found.complaint}.")
    rows = [line.split("\t") for line in found.output.decode(errors="replace").splitlines()]
    tips = {ref.removeprefix("refs/heads/"): value for value, ref in rows if ref.startswith("refs/heads/")}
    targets = (value.removeprefix("ref: refs/heads/") for value, ref in rows if ref == "HEAD")
    return Branches(remote=remote, tips=tips, default=next((name for name in targets if name in tips), None))


async def fetched(checkout: Checkout, listing: Branches, branch: str) -> str:
    ref = f"refs/remotes/{listing.remote}/{branch}"
    if await checkout.resolve(ref) != listing.tips[branch]:
        plain = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        await checkout.git("fetch", *plain, "--", listing.remote, f"+refs/heads/{branch}:{ref}")
    return await checkout.git.line("rev-parse", ref)


async def _candidates(checkout: Checkout, remote: str) -> list[str]:
    """Remotes on the host that we push to, first the one chosen with `gh repo set-default`."""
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
    """The user's own, the current one first."""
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
