"""A model sees masks in place of the secrets in committed source. What it writes gets the values back."""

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
    text = _restored(repository, text, [old])
    for commit in commits:
        if _new_masks(old, text):
            lines = await repository.suspect_lines(commit)
            text = _restored(repository, text, lines)
    if masks := _new_masks(old, text):
        raise ToolError(
            f"{min(masks)} stands for a secret that you are not shown, and cannot be written into a file. "
            "Have the code read the value from where it is kept, or make one up. To change a file that "
            "holds it, edit around it."
        )
    return text


def _new_masks(old: str, text: str) -> set[str]:
    return {*secrets.MASKS.findall(text)} - {*secrets.MASKS.findall(old)}


def _restored(repository: Repository, text: str, sources: Iterable[str]) -> str:
    originals = defaultdict(set)
    for source in sources:
        for value in secrets.find(source):
            originals[secrets.mask_of(value)].add(value)
        for value in repository.secrets.known_in(source):
            originals[repository.secrets.mask(value)].add(value)
    for mask in sorted(originals, key=len, reverse=True):
        if len(originals[mask]) == 1:
            text = text.replace(mask, originals[mask].pop())
    return text
