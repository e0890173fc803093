"""Diffs that a model may see."""

from doggedly.core.ports.workspace import Repository
from doggedly.core.secrets import is_secret_file


async def safe_diff(repository: Repository, old: str, new: str) -> str:
    """Without the files that are named like secrets."""
    hidden = [change.path for change in await repository.changes(old, new) if is_secret_file(change.path)]
    return await repository.diff(old, await repository.restore(new, old, hidden) if hidden else new)
