"""Four independent tasks at once, and one at a time, with a scripted model that takes 3 s a call.

python -m benchmarks.parallel [--latency 3]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tests.support.crew import FILES, TEST, crew
from tests.support.repos import git, make_repo
from tests.support.sandbox import sandbox_name
from tests.support.servers import ModelServer
from tests.support.squad import task

TASKS = [task(name) for name in ("one", "four", "three", "eleven")]
WANTED = 3.2


def timed(folder, jobs, latency):
    """The whole command, from starting Python to the receipt, in a new home."""
    repo, reply = make_repo(folder / "repo", FILES), crew(*TASKS)
    env = {name: value for name, value in os.environ.items() if not name.startswith("DOGGEDLY_")}
    env |= {"DOGGEDLY_HOME": str(folder / "home"), "DOGGEDLY_CONFIG": str(folder / "config.toml")}
    with ModelServer(lambda seen: replace(reply(seen), delay=latency)) as server:
        words = ["build", "Extend the calculator.", "--repo", repo, "--id", "timed", "--test", TEST, "--yes"]
        words += ["--model", "openai:any", "--base-url", server.url, "--sandbox", sandbox_name()]
        started = time.monotonic()
        command = [sys.executable, "-m", "doggedly", *words, "--jobs", str(jobs), "--require-proof"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        seconds = time.monotonic() - started
    assert done.returncode == 0, done.stderr
    print(f"--jobs {jobs}: {seconds:.1f} s, {len(server.requests)} calls, load {os.getloadavg()[0]:.1f}")
    return seconds, git(repo, "rev-parse", "doggedly/timed^{tree}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=3)
    latency = parser.parse_args().latency
    with tempfile.TemporaryDirectory() as folder:
        (slow, one), (fast, other) = (timed(Path(folder, str(jobs)), jobs, latency) for jobs in (1, 4))
    print(f"{slow / fast:.2f} times sooner (wanted: {WANTED}); same tree: {one == other}")
    sys.exit(slow / fast < WANTED or one != other)


if __name__ == "__main__":
    main()
