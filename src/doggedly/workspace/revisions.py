"""What a user's revision names, and which branch is the default."""

import re

from doggedly.core.errors import DoggedlyError
from doggedly.core.text import storable
from doggedly.workspace.checkout import Checkout

MAX_REVISION = 1000
FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_RANGE = re.compile(r"\.\.|^\^|\^[!@]$|\^-\d*$")


def require_plain(revision: str) -> None:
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
    """What a remote calls its default, or else the first usual name that exists, local before remote."""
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
