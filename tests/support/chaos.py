"""A `build` of several tasks, killed again and again and resumed each time. It reads /proc: Linux only."""

import os
import signal
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.support.crew import FILES, TEST, crew, turn
from tests.support.forking import Command
from tests.support.repos import git, make_repo
from tests.support.sandbox import sandbox_name
from tests.support.servers import ModelServer
from tests.support.tripwire import KINDS, Tripwire

_LATENCY = 0.05
_GRACE_SECONDS = 20
# Every test run leaves a daemon, so an orphan would stay long enough to be found.
_DAEMON = 'import subprocess\n\nsubprocess.Popen(["sleep", "300"], start_new_session=True)\n'


@dataclass
class Result:
    kills: list[list[str]] = field(default_factory=list)
    """What was under way at each."""
    tree: str = ""
    activity: dict = field(default_factory=dict)
    """Of the last drive."""
    requests: list = field(default_factory=list)
    finished: Counter = field(default_factory=Counter)
    repeated: int = 0
    """Requests for a call whose reply had been stored."""
    orphans: list[str] = field(default_factory=list)
    locks: list[str] = field(default_factory=list)
    trouble: str | None = None

    @property
    def in_flight(self):
        """Requests that a kill cut off before their reply was stored."""
        return len(self.requests) - self.finished.total()


class Chaos:
    """Runs the build once in peace, as `calm`, to compare the others with."""

    def __init__(self, folder, tasks, in_calc=(), flags=()):
        self._folder = Path(folder).resolve()
        self._reply = crew(*tasks, in_calc=in_calc)
        self._runs, self._flags = 0, flags
        self.calm = None
        self.calm = self.run(None, 0)
        assert not self.calm.trouble, self.calm.trouble

    def run(self, random, kills, *, spread_over=None):
        """Up to `kills` kills, as far apart as if there were `spread_over` of them."""
        self._runs += 1
        folder, result = self._folder / f"run{self._runs}", Result()
        repo = make_repo(folder / "repo", FILES | {"tests/__init__.py": _DAEMON})
        with ModelServer(self._script(result)) as server:
            start = ["build", "Extend the calculator.", "--repo", repo, "--id", "chaos", "--test", TEST, "-y"]
            start += ["--model", "ollama:any", "--base-url", server.url, "--sandbox", sandbox_name()]
            start += ["--edit-format", "tools", "--window", "100000", *self._flags]
            while True:
                wire = Tripwire(folder / "notes")
                if len(result.kills) < kills:
                    wire = self._aim(wire, random, spread_over or kills)
                words = ["resume", "chaos"] if _ask(folder, "SELECT id FROM runs") else start
                command = Command(*words, "--json", before=_InHome(folder / "home", wire))
                code = command.wait()
                result.orphans += _orphans(folder)
                stored = _ask(folder, "SELECT input_tokens FROM calls WHERE finish <> 'pending'")
                result.finished = Counter(result.requests[serial - 1] for (serial,) in stored)
                result.activity = wire.read()
                if code != -signal.SIGKILL:
                    break
                result.kills.append([kind for kind in KINDS if result.activity[kind].under_way])
        if code or command.json["output"]["proof"] != "proven":
            result.trouble = f"Exit {code}:\n{command.err}"
        else:
            result.tree = git(repo, "rev-parse", "doggedly/chaos^{tree}")
        result.locks = [str(file) for file in (repo / ".git").rglob("*.lock")]
        return result

    def _script(self, result):
        lock = threading.Lock()

        def reply(seen):
            call = turn(seen)
            with lock:
                result.requests.append(call)
                result.repeated += bool(self.calm) and result.finished[call] >= self.calm.finished[call]
                # The token count carries the request's number into the ledger.
                return replace(self._reply(seen), delay=_LATENCY, usage=(len(result.requests), 1))

        return reply

    def _aim(self, wire, random, spread_over):
        kind = random.choice(KINDS)
        calm = self.calm.activity[kind]
        return replace(
            wire,
            kind=kind,
            nth=1 + int(random.random() * 2 * calm.begun / (spread_over + 1)),
            delay=random.random() ** 2 * calm.seconds / calm.begun,
            group=random.random() < 0.5,
        )


@dataclass(frozen=True)
class _InHome:
    home: Path
    wire: Tripwire

    def __call__(self):
        os.environ |= {"DOGGEDLY_HOME": str(self.home), "DOGGEDLY_CONFIG": str(self.home / "config.toml")}
        os.environ.pop("DOGGEDLY_DB", None)
        self.wire()


def _ask(folder, query):
    """Read-only, so that recovering the file is left to doggedly. Empty before the tables exist."""
    address = f"{(folder / 'home' / 'doggedly.db').as_uri()}?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute(query).fetchall()
    return []


def _orphans(folder):
    deadline = time.monotonic() + _GRACE_SECONDS
    while (found := _working_in(folder)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found


def _working_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append((process / "cmdline").read_text().replace("\0", " "))
    return found
