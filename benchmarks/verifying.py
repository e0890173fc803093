"""Running `doggedly verify`, or any other command, as a user would, with what it cost."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu: float
    """Seconds, with those of every child process."""
    wall: float


def cpu():
    """The whole machine's, where it says: a sandbox's processes are not counted for us once it is ended."""
    if (stat := Path("/proc/stat")).exists():
        user, nice, system = map(int, stat.read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(command, **options):
    """The finished process and its Cost. Only for one command at a time, on a quiet machine."""

    before, started = cpu(), time.monotonic()
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", **options
    )
    return done, Cost(round(cpu() - before, 3), round(time.monotonic() - started, 3))


def verify(repo, home, *words):
    """The run as JSON, and its Cost. If there is no run, or it gave no verdict, `output` is None."""
    command = [sys.executable, "-m", "doggedly", "verify", "--json", "--repo", str(repo), *words]
    done, cost = timed(command, env=os.environ | {"DOGGEDLY_HOME": str(home)})
    run = json.loads(done.stdout or "{}")
    output = run.get("output") or {}
    reason = run.get("reason") or (done.stderr.strip() if done.returncode else "")
    return {"reason": reason, "output": output if "proof" in output else None}, cost


def verdict(run):
    """`proven`, `checked` or `none`; `failed` if something regressed; `error` if the judge did not finish."""
    if run["output"] is None:
        return "error"
    return "failed" if run["output"]["regressions"] else run["output"]["proof"]
