"""What every runner is given, and what it gives back."""

import os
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
            lines.append(f'export DOGGEDLY_PATH="$PATH" PATH={self.quoted("bin")}:"$PATH"')
        return await self.sandbox.run(
            "; ".join([*filter(None, lines), command or self.command]),
            self.tree,
            environment,
            timeout=max(round(self.deadline - time.monotonic(), 1), 0.1),
            exchange=self.exchange,
        )

    def shim(self, program: str, body: str) -> None:
        """Stand in for a program, even where a wrapper calls it. In `body`, `$real` is the program."""
        path = self.exchange / "bin" / program
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            f'#!/bin/sh\nreal=$(PATH="$DOGGEDLY_PATH"; command -v {program}) ||\n'
            f'  {{ echo "{program}: not found" >&2; exit 127; }}\n{body}\n',
            encoding="utf-8",
        )
        path.chmod(0o755)

    def regular(self, file: str) -> Path | None:
        """A file of the export that is safe to change, because no link leads to it."""
        path = self.tree.resolve() / file
        return path if os.path.realpath(path) == str(path) and path.is_file() else None

    def quoted(self, name: str) -> str:
        return shlex.quote(str(self.exchange / name))

    def root(self) -> str:
        """The tree as the last command saw it."""
        return (read_text(self.exchange, "root") or "").rstrip("\n") or str(self.tree)


class Runner(Protocol):
    name: str
    pattern: re.Pattern[str]
    """Finds a call of this runner in a command or script."""
    install: str
    """What to do when it is missing."""

    @property
    def measure(self) -> Callable[[Job], Mapping[str, FileCoverage | str]] | None:
        """Reads the coverage of the files in `job.cover` that it knows, or why one has none."""

    async def execute(self, job: Job) -> Completed:
        """Run the command so that it leaves a report."""

    def read(self, job: Job, completed: Completed) -> Findings | None:
        """None when the runner left no report."""
