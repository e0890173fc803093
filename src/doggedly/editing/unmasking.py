"""A model sees masks in place of the secrets in committed source. What it writes gets the values back."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from doggedly.core import secrets
from doggedly.core.document import decode, is_binary
from doggedly.core.errors import ToolError
from doggedly.core.ports.workspace import Repository


async def unmasked(repository: Repository, commits: Sequence[str], previous: bytes | None, text: str) -> str:
    """`text`, which is meant for a file that held `previous`, with the value of each mask.

    Only what ordinary files of these commits hold is put back, so that a secret from anywhere else cannot
    get into the change. Any other mask raises ToolError.
    """
    if secrets.MASK not in text:
        return text
    old = "" if previous is None or is_binary(previous) else decode(previous)
    text = _with_keys(repository, _with_lines(repository, text, old), [old])
    for commit in commits:
        if _new_masks(old, text):
            text = _with_keys(repository, text, await repository.suspect_lines(commit))
    if masks := _new_masks(old, text):
        raise ToolError(
            f"{min(masks)} stands for a secret that you are not shown, and cannot be written into a file. "
            "Have the code read the value from where it is kept, or make one up. To change a file that "
            "holds it, leave its line as it is, or edit around it."
        )
    return text


async def refuse_secrets(repository: Repository, commit: str, previous: bytes | None, text: str) -> None:
    """Raises ToolError if a command has put a secret into a file, and no ordinary file of `commit` has it."""
    old = (previous or b"").decode(errors="surrogateescape")
    for value in sorted(value for value in repository.secrets.known_in(text) if value not in old):
        hits = await repository.search(commit, re.escape(value.partition("\n")[0][:1000]))
        if all(secrets.is_secret_file(path) for path, _, _ in hits):
            raise ToolError("It would hold one of the user's secrets, which must stay out of the change.")


def _new_masks(old: str, text: str) -> set[str]:
    return {*secrets.MASKS.findall(text)} - {*secrets.MASKS.findall(old)}


def _with_lines(repository: Repository, text: str, old: str) -> str:
    """A weak value's mask does not identify it, so only a line that is otherwise unchanged gets it back."""
    originals = defaultdict(set)
    known = repository.secrets
    for mask in (known.mask, known.mask_output):  # the model may have read the file, or printed it
        for line, shown in zip(old.split("\n"), secrets.masked(mask(old)).split("\n"), strict=False):
            originals[shown.strip()].add(line.strip())

    def restored(line: str) -> str:
        found = originals[line.strip()] if secrets.MASK in line else ()
        return line.replace(line.strip(), min(found)) if len(found) == 1 else line

    return "\n".join(map(restored, text.split("\n")))


def _with_keys(repository: Repository, text: str, sources: Iterable[str]) -> str:
    values = {
        each for source in sources for each in secrets.find(source) | repository.secrets.known_in(source)
    }
    originals = {secrets.mask_of(value): value for value in values}
    originals.pop(secrets.WEAK_MASK, None)
    return secrets.MASKS.sub(lambda mask: originals.get(mask[0], mask[0]), text)
