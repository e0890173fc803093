"""A check, the place in which it was found, and the project's files as the finder reads them."""

import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from doggedly.base.text import Json
from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.common.linter import FILES, LintTool

TOOLS = [tool for each in ECOSYSTEMS for tool in each.linters.tools]

_MAX_STEPS = 20_000


class Selection(NamedTuple):
    """The files that `FILES` stands for. The patterns are the repository's."""

    suffixes: tuple[str, ...] = ()  # if not the tool's
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Trigger(NamedTuple):
    """A workflow's `paths` and `paths-ignore` for one event."""

    paths: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Place:
    """What holds where a command is run."""

    source: str
    """The file in which the search began."""
    folder: str = ""
    advisory: str = ""
    """Why a failure here does not fail CI. It is empty if it does."""
    variables: Mapping[str, str] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    """The versions that were installed, by package. The steps of one job share this and add to it."""
    preparation: list[str] = field(default_factory=list)
    """The job's commands so far that put a file in place, as `cp .env.example .env` does."""
    triggers: tuple[Trigger, ...] = ()
    isolated: bool = False
    """The tool is installed apart from the project's packages."""
    in_hook: bool = False
    """Rewriting a file is a failure too."""
    selection: Selection = field(default_factory=Selection)
    depth: int = 0

    def unless(self, advisory: str) -> "Place":
        return replace(self, advisory=self.advisory or advisory)

    def inside(self, folder: str) -> "Place":
        return replace(self, folder=self.path(folder))

    def path(self, name: str) -> str:
        path = posixpath.normpath(posixpath.join(self.folder, name))
        return "" if path == "." else path


@dataclass(frozen=True, kw_only=True)
class Check:
    """One call of a tool."""

    tool: LintTool
    arguments: str
    """Shell words, without the options that choose between reporting and rewriting."""
    place: Place
    rewrites: bool = False
    """The project calls it to rewrite files."""
    blocked: str = ""
    """Why it cannot be run, wherever the tool is installed."""

    @property
    def gates(self) -> bool:
        return not self.place.advisory

    @property
    def name(self) -> str:
        """Name the tool, with its folder unless that is the top."""
        return f"{self.tool.name} in {self.place.folder}" if self.place.folder else self.tool.name

    @property
    def key(self) -> tuple[str, str, Selection]:
        """Checks with one key find the same things."""
        return self.name, self.arguments, self.place.selection

    def __str__(self) -> str:
        command = " ".join([self.tool.name, self.tool.check, self.arguments.replace(FILES, "")]).split()
        return " ".join([*command, *(["in", self.place.folder] if self.place.folder else [])])


@dataclass
class Project:
    """One commit. A file that has not been read yet seems empty, and joins `wanted` for the next pass."""

    files: Collection[str]
    texts: dict[str, str] = field(default_factory=dict)
    wanted: set[str] = field(default_factory=set)
    other_hooks: list[str] = field(default_factory=list)
    """The pre-commit hooks that run no tool of ours."""
    steps: int = 0

    def read(self, path: str) -> str:
        if path in self.files and path not in self.texts:
            self.wanted.add(path)
        return self.texts.get(path, "")

    def yaml(self, path: str) -> Json:
        return mapping(_yaml(self.read(path)))

    def may_go_on(self) -> bool:
        """Scripts can call each other in circles, and YAML's aliases multiply."""
        self.steps += 1
        return self.steps < _MAX_STEPS


@lru_cache(maxsize=64)
def _yaml(text: str) -> Any:
    """Every scalar stays text, so that `3.10` is not 3.1, nor `on` true."""
    if not text:
        return None

    import yaml

    # pre-commit keeps the version of a frozen hook in a comment.
    text = re.sub(r"rev: *\S+ +# *(?:frozen: *)?(v?\d\S*)", r"rev: \1", text)
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else ""


def strings(value: Any) -> list[str]:
    return [each for each in items(value) if isinstance(each, str)]
