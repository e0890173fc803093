"""What an agent is given to start a replay. The file is untrusted, so nothing in it may name an output."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from doggedly.core.errors import DoggedlyError
from doggedly.core.ports.workspace import Repository
from doggedly.core.run import Json
from doggedly.core.text import one_line

TOOL_RISKS = {"tools": "import", "mcp": "start the MCP server"}


@dataclass(frozen=True, kw_only=True)
class ReplayStart:
    request: Json
    """The new run's `input`."""
    graph_input: Json
    risks: list[str] = field(default_factory=list)
    """What it would do outside the sandbox. The user must allow that with --trust."""
    sandboxed: bool = False
    """It runs the recording's commands."""


@dataclass(frozen=True, kw_only=True)
class RecordedRun:
    agent_version: int
    """The version that made the recording. Steps that were added since must stay off."""
    request: Json
    """The recorded input, checked as a new one would be."""
    graph_input: Json
    """What the graph was given at the start, unchecked."""
    records: Json
    """The stored values that `graph_input` names."""
    output: Json
    """What the recorded run came to, unchecked."""
    roles: frozenset[str]
    """Those that made calls."""
    run_id: str
    """Of the new run."""
    out: Path
    """A folder, not yet made, for whatever the new run writes."""
    folder: Path | None
    """Where the user says that the repository, or the run's code, is now."""
    configured: Json
    """What the user's own settings would add to the input."""
    open_repository: Callable[[str], Awaitable[Repository]]

    def folder_for(self, recorded: str | None) -> str:
        return str(self.folder or (recorded if recorded and Path(recorded).is_dir() else Path.cwd()))

    async def repository_with(self, commit: str, *, uncommitted: bool = False) -> Repository:
        """The recorded repository or else this folder's. Only one that has the commit will do."""
        for path in [self.folder] if self.folder else [self.request["repo"], Path.cwd()]:
            try:
                repository = await self.open_repository(str(path))
            except DoggedlyError:
                if self.folder:
                    raise
                continue
            if await repository.pin(commit, uncommitted=uncommitted):
                return repository
        work = ", with the same uncommitted work," if uncommitted else ""
        raise DoggedlyError(
            f"The run started from commit {one_line(commit, 12)} of {one_line(self.request['repo'], 200)}. "
            f"Give --repo a checkout{work} that has this commit."
        )

    def sandbox_risks(self) -> list[str]:
        """The ways in which the recorded input opens the sandbox further than the user's settings do."""
        own = _listed(self.configured.get("variables"))
        variables = [each for each in _listed(self.request.get("variables")) if each not in own]
        return risks(
            self.request | {"variables": variables},
            setup="run, with the network,",
            readable="show the tests",
            variables="give the tests the variable",
        )


def risks(values: Json, **verbs: str) -> list[str]:
    """A line for each item under the keys that are given, starting with that key's verb."""
    return [
        f"{verb} {one_line(item, 200)}" for key, verb in verbs.items() for item in _listed(values.get(key))
    ]


def _listed(value: str | list[str] | None) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if item]
