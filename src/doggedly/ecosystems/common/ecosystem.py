"""What a language's folder declares. A string that finds something is a regular expression."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from doggedly.base.text import Json
from doggedly.ecosystems.common.language import Language
from doggedly.ecosystems.common.linter import Linters
from doggedly.ecosystems.common.provision import Provision
from doggedly.ecosystems.common.reach import Reach
from doggedly.ecosystems.common.runner import Runner

ChooseCommand = Callable[[Provision], str | None]
ReadSettings = Callable[[str, str, Sequence[str]], Json]
"""Finds the test settings in a text, given the command and its checkers. A "+key" may be added freely."""


class Evidence(Enum):
    """What a default test command rests on. The strongest comes first, whatever its ecosystem."""

    TOOLCHAIN = "a project file whose toolchain has a test command, such as go.mod"
    BUILD_TOOL = "a script or a build file that sets tests up"
    TEST_FILES = "files that are named like tests"
    PROJECT_FILES = "project files, without such tests"
    SOURCE_FILES = "any file of the language"


class Cache(NamedTuple):
    """A folder of build results, which is kept when `calls` is found in the test command."""

    name: str
    calls: str
    place: str
    variable: str = ""
    beside: str = ""  # if set, `place` is relative to each outermost project file of this name
    dated: bool = False  # this and `settings` are as in BuildCache
    settings: Sequence[str] = ()


class PackageManager(NamedTuple):
    """The first whose `file` a project has adds its dependencies. `{}` in `add` stands for the packages."""

    file: str
    add: str
    dev_flag: str = ""
    writes: str = ""
    reinstall: str = ""  # for a container in which the host's packages would not run
    runners: Sequence[str] = ()  # if set, it serves only their suites, and they use no other kind


@dataclass(frozen=True, kw_only=True)
class Ecosystem:
    """All that doggedly knows of a language and its tools. "A language" in docs/architecture.md has more."""

    name: str
    languages: Mapping[str, Language] = field(default_factory=dict)  # by suffix

    # Finding and running the suite.
    runners: Sequence[Runner] = ()
    guessed_runners: Sequence[Runner] = ()  # may leave no report; tried when none of `runners` is called
    project_files: Sequence[str] = ()  # make a folder a project
    files_to_read: Sequence[str] = ()  # globs of the files that go into `Provision.texts`
    default_commands: Mapping[Evidence, ChooseCommand] = field(default_factory=dict)
    adapt_command: Callable[[Provision], None] | None = None  # makes `Provision.command` fit the sandbox
    reach: Reach | None = None  # finds the tests that can reach a change, for `--quick`
    maps_calls: bool = False  # its coverage tells which test ran a line, and `reach` makes use of that
    offline_errors: str = ""  # what its tools print when a package has not been downloaded

    # What the sandbox gets.
    provide: Callable[[Provision, str], None] | None = None  # the toolchain and packages for a script
    provide_for_image: Callable[[Provision], object] | None = None  # a container has its own toolchain
    own_programs: str = ""  # found by `provide` alone, and not simply on PATH
    installed: Sequence[str] = ()  # what installing packages leaves in a checkout
    lock_files: Sequence[str] = ()  # shared even where git ignores them
    caches: Sequence[Cache] = ()

    # The variables of a `--setup` command. `{}` stands for its folder of downloads, and None unsets.
    download_variables: Mapping[str, str] = field(default_factory=dict)  # the tests get these too
    online_variables: Mapping[str, str | None] = field(default_factory=dict)
    installer_variables: str = ""  # those of the user's that are meant for it

    # What a change may not touch in silence.
    test_files: str = ""  # matches a whole file name
    settings_files: Sequence[str] = ()  # globs of files that only set how tests run
    settings_paths: str = ""  # the same, from the start of any folder's name in a path
    settings_readers: Mapping[str, ReadSettings] = field(default_factory=dict)  # by the glob of a mixed file
    checkers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # protected if the command runs them

    # The project's other tools.
    linters: Linters = field(default_factory=Linters)
    package_managers: Sequence[PackageManager] = ()


def if_file(pattern: str, command: str) -> ChooseCommand:
    """Choose the command for a project in which the pattern finds a path."""
    return lambda provision: command if provision.has(pattern) else None


def matching_lines(pattern: str) -> ReadSettings:
    """Take each match of the pattern as a setting."""
    return lambda text, *_: {" ".join(found.split()): True for found in re.findall(pattern, text, re.M)}


def flat_toml(text: str) -> Json:
    """Read each value of a TOML file under its dotted key."""
    return dict(_leaves(tomllib.loads(text)))


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {item.get("name", index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        yield key[:-1], value
    elif not value:
        yield key, {}  # an empty [tool.pytest.ini_options] still decides which file pytest reads
    else:
        for name, child in value.items():
            yield from _leaves(child, f"{key}{name}.")


def matching_keys(settings: Json, *patterns: str) -> Json:
    return {key: value for key, value in settings.items() if any(fnmatchcase(key, p) for p in patterns)}
