"""Reading a commit of the user's repository, and making one as their git would."""

import os
import re
import tempfile
from dataclasses import dataclass

from doggedly.core.errors import DoggedlyError
from doggedly.workspace.checkout import Checkout
from doggedly.workspace.disk import disk_errors
from doggedly.workspace.store import NOBODY

_PERSON = re.compile(r"(.*?) ?<(.*)>(?: (.*))?")


@dataclass(frozen=True, kw_only=True)
class Commit:
    tree: str
    parents: list[str]
    author: str
    """With the time, as git stores it."""
    message: str
    signed: bool


async def read_commit(checkout: Checkout, name: str) -> Commit:
    header, _, message = os.fsdecode(await checkout.git("cat-file", "commit", name)).partition("\n\n")
    fields = [line.partition(" ")[::2] for line in header.split("\n")]
    values = dict(fields)
    return Commit(
        tree=values["tree"],
        parents=[value for key, value in fields if key == "parent"],
        author=values["author"],
        message=message,
        signed=any(key.startswith("gpgsig") for key in values),
    )


async def signs(checkout: Checkout) -> bool:
    return await checkout.git.line("config", "--type=bool", "--default=false", "commit.gpgSign") == "true"


async def write_commit(checkout: Checkout, commit: Commit) -> str:
    people = _person("AUTHOR", commit.author)
    if checkout.identity == NOBODY:
        people |= _person("COMMITTER", NOBODY)
    options = [*(f"-p{parent}" for parent in commit.parents), *(["-S"] if commit.signed else [])]
    with disk_errors(), tempfile.NamedTemporaryFile(prefix="doggedly-") as file:
        file.write(os.fsencode(commit.message))
        file.flush()
        made = await checkout.git.using(**people).as_user(
            "commit-tree", *options, "-F", file.name, commit.tree
        )
    if made.code:
        action = "sign a commit, as commit.gpgSign asks" if commit.signed else "make a commit"
        raise DoggedlyError(
            f"Nothing was delivered: git could not {action}: {made.complaint}. "
            "Check that `git commit` works in this shell, and retry."
        )
    return made.output.decode().strip()


def _person(role: str, line: str) -> dict[str, str]:
    found = _PERSON.fullmatch(line)
    name, email, when = found.groups() if found else (None, None, None)
    values = {"NAME": name, "EMAIL": email, "DATE": when and f"@{when}"}
    return {f"GIT_{role}_{key}": value for key, value in values.items() if value}
