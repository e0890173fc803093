"""How an ecosystem describes its linters, type checkers and formatters. The tables are in `linters.py`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

FILES = "__FILES__"
"""The word in a command that stands for the files to check."""


@dataclass(frozen=True)
class LintTool:
    """One tool. A string that finds something, such as options in a command, is a regular expression."""

    name: str
    """This is also the start of its command."""
    suffixes: Sequence[str]
    _: KW_ONLY
    calls: str = ""  # the start of a command that runs it, if that is not just `name`
    package: str = ""  # under which its version is pinned, if that is not its program
    version: str = ""  # the command that prints that version, if not `--version`
    plugins: str = ""  # packages that it loads unasked, and that its version lists
    in_toolchain: bool = False  # it comes with the compiler
    reads_packages: bool = False  # what it finds depends on the packages that are installed
    enters_everything: bool = False  # given `.`, it also checks the installed packages there

    files: Sequence[str] = ()  # globs of its settings files
    section: str = ""  # finds its settings in one of the ecosystem's `manifests`
    default: str | None = FILES  # its arguments when only settings speak of it. None leaves it out then
    yields_to: str = ""  # settings alone do not turn it on beside this tool
    hooks: Mapping[str, str] = field(default_factory=dict)  # the command of each pre-commit hook

    add: str = ""  # options that make its output plain
    drop: str = ""  # options that hide findings from the reader, or need the network
    fixes: str = ""  # options that make it rewrite files
    lenient: str = ""  # options with which findings need not fail it

    # Only for formatters.
    checks: str = ""  # options that make it report and not rewrite
    check: str = ""  # the one of those that we use
    write: str = ""  # the option that makes it rewrite, if it needs one
    exits_zero: bool = False  # it only prints the files, and a script has to fail on that

    @property
    def program(self) -> str:
        return self.name.split()[0]

    @property
    def formats(self) -> bool:
        return bool(self.check)


class Action(NamedTuple):
    """What a GitHub action runs and installs. `{name|text}` is an input and its default, and `@` the ref."""

    script: str = ""
    package: str = ""
    version: str = "{version|}"


class TaskEnvironment(NamedTuple):
    """What a task runner such as tox does in one of its environments."""

    commands: list[str]
    requirements: str
    folder: str
    advisory: str
    isolated: bool


ReadTasks = Callable[[Sequence[str], Mapping[str, str], Callable[[str], str]], list[TaskEnvironment]]
"""Takes the runner's arguments, the variables, and a function that reads a file."""


@dataclass(frozen=True, kw_only=True)
class Linters:
    tools: Sequence[LintTool] = ()
    manifests: Sequence[str] = ()  # files that hold several tools' settings
    pins: Mapping[str, str] = field(default_factory=dict)
    """By the glob of a file, the pattern of a package's name and version in it. Lock files come first."""
    actions: Mapping[str, Action] = field(default_factory=dict)
    task_runners: Mapping[str, ReadTasks] = field(default_factory=dict)
    variables: str = ""  # those of CI's variables that change what the tools find
    missing: str = ""  # what the tools print about a package that is not installed
