"""Test output and diffs, without the values of the repository's secret files."""

from typing import Any, TypeVar

from doggedly.core.ports.workspace import Repository
from doggedly.core.sensitive_paths import is_secret
from doggedly.retrieval import redaction

T = TypeVar("T")


async def without_secrets(repository: Repository, commit: str, value: T) -> T:
    """`value` is text, or JSON whose texts are all redacted. Its keys stay as they are."""
    secrets = await redaction.read_secrets(repository, commit)

    def redacted(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: redacted(item) for key, item in part.items()}
        if isinstance(part, list):
            return [redacted(item) for item in part]
        return redaction.redact(part, secrets) if isinstance(part, str) else part

    result: T = redacted(value) if secrets else value
    return result


async def safe_diff(repository: Repository, old: str, new: str) -> str:
    """A diff that a model may see."""
    hidden = [change.path for change in await repository.changes(old, new) if is_secret(change.path)]
    shown = await repository.restore(new, old, hidden) if hidden else new
    return await without_secrets(repository, old, await repository.diff(old, shown))
