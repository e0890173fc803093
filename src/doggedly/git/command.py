"""Running git so that it runs nothing else unless asked to, and does not outlive us."""

import asyncio
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, cast

from doggedly.base.disk import DISK_FULL, disk_errors, says_full
from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.host import find_program, search_path
from doggedly.base.secrets import without_logins
from doggedly.base.text import one_line
from doggedly.git.changes import LARGE_BYTES

OLDEST = (2, 38)  # merge-tree --write-tree
TIMEOUT_SECONDS = 1800
_KEPT_BYTES = 1 << 20

_RUN_NOTHING_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.alternateRefsCommand": "true",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
}
LOW_MEMORY_CONFIG = {
    "bigFileThreshold": str(LARGE_BYTES),
    "packedGitWindowSize": "8m",
    "packedGitLimit": "64m",
}
"""Settings of `core` with which git passes a large file through memory piece by piece."""
ONLY_HASHING = {"pack.compression": "0"}
"""For commands that write no objects. Git compresses a large file even when it only wants its id."""
# Other GIT_ variables may point at another repository, as they do inside a hook.
_PASSED_VARIABLES = (
    "GIT_SSH",
    "GIT_SSL",
    "GIT_ASKPASS",
    "GIT_CONFIG_",
    "GIT_EXEC_PATH",
    "GIT_CEILING_DIRECTORIES",
)


Sink = Callable[[bytes], object]


class StopReading(Exception):
    """A Sink raises this to stop the program, which then counts as having succeeded."""


@dataclass(frozen=True)
class Result:
    code: int
    output: bytes
    errors: bytes

    @property
    def complaint(self) -> str:
        text = without_logins(self.errors.decode(errors="replace"))
        return one_line(text, 600).rstrip(".") or f"exit code {self.code}"


@dataclass(frozen=True)
class Git:
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, str] = field(default_factory=dict)
    holds: tuple[int, ...] = ()
    """Locks that stay held for as long as git runs, even if we die first."""
    tethered: bool = True
    """Git ends when we die. Otherwise it finishes what it has begun."""

    def using(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    def configured(self, config: Mapping[str, str]) -> "Git":
        return replace(self, config={**self.config, **config})

    def holding(self, lock: int) -> "Git":
        return replace(self, holds=(*self.holds, lock))

    async def __call__(self, *args: str, feed: bytes = b"") -> bytes:
        return self._output(await self.attempt(*args, feed=feed), args)

    async def stream(self, *args: str, feed: bytes = b"", into: Sink) -> None:
        self._output(await self.attempt(*args, feed=feed, into=into), args)

    def _output(self, result: Result, args: Sequence[str]) -> bytes:
        if result.code:
            raise Broken(
                f"`git {args[0]}` failed in {self.folder}: {result.complaint}. Mend that, and retry."
            )
        return result.output

    async def line(self, *args: str) -> str:
        return os.fsdecode(await self(*args)).removesuffix("\n")

    async def attempt(self, *args: str, feed: bytes = b"", into: Sink | None = None) -> Result:
        """Run git, and return a failure as a result. With `into`, output goes there and is not kept."""
        argv, env = ["git", *args], self.environment()
        result = await execute(argv, self.folder, env, feed, into, self.holds, tethered=self.tethered)
        if result.code and says_full(result.errors.decode(errors="replace")):
            raise Broken(f"`git {args[0]}` failed in {self.folder}: {result.complaint}. {DISK_FULL}")
        return result

    async def as_user(self, *args: str, hooks: Path | None = None) -> Result:
        """Run git with the hooks in that folder, and the terminal, where signing may ask for a passphrase."""
        git = self.configured({"core.hooksPath": str(hooks)}) if hooks else self
        return await git.on_terminal(["git", *args])

    async def on_terminal(self, argv: Sequence[str]) -> Result:
        """Run a program on our terminal. Output goes to files: a hook's child may keep a pipe open."""
        env = self.environment(keep_language=True)
        with disk_errors(), tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                *argv, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
            )
            try:
                code = await asyncio.wait_for(process.wait(), TIMEOUT_SECONDS)
            except TimeoutError:
                raise Broken(
                    f"`{argv[0]} {argv[1]}` hung in {self.folder}. Check your hooks, and retry."
                ) from None
            finally:
                if process.returncode is None:
                    process.terminate()
            return Result(code, _end_of(output), _end_of(errors))

    def environment(self, *, keep_language: bool = False) -> dict[str, str]:
        env = {
            k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_PASSED_VARIABLES)
        }
        env["PATH"] = search_path()
        env |= {} if keep_language else {"LC_ALL": "C"}
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **self.variables}
        count = int(env.get("GIT_CONFIG_COUNT") or 0)
        frugal = {f"core.{key}": value for key, value in LOW_MEMORY_CONFIG.items()}
        for key, value in {**_RUN_NOTHING_CONFIG, **frugal, **self.config}.items():
            env |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
            count += 1
        return env | {"GIT_CONFIG_COUNT": str(count)}


async def execute(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    feed: bytes = b"",
    into: Sink | None = None,
    holds: Sequence[int] = (),
    *,
    tethered: bool = True,
) -> Result:
    try:
        transport, streams = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Streams(into),
            *(_die_with_parent_prefix() if tethered else ()),
            *argv,
            cwd=folder,
            env=env,
            pass_fds=holds,
            start_new_session=True,  # spared a SIGKILL to our group, git removes its own lock files
        )
    except OSError as error:
        raise Broken(f"Cannot run {argv[0]} in {folder}: {error}. Mend that, and retry.") from None
    try:
        stdin = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        if not stdin.is_closing():  # uvloop refuses a write to a program that has ended
            stdin.write(feed)
        stdin.close()
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await streams.done.wait()
        if streams.stopped and not isinstance(streams.stopped, StopReading):
            raise streams.stopped
        code = 0 if streams.stopped else transport.get_returncode() or 0
        return Result(code, bytes(streams.data[1]), bytes(streams.data[2]))
    except TimeoutError:
        raise Broken(f"`{argv[0]} {argv[1]}` hung in {folder}. Check its disk or its remote.") from None
    finally:
        if transport.get_returncode() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(transport.get_pid(), signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(streams.exited.wait(), 5)
        transport.close()


def _end_of(file: IO[bytes]) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - _KEPT_BYTES, 0))
    return file.read()


class _Streams(asyncio.SubprocessProtocol):
    def __init__(self, into: Sink | None) -> None:
        self.data = {1: bytearray(), 2: bytearray()}
        self.stopped: Exception | None = None
        self.done = asyncio.Event()
        self.exited = asyncio.Event()
        self._sinks: dict[int, Sink] = {1: into or self.data[1].extend, 2: self.data[2].extend}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        try:
            if not self.stopped:
                self._sinks[fd](data)
        except Exception as error:
            self.stopped = error
            self.done.set()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.done.set()


@cache
def _die_with_parent_prefix() -> tuple[str, ...]:
    """Return a prefix that has Linux end a program when we die. Elsewhere it finishes its one step."""
    prefix = (find_program("setpriv") or "", "--pdeathsig", "TERM")
    works = prefix[0] and subprocess.run([*prefix, "/bin/true"], capture_output=True).returncode == 0
    return prefix if works else ()


def require_git() -> None:
    program = find_program("git")
    if not program:
        raise DoggedlyError("git is not installed, or not on PATH. Install git 2.38 or later.")
    version = _version(program)
    if version < OLDEST:
        found = ".".join(map(str, version)) or "not working"
        raise DoggedlyError(f"{program} is too old ({found}). Install git 2.38 or later.")


@cache
def _version(program: str) -> tuple[int, ...]:
    output = subprocess.run([program, "--version"], capture_output=True).stdout
    return tuple(int(number) for number in re.findall(rb"\d+", output)[:2])


def split(output: bytes) -> list[str]:
    """Split `-z` output into its fields. Bytes that are not UTF-8 survive the round trip."""
    return os.fsdecode(output).split("\0")[:-1]


def join(fields: Sequence[str]) -> bytes:
    return os.fsencode("".join(f"{field}\0" for field in fields))


def quote(text: str) -> str:
    """Quote text for a config file or a list of object folders, where a colon or newline would end it."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
