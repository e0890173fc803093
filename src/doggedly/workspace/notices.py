"""Telling the user how a run's view differs from their checkout."""

import re

from doggedly.core.text import first_few, plural, printable
from doggedly.workspace.checkout import Checkout
from doggedly.workspace.store import SUBMODULE, Store


async def about_checkout(checkout: Checkout, commit: str) -> list[str]:
    work = await checkout.uncommitted()
    if commit == await checkout.resolve("HEAD") and work.paths:
        return [
            f"The run starts from the last commit, without {plural(len(work.paths), 'uncommitted file')} "
            f"({some(work.paths)}). Commit them, or pass --uncommitted."
        ]
    if work.withheld:
        return [f"Uncommitted secrets and files that need a git filter are left out: {some(work.withheld)}."]
    return []


async def about_commit(store: Store, commit: str) -> list[str]:
    listing = await store.listing(commit)
    submodules = [path for path, entry in listing.items() if entry.mode == SUBMODULE]
    absent = [path for path in submodules if not store.has_kept(listing[path].id)]
    notices = []
    if absent:
        notices.append(
            f"These submodules are not checked out, so they are empty in the run: {some(absent)}. "
            "If tests need them, run `git submodule update --init --recursive` and start again."
        )
    if present := [path for path in submodules if path not in absent]:
        notices.append(f"Submodules are supplied as committed, and cannot be changed: {some(present)}.")
    rules = await store.contents(
        entry.id
        for path, entry in listing.items()
        if entry.is_file and f"/{path}".endswith("/.gitattributes")
    )
    text = b"\n".join(rules.values()).decode(errors="replace")
    filters = set(re.findall(r"^[^#\n]*\sfilter=(\S+)", text, re.MULTILINE))
    if "lfs" in filters:
        notices.append("Git LFS files are pointers in the run, so tests that read them will fail.")
    if others := sorted(filters - {"lfs"}):
        notices.append(f"Git filters are not run ({some(others)}): their files appear as they are stored.")
    return notices


def some(names: list[str]) -> str:
    return first_few([printable(name).replace("\n", " ") for name in names], 5)
