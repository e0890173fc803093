"""What every runner is given, and what it gives back."""

import os
import posixpath
import re
import shlex
import stat
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable
from urllib.parse import quote

from doggedly.base.text import clip, digest, printable, storable
from doggedly.ecosystems.common import shell
from doggedly.ecosystems.common.report import FileCoverage, Result
from doggedly.sandbox.environment import Completed, Environment, Sandbox

MAX_REPORT_BYTES = 64 << 20
MAX_RESULTS = 500_000
MAX_ID = 500
MAX_MESSAGE = 2000

Status = Literal["passed", "failed", "skipped"]

_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")


class BadReport(Exception):
    """A report that is too large or malformed. The message becomes the run's problem."""


def read_text(folder: Path, name: str, limit: int = MAX_REPORT_BYTES) -> str | None:
    """Read a regular file below `folder`. Untrusted code wrote it, so no link is followed."""
    path = folder.resolve() / name
    try:
        if os.path.realpath(path) != str(path):
            return None
        with open(path, "rb", opener=lambda p, how: os.open(p, how | os.O_NOFOLLOW | os.O_NONBLOCK)) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                return None
            if status.st_size > limit:
                raise BadReport(f"The test report is larger than {MAX_REPORT_BYTES >> 20} MB.")
            return file.read(status.st_size).decode("utf-8-sig", errors="replace")
    except OSError:
        return None


def read_folder(folder: Path, name: str) -> list[str]:
    """Read a folder of reports, in the order of their names. The limit is for all of them together."""
    texts: list[str] = []
    left = MAX_REPORT_BYTES
    if (folder / name).is_dir() and not (folder / name).is_symlink():
        for entry in sorted(os.listdir(folder / name)):
            if text := read_text(folder, f"{name}/{entry}", left):
                texts.append(text)
                left -= len(text)
    return texts


class Results:
    """Results by id. Ids lose what changes between runs, and a repeated one gets a number."""

    def __init__(self, root: str) -> None:
        self.by_id: dict[str, Result] = {}
        self._prefix = root.rstrip("/") + "/"
        self._address = "file://" + quote(self._prefix, safe="/@+,=()", errors="replace")
        self._repeats: dict[str, int] = {}

    def relative(self, text: str) -> str:
        """Remove the tree's path and memory addresses, which differ between runs."""
        if self._prefix != "/":
            text = text.replace(self._address, "").replace(self._prefix, "")
        return storable(_ADDRESS.sub("0x", text))

    def name(self, test: str) -> str:
        test = printable(self.relative(test)).replace("\n", "\\n") or "(unnamed)"
        return test if len(test) <= MAX_ID else f"{test[: MAX_ID - 9]}…{digest(test)[:8]}"

    def add(self, test: str, status: Status, file: str = "", message: str = "", **flags: bool) -> None:
        """The `flags` are those of a Result: `broken`, `unloaded`, `crashed` and `expected_failure`."""
        if len(self.by_id) >= MAX_RESULTS:
            raise BadReport(f"The test report has more than {MAX_RESULTS:,} results.")
        result = Result(status=status, file=self.relative(file)[:4096])
        if status == "failed":
            result["message"] = clip(printable(self.relative(message)).strip(), MAX_MESSAGE) or "Failed"
            for flag in ("broken", "unloaded", "crashed"):
                if flags.get(flag):
                    result[flag] = True
        elif status == "skipped" and flags.get("expected_failure"):
            result["expected_failure"] = True
        unique = test = self.name(test)
        while unique in self.by_id:
            self._repeats[test] = self._repeats.get(test, 1) + 1
            unique = f"{test} #{self._repeats[test]}"
        self.by_id[unique] = result


@dataclass(kw_only=True)
class Parsed:
    """What a runner has read from the files of one run."""

    results: dict[str, Result] = field(default_factory=dict)
    problem: str | None = None
    died: bool = False
    """The problem is that a test process ended before its tests did."""
    running: list[str] = field(default_factory=list)
    """Tests that started and never ended."""
    output: str = ""
    """What the runner would have printed, when the report took its place."""
    exit_code: int = 0
    """What it would have exited with, when it was told to go on after a failure."""
    altered: str = ""
    """What a mutant wrote to the file that `mutants.ALTERED` names."""


@dataclass(kw_only=True)
class Job:
    """One run of a suite's command on a clean copy of a commit."""

    sandbox: Sandbox
    command: str
    script: str
    """The command followed by the scripts and recipes that it calls."""
    environment: Environment
    tree: Path
    files: Sequence[str]
    exchange: Path
    """A writable folder outside the tree, for our reporters and their reports."""
    only: Sequence[str]
    """The test files to run, or none for all. A runner that cannot narrow its run may run more."""
    select: Sequence[str] = ()
    """The ids of the tests to run within those files."""
    skip: Sequence[str] = ()
    """Tests that need not run, as in `Part`."""
    cover: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By source file, the lines whose coverage is wanted."""
    is_mutant: bool = False
    """Nobody reads why a test fails, so the runner should spend no time on explaining it."""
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
        """Make the command also keep its output in `printed`. Processes that it leaves get 2 s."""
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
        return shell.first_folder(self.command)

    def test_files(self) -> list[str]:
        """List the files to run, or none for all, where ids have the form `file > test`."""
        named = {test.partition(" > ")[0] for test in self.select}
        return sorted(self.only or (named if named.issubset(self.files) else []))

    def regular(self, file: str) -> Path | None:
        """Find a file of the export, if no link leads to it, so that it is safe to change."""
        path = self.tree.resolve() / file
        return path if os.path.realpath(path) == str(path) and path.is_file() else None

    def quoted(self, name: str) -> str:
        return shlex.quote(str(self.exchange / name))

    def root(self) -> str:
        """Return the path at which the last command saw the tree."""
        return (read_text(self.exchange, "root") or "").rstrip("\n") or str(self.tree)


def calls(program: str) -> re.Pattern[str]:
    """Make a pattern for a program whose name is also an ordinary word, so it must start a command."""
    start = r"(?m)(?:^|[;&|]|bin/|\b(?:npx|yarn|pnpm|c8|nyc|exec|\w{1,99}=\S{0,500}) ) *"
    return re.compile(rf"{start}{program}(?![\w./=:-])")


class Runner(Protocol):
    """A test runner. Stored suites hold its `name`, so that must never change."""

    name: str
    pattern: re.Pattern[str]
    """Finds a call of this runner in a command or script."""
    install: str
    """Tells the user what to do when it is missing. `{npm}` stands for the project's package manager."""

    @property
    def measure(self) -> Callable[[Job], Mapping[str, FileCoverage | str]] | None:
        """Reads the coverage of the files in `job.cover` that it knows, or why one has none."""

    async def execute(self, job: Job) -> Completed:
        """Run the command so that it leaves a report."""

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        """Parse the report, or return None if the runner left none."""


@runtime_checkable
class KeepsApart(Protocol):
    """A runner under which a test may leave state only to those of its own file, or of its own folder."""

    @property
    def keeps_apart(self) -> Literal["files", "folders"] | None: ...


def only_file(files: Iterable[str], name: str) -> str:
    """Find the file that a tool means by the end of a path, or "" if that is not clear."""
    name = re.sub(r"^(?:\.\./)+", "", posixpath.normpath(name))
    matches = [file for file in files if f"/{file}".endswith(f"/{name}")]
    return name if name in matches else matches[0] if len(matches) == 1 else ""
