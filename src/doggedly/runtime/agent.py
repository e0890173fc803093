"""`Agent`, which describes a graph to the runtime, and the types with which an agent starts a replay."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import Json, one_line

if TYPE_CHECKING:
    from langgraph.graph import StateGraph
    from pydantic import BaseModel

    from doggedly.base.config import RepositoryFile
    from doggedly.git.repository import Repository
    from doggedly.runtime.context import Context
    from doggedly.runtime.run import Approval

TOOL_RISKS = {"tools": "import", "mcp": "start the MCP server"}


@dataclass(frozen=True, kw_only=True)
class Helpdesk:
    """What staff can do with the runs of an agent that hands tickets over."""

    answer: Callable[[str, int | None], Json]
    """Turns their answer, and its row in a batch, into the graph's input. Its keys are `staff` and `row`."""
    routes: Callable[[Json], list[str]]
    """Where the ticket of a run with this input could have gone."""
    learn: Callable[[Json, str], str]
    """Makes the ticket of a run with this input an example of a route, and says where that is kept."""


@dataclass(frozen=True, kw_only=True)
class Agent:
    """Describes a graph, whose output is the run's `output`. A non-empty `failure` key fails the run."""

    name: str
    build: Callable[[], StateGraph[Any, Any, Any, Any]]
    """Returns the graph. If it is compiled, its checkpointer is replaced."""
    version: int = 1
    """Raise it when node names or state keys change."""
    resumes: tuple[int, ...] = ()
    """Earlier versions whose unfinished runs this graph can carry on. Any other is refused."""
    description: str = ""
    input: type[BaseModel] | None = None
    """Checks the input and fills in defaults, before a run exists."""
    prepare: Callable[[Json, Context], Awaitable[Json]] | None = None
    """Turns the checked input into the graph's, once, before a run exists. May raise DoggedlyError."""
    reply: Callable[[str], Json] | None = None
    """Turns a person's message into the input that continues an ended run."""
    steerable: bool = False
    """A `reply` to a run that has not ended is kept as a hint, which its nodes read."""
    present: Callable[[Json], str] | None = None
    """The run's output as text for a person."""
    present_all: Callable[[Json], str] | None = None
    """The same with nothing left out, for `show --all`."""
    needs_model: bool | Callable[[Json], bool] = False
    """Refuse to start without a model, rather than stop at the first call. It may depend on the input."""

    calls_models: bool = True
    """Without it, no model is looked for and the model settings are ignored."""
    message: str | None = None
    """The key of the output that holds what it says in a conversation, as Markdown."""
    check_edit: Callable[[Json, Approval, Any], object] | None = None
    """Given the graph's state, a question and a person's edit, raises ValueError to keep it open."""
    helpdesk: Helpdesk | None = None
    configurable: tuple[str, ...] = ()
    """Inputs that may also be set like settings: in a settings file, or as a DOGGEDLY_ variable."""
    repository_settings: Callable[[Json], Awaitable[RepositoryFile | None]] | None = None
    """Given the unchecked input, finds a `doggedly.toml` to read in place of the one that is checked out."""
    reads_files: bool = False
    """Its prompts and log quote the user's files, so whatever has the shape of a secret is masked in them."""
    uses_repository: bool = False
    """Its input `repo` names a git repository, whose doggedly.toml is read."""
    delivers: Literal["diff", "branch"] | None = None
    """With "diff", the output's `repo`, `base` and `commit` name a change. "branch" adds a `branch`."""
    render: Callable[[Json, str], str] | None = None
    """The output as a file with the given suffix. The command line writes it to the input's `out`."""
    replay: Callable[[RecordedRun], Awaitable[ReplayStart]] | None = None
    """Rebuilds the graph's input from an export. Without it, a replay trusts the recorded one."""
    subgraphs: Callable[[], Mapping[str, StateGraph[Any, Any, Any, Any]]] | None = None
    """For drawing, by node: graphs that a node calls where LangGraph cannot find them."""
    open_inputs: tuple[str, ...] | None = None
    """The inputs that HTTP callers may give, the main text first. By default they may give any."""
    operator_inputs: tuple[str, ...] = ()
    """The inputs that the flags of `doggedly serve` fill in."""
    check_operator_inputs: Callable[[Json], None] | None = None
    """Raises DoggedlyError for a mistake in those, when the server starts."""


def lazy_build(module: str) -> Callable[[], StateGraph[Any, Any, Any, Any]]:
    """Make an agent's `build`, which imports `module` only when called, as LangGraph is slow to load."""
    return lambda: import_module(module).build()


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
    request: Json
    """The recorded input, checked as a new one would be."""
    graph_input: Json
    """What the graph was given at the start, unchecked."""
    records: Json
    """The stored values that `graph_input` names."""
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
        """Open the recorded repository or else the current folder's, whichever has the commit."""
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
        own = _as_list(self.configured.get("variables"))
        variables = [each for each in _as_list(self.request.get("variables")) if each not in own]
        return risks(
            self.request | {"variables": variables},
            setup="run, with the network,",
            readable="show the tests",
            variables="give the tests the variable",
        )


def risks(values: Json, **verbs: str) -> list[str]:
    """A line for each item under the keys that are given, starting with that key's verb."""
    return [
        f"{verb} {one_line(item, 200)}" for key, verb in verbs.items() for item in _as_list(values.get(key))
    ]


def _as_list(value: str | list[str] | None) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if item]
