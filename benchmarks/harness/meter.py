"""What a command costs, with every process that it starts. Linux only."""

import ctypes
import os
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_SECONDS = 0.01
_PAGE = os.sysconf("SC_PAGE_SIZE")


@dataclass(frozen=True, kw_only=True)
class Cost:
    started: float
    """On the monotonic clock."""
    wall: float
    cpu: float
    largest: int
    """The peak resident bytes of the largest process, from the kernel."""
    summed: int
    """The highest sample of all its processes' resident bytes together, or 0 without `sample`."""
    output: str


def measure(argv, *, cwd, env, sample=False):
    """The caller must have no other child. Sampling takes CPU, so do not trust the times of such a run."""
    # The kernel adds a process's CPU to whoever waits for it, so orphans must come to us.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ended, samples = threading.Event(), [0]

    def watch():
        while sample and not ended.wait(_SAMPLE_SECONDS):
            samples.append(_resident_below(os.getpid()))

    watcher = threading.Thread(target=watch, daemon=True)
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.monotonic()
        child = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        )
        watcher.start()
        usages = []
        with suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, 0)
                usages.append(usage)
                if pid == child.pid:
                    child.returncode, wall = os.waitstatus_to_exitcode(status), time.monotonic() - started
        ended.set()
        watcher.join()
        said, complaint = (_text(file) for file in (output, errors))
    if child.returncode:
        raise SystemExit(f"{argv[0]} exited with {child.returncode}:\n{said[-2000:]}\n{complaint[-2000:]}")
    return Cost(
        started=started,
        wall=wall,
        cpu=sum(usage.ru_utime + usage.ru_stime for usage in usages),
        largest=max(usage.ru_maxrss for usage in usages) * 1024,
        summed=max(samples),
        output=said,
    )


def _text(file):
    file.seek(0)
    return file.read().decode(errors="replace")


def _resident_below(root):
    """Pages that processes share count once for each, which is hard on whoever starts more of them."""
    processes = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
            processes[int(name)] = int(fields[1]), fields[25], int(fields[21])
    total, parents = 0, {root}
    while parents := {pid for pid, (parent, _, _) in processes.items() if parent in parents}:
        for parent, stack, pages in (processes[pid] for pid in parents):
            # Between fork and exec a child has its parent's stack address, and its parent's very pages.
            total += pages if stack != processes[parent][1] else 0
    return total * _PAGE
