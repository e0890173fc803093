"""Running commands that nobody has read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypedDict


class Environment(TypedDict, total=False):
    """What commands get besides the system's programs. Plain JSON, because it lives in graph state."""

    origin: str
    """The user's checkout. The tree is mounted in its place, so that editable installs find changed code."""
    readable: list[str]
    """Host paths, read-only, at their own place. They may lie inside `origin`."""
    path: list[str]
    """Folders at the front of PATH."""
    variables: dict[str, str]
    """Never secrets: they are stored. `{tree}` in a value stands for the tree as the command sees it."""
    inherit: list[str]
    """Names of variables that the user chose to pass on from the host. Their values are never stored."""


@dataclass(frozen=True, kw_only=True)
class Completed:
    exit_code: int
    output: str
    """Both streams, bounded, storable, and with paths made relative to the tree."""
    timed_out: bool = False


class Sandbox(Protocol):
    """A sandbox that cannot start raises Broken, with the fix. A command that fails is a result."""

    @property
    def name(self) -> str: ...

    async def probe(self) -> None: ...

    async def run(
        self,
        command: str,
        tree: Path,
        environment: Environment,
        *,
        timeout: float | None = None,
        network: bool = False,
        exchange: Path | None = None,
    ) -> Completed:
        """Run a shell command in the tree. No process outlives the call, its cancellation or our death.

        `exchange` is one more writable folder, at its own path, for reports.
        """
