"""What all sandboxes share: the shell, limits, variables, services and the reading of the result."""

import asyncio
import os
import re
import shlex
import tempfile
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from doggedly.base.disk import DISK_FULL, lacks_room, says_full
from doggedly.base.errors import Broken
from doggedly.base.home import private_folder
from doggedly.base.secrets import Secrets
from doggedly.base.settings import Settings
from doggedly.base.text import one_line, storable
from doggedly.sandbox import private_files
from doggedly.sandbox.environment import SERVICE_FAILED, Completed, Environment
from doggedly.sandbox.process import MAX_OUTPUT_BYTES, Capture, Job, supervise
from doggedly.sandbox.supervisor import remove_litter

START_SECONDS = 60

# A daemon has a session of its own and is not counted: `pg_ctl start && createdb` is not ready halfway.
_SERVICE_FUNCTIONS = r"""
listeners() {
  read -r stat </proc/self/stat; set -- ${stat##*) }; session=$4
  for file in /proc/[0-9]*/stat; do
    read -r stat <"$file" && set -- ${stat##*) } && [ "$4" = "$session" ] && ls -l "${file%stat}fd"
  done | sed -n 's/.*socket:\[\([0-9]*\)\]/\1/p' | sort -u | while read -r inode; do
    grep -hE "^ *[0-9]+: [^ ]+ [^ ]+ 0A .* $inode | 00010000 .... .. +$inode( |\$)" \
      /proc/net/tcp /proc/net/tcp6 /proc/net/unix
  done | wc -l
} 2>/dev/null
start() {
  log=$TMPDIR/service-$1.log before=$(listeners) deadline=$(($(date +%s) + SECONDS_TO_START))
  "$shell" -c "$2" service >"$log" 2>&1 &
  pid=$!
  while kill -0 $pid 2>/dev/null; do
    if [ $(listeners) -gt $before ]; then
      sleep 0.5
      kill -0 $pid 2>/dev/null && return
    elif [ $(date +%s) -ge $deadline ]; then
      fail "$2" "neither ended nor listened on a socket in SECONDS_TO_START s"
    fi
    sleep 0.1
  done
  wait $pid || fail "$2" "ended with exit code $?"
}
fail() {
  tail -n 30 "$log"
  printf 'Error: the service `%s` %s.\n' "$1" "$2"
  exit 1
}
shell=$(command -v bash || echo /bin/sh)
"""

MAX_COMMAND_BYTES = 120_000  # Linux takes 128 KiB in one argument
MAX_FILE_BYTES = 2 << 30
DEFAULT_PLACE = Path("/workspace")
TEMPORARY = Path("/tmp")

# Printed from inside. Without it, the exit code and the output are the sandbox's own.
_STARTED = "doggedly: the sandbox started\n"
# Not NO_COLOR: tests of coloured output fail under it.
_VARIABLES = {"LANG": "C.UTF-8", "TERM": "dumb", "PYTHONDONTWRITEBYTECODE": "1"}


def start_services_script(services: Sequence[str]) -> str:
    """Return shell code that starts services in order, or exits with SERVICE_FAILED.

    It is shell code because an image may have no more. A service is ready when its command ends well, having
    left a daemon, or when it stays and listens on a socket.
    """
    if not services:
        return ""
    starts = "".join(f"start {n} {shlex.quote(command)}\n" for n, command in enumerate(services, 1))
    functions = _SERVICE_FUNCTIONS.replace("SECONDS_TO_START", str(START_SECONDS))
    return f"({functions}{starts}) || exit {SERVICE_FAILED}; "


@dataclass(frozen=True, kw_only=True)
class Request:
    command: str
    tree: Path
    environment: Environment
    network: bool
    exchange: Path | None

    @property
    def origin(self) -> Path | None:
        origin = self.environment.get("origin")
        return Path(origin) if origin else None

    @property
    def readable(self) -> list[Path]:
        """The host paths that the command may read, outermost first."""
        paths = {Path(os.path.abspath(path)) for path in self.environment.get("readable", [])}
        return sorted(path for path in paths if path != self.origin)

    @property
    def git(self) -> Path | None:
        git = self.environment.get("git")
        return Path(git) if git and os.path.isdir(git) else None

    def private(self, treatment: str) -> list[Path]:
        chosen = self.environment.get("private", {}).items()
        return sorted(Path(path) for path, each in chosen if each == treatment and os.path.exists(path))

    def inside(self, path: Path) -> Path | None:
        """Map a path of the user's checkout to its place in the tree. Other paths give None."""
        if self.origin and path.is_relative_to(self.origin):
            return self.tree / path.relative_to(self.origin)
        return None

    @staticmethod
    def fill_in(text: str, place: Path, temporary: Path) -> str:
        return text.replace("{tmp}", str(temporary)).replace("{tree}", str(place))

    def variables(self, place: Path, temporary: Path = TEMPORARY) -> dict[str, str]:
        given = {"TMPDIR": "{tmp}", **self.environment.get("variables", {})}
        chosen = _VARIABLES | {name: self.fill_in(value, place, temporary) for name, value in given.items()}
        return {name: value for name, value in chosen.items() if name not in self.inherited()}

    def inherited(self) -> dict[str, str]:
        return {name: os.environ[name] for name in self.environment.get("inherit", []) if name in os.environ}


class BaseSandbox(ABC):
    name: str

    def __init__(self, settings: Settings, home: Path | None = None, secrets: Secrets | None = None) -> None:
        self.secrets = secrets or Secrets()
        self._settings = settings
        self._home = home
        self._finder = private_files.Finder()
        self._learned: set[Path] = set()
        self._tree_locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    @abstractmethod
    def _prepare(self, request: Request, job: Job) -> None:
        """Fill in the job. Runs in a thread."""

    @abstractmethod
    def _advice(self, complaint: str, networked: bool) -> str:
        """Tell the user what to do when the sandbox does not start."""

    def _place(self, request: Request) -> Path:
        """Return the tree's path as the command sees it."""
        return request.origin or DEFAULT_PLACE

    async def identity(self) -> str:
        libraries = Path("/etc/ld.so.cache")  # written anew whenever one is installed
        return f"{self.name} {libraries.exists() and libraries.stat().st_mtime_ns}"

    async def probe(self, *, network: bool = False) -> None:
        """Check that a command runs and can write. A VM may mount an empty folder for one it cannot share."""
        if self._home:
            private_folder(self._home)
        with tempfile.TemporaryDirectory(prefix="doggedly-", dir=self._home) as folder:
            result = await self.run(": >written", Path(folder), {}, timeout=120, network=network)
            if result.exit_code or not Path(folder, "written").exists():
                raise self._broken(result.output or f"what a command writes does not reach {folder}")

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
        if "\0" in command or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
            problem = f"Not run: a command is at most {MAX_COMMAND_BYTES:,} bytes, none of them NUL."
            return Completed(exit_code=126, output=problem)
        request = Request(
            command=storable(command),
            tree=tree.resolve(),
            environment=environment | {"private": await asyncio.to_thread(self._finder.private, environment)},
            network=network,
            exchange=exchange,
        )
        self._learn_secrets(request)
        seconds = timeout or self._settings.command_timeout
        # Two commands in one tree would remove each other's mount points.
        shares = request.git or "cache" in environment or any(map(request.inside, request.readable))
        async with self._tree_locks[request.tree] if shares else nullcontext():
            capture = await self._start(request, seconds)
        # A test that found no room has not failed. It may have freed some again as it ended.
        if lacks_room(request.tree, suspected=bool(capture.exit_code) and says_full(capture.text())):
            raise Broken(DISK_FULL)
        return self._result(request, capture, seconds)

    def _learn_secrets(self, request: Request) -> None:
        for name, value in request.inherited().items():
            self.secrets.add_variable(name, value)
        for path in set(request.private("given")) - self._learned:
            self._learned.add(path)
            self.secrets.add_file(private_files.read(path), private_files.origin_of(path))

    async def _start(self, request: Request, seconds: float) -> Capture:
        if not request.tree.is_dir():
            raise Broken(f"The work tree {request.tree} has gone. Resume the run to rebuild it.")
        job = Job()
        preparing = asyncio.ensure_future(asyncio.to_thread(self._prepare, request, job))
        try:
            await asyncio.shield(preparing)
            return await supervise(job, request.tree, seconds)
        except OSError as error:
            raise self._broken(str(error), request.network) from None
        finally:
            # The supervisor has done this already, unless it never got the job.
            await asyncio.wait([preparing])
            remove_litter(job.litter, job.parents)
            await asyncio.to_thread(job.held.close)

    def _shell(self, request: Request, path: list[str], *, setup: str = "") -> list[str]:
        """Build /bin/sh's arguments, which set the limits and run the command, in bash if there is one."""
        script = (
            f"printf '{_STARTED}'; exec 2>&1; "
            f"{{ ulimit -c 0; ulimit -d {self._settings.memory_mb << 10}; "
            f"ulimit -f {MAX_FILE_BYTES // 512}; {setup or ':'}; }} 2>/dev/null; "
            f'export PATH="$2$PATH"; {start_services_script(request.environment.get("services", []))}'
            '[ -x /bin/bash ] && exec /bin/bash -c "$1" bash; exec /bin/sh -c "$1" sh'
        )
        front = "".join(f"{folder}:" for folder in path).replace("{tree}", str(self._place(request)))
        return ["-c", script, "sh", request.command, front]

    def _result(self, request: Request, capture: Capture, seconds: float) -> Completed:
        complaint, started, output = capture.text().partition(_STARTED)
        if not started and not capture.timed_out:
            raise self._broken(complaint or f"exit code {capture.exit_code}", request.network)
        output = self.secrets.mask_output(with_relative_paths(output, self._place(request)))
        if capture.timed_out:
            output += f"\n[Stopped after {seconds:g} seconds.]"
        elif capture.flooded:
            output += f"\n[Stopped after printing {MAX_OUTPUT_BYTES >> 20} MiB.]"
        code = 137 if capture.timed_out or capture.flooded else capture.exit_code
        return Completed(exit_code=code, output=storable(output), timed_out=capture.timed_out)

    def _broken(self, complaint: str, networked: bool = False) -> Broken:
        cause = one_line(complaint, 400).rstrip(".")
        start = "start with the network" if networked else "start"
        return Broken(
            f"The sandbox ({self.name}) cannot {start}: {cause}. {self._advice(complaint, networked)}"
        )


def with_relative_paths(output: str, place: Path) -> str:
    """Make the paths in output relative to the tree, so that a failure reads the same in every tree."""
    start = rf"(?:file://|(?<![\w./-])|(?<=\dm)){re.escape(str(place))}"  # \dm ends a colour code
    if str(place) not in output:
        return output
    return re.sub(rf"{start}(?![\w-]|\.\w)", ".", re.sub(rf"{start}/(?=\S)", "", output))
