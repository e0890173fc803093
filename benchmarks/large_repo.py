"""Start-up and step costs on a large repository: python -m benchmarks.large_repo [--files N]

Start-up must cost at most twice a plain `git worktree add` plus 3 s. A step must not depend on the size
of the tree, so each is also timed on a repository of 100 files.
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from doggedly.base.settings import Settings
from doggedly.git.repository import open_repository

FILE = "p0/m0/f0.py"


def git(repo, *args, feed=None):
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", *args], cwd=repo, input=feed, env=env, check=True, capture_output=True)


def generate(repo, count):
    """Distinct files of about 1 kB, 50 to a folder, packed as after a clone."""
    numbers = random.Random(0)
    stream = ["commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n"]
    for n in range(count):
        text = "".join(f"value_{line} = {numbers.random()}\n" for line in range(32))
        stream.append(f"M 100644 inline p{n // 2500}/m{n // 50}/f{n}.py\ndata {len(text)}\n{text}\n")
    repo.mkdir()
    git(repo, "init", "--initial-branch=main")
    git(repo, "fast-import", feed="".join(stream).encode())
    git(repo, "reset", "--hard")


async def start_up(home, path):
    repo = await open_repository(home, "run", str(path), Settings())
    base = await repo.base()
    await repo.warnings(base)
    await repo.files(base)
    await repo.export("tests", base)
    return repo, base, await repo.tree("task", base)


async def steps(repo, base, tree):
    """Median milliseconds."""

    async def edit(n):
        (tree.path / FILE).write_text(f"edit = {n}\n")
        await repo.tree("task", await tree.commit([FILE]))

    async def scan(n):
        (tree.path / FILE).write_text(f"scan = {n}\n")
        await tree.commit()

    async def export(n):
        await repo.export("tests", await repo.write(base, {FILE: b"%d" % n}))

    actions = {
        "read": lambda n: repo.read(base, [FILE]),
        "write": lambda n: repo.write(base, {FILE: b"%d" % n}),
        "commit one path": edit,
        "commit after a command (scans)": scan,
        "export again (scans)": export,
    }
    medians = {}
    for name, action in actions.items():
        medians[name] = 1000 * statistics.median([(await timed(action(n)))[0] for n in range(7)])
    return medians


async def timed(work):
    start = time.perf_counter()
    result = await work
    return time.perf_counter() - start, result


def cpu_seconds():
    """Ours and our children's. Other work on the machine disturbs it less than it does the clock."""
    return sum(os.times()[:4])


async def main(folder, count):
    generate(folder / "large", count)
    generate(folder / "small", 100)
    cpu = [cpu_seconds()]
    plain, _ = await timed(asyncio.to_thread(git, folder / "large", "worktree", "add", str(folder / "plain")))
    cpu.append(cpu_seconds())
    ours, started = await timed(start_up(folder / "home", folder / "large"))
    cpu.append(cpu_seconds())
    allowed = 2 * plain + 3
    print(f"{count:,} files; {os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")
    print(f"git worktree add {plain:.1f} s; start-up {ours:.1f} s; allowed {allowed:.1f} s")
    print(f"CPU time: git worktree add {cpu[1] - cpu[0]:.1f} s; start-up {cpu[2] - cpu[1]:.1f} s")
    large = await steps(*started)
    small = await steps(*await start_up(folder / "other-home", folder / "small"))
    for name in large:
        print(f"{name}: {large[name]:.0f} ms; with 100 files {small[name]:.0f} ms")
    return ours <= allowed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(main(Path(scratch), parser.parse_args().files)) else 1)
