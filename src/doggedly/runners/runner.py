"""What every runner is given, and what it gives back."""

import os
import posixpath
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from doggedly.core.ports.sandbox import Completed, Environment, Sandbox
from doggedly.core.ports.tests import FileCoverage, Result
from doggedly.runners.results import read_text


@dataclass(kw_only=True)
class Findings:
    results: dict[str, Result] = field(default_factory=dict)
    problem: str | None = None
    running: list[str] = field(default_factory=list)
    """Tests that started and never ended."""
    output: str = ""
    """What the runner would have printed, when the report took its place."""
    exit_code: int = 0
    """What it would have exited with, when it was told to go on after a failure."""


@dataclass(kw_only=True)
class Job:
    """One run of a suite's command on an export."""

    sandbox: Sandbox
    command: str
    script: str
    """The command followed by the scripts and recipes that it calls."""
    environment: Environment
    tree: Path
    files: Sequence[str]
    exchange: Path
    only: Sequence[str]
    select: Sequence[str] = ()
    cover: Mapping[str, Sequence[int]] = field(default_factory=dict)
    deadline: float

    async def execute(
        self, command: str | None = None, *, variables: Mapping[str, str] | None = None, prelude: str = ""
    ) -> Completed:
        """`prelude` is shell code that runs first, to extend a variable that only the sandbox knows."""
        environment = self.environment.copy()
        environment["variables"] = {**environment.get("variables", {}), **(variables or {})}
        lines = [f"pwd -P >{self.quoted('root')}", prelude]
        if (self.exchange / "bin").is_dir():
            lines.append(f'export PATH={self.quoted("bin")}:"$PATH"')
        return await self.sandbox.run(
            "; ".join([*filter(None, lines), command or self.command]),
            self.tree,
            environment,
            timeout=max(round(self.deadline - time.monotonic(), 1), 0.1),
            exchange=self.exchange,
        )

    def recorded(self, command: str) -> str:
        """The command, with what it prints also kept as `printed`. Processes that it leaves get 2 s."""
        return (
            'pipe=$(mktemp -u) && mkfifo "$pipe" || exit; '
            f'tee {self.quoted("printed")} <"$pipe" & copier=$!; '
            f'(\n{command}\n) >"$pipe" 2>&1; status=$?; rm -f "$pipe"; '
            "(sleep 2; kill $copier) >/dev/null 2>&1 & wait $copier 2>/dev/null; exit $status"
        )

    def shim(self, program: str, body: str, *, needed: bool = True) -> None:
        """Stand in for a program, even where a wrapper calls it.

        In `body`, `$real` is the program and `$here` the exchange folder.
        """
        # Looked for on each call, because a wrapper may filter variables or change PATH.
        missing = f'{{ echo "{program}: not found" >&2; exit 127; }}' if needed else f"real=/{program}"
        self.program(
            program,
            f"here={self.quoted('')}; real=; IFS=:; set -f\n"
            f'for folder in $PATH; do [ "$folder" != "$here/bin" ] && [ -f "$folder/{program}" ] &&\n'
            f'  [ -x "$folder/{program}" ] && real=$folder/{program} && break; done; unset IFS; set +f\n'
            f'[ -n "$real" ] || {missing}\n{body}',
        )

    def program(self, name: str, script: str) -> None:
        """Put a shell script at the front of PATH."""
        path = self.exchange / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
        path.chmod(0o755)

    @property
    def folder(self) -> str:
        """Where in the tree the command runs, if it starts with `cd`."""
        return folder_of(self.command)

    def test_files(self) -> list[str]:
        """The files to run, or none for all, where ids have the form `file > test`."""
        named = {test.partition(" > ")[0] for test in self.select}
        return sorted(self.only or (named if named.issubset(self.files) else []))

    def regular(self, file: str) -> Path | None:
        """A file of the export that is safe to change, because no link leads to it."""
        path = self.tree.resolve() / file
        return path if os.path.realpath(path) == str(path) and path.is_file() else None

    def quoted(self, name: str) -> str:
        return shlex.quote(str(self.exchange / name))

    def root(self) -> str:
        """The tree as the last command saw it."""
        return (read_text(self.exchange, "root") or "").rstrip("\n") or str(self.tree)


def calls(program: str) -> re.Pattern[str]:
    """Finds a program whose name is also an ordinary word, so only where a command starts."""
    start = r"(?m)(?:^|[;&|]|bin/|\b(?:npx|yarn|pnpm|c8|nyc|exec|\w{1,99}=\S{0,500}) ) *"
    return re.compile(rf"{start}{program}(?![\w./=:-])")


def folder_of(command: str) -> str:
    found = re.match(r"""\s*cd +('[^']*'|"[^"$`\\]*"|[\w./@+,=:%-]+) *(?:&&|;)""", command)
    return "" if found is None or found[1] == "." else posixpath.normpath(found[1].strip("'\""))


class Runner(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def pattern(self) -> re.Pattern[str]:
        """Finds a call of this runner in a command or script."""

    @property
    def install(self) -> str:
        """What to do when it is missing."""

    @property
    def measure(self) -> Callable[[Job], Mapping[str, FileCoverage | str]] | None:
        """Reads the coverage of the files in `job.cover` that it knows, or why one has none."""

    async def execute(self, job: Job) -> Completed:
        """Run the command so that it leaves a report."""

    def read(self, job: Job, completed: Completed) -> Findings | None:
        """None when the runner left no report."""
