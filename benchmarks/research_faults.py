"""A scripted 50-step plan: killed three times, then timed with slow sources. No real model takes part.

python -m benchmarks.research_faults [SECONDS_A_PAGE]
"""

import argparse
import os
import tempfile
import time

from tests.support.long_plan import LongPlan


def main(delay):
    with LongPlan(delay=0.2).serving() as scenario:
        run, finished, repeats = scenario.killed_at("killed", [12, 25, 38])
    done = sum(step["status"] == "succeeded" for step in run["output"]["steps"])
    print(f"Killed with {finished} steps finished: {run['status']}, {done} steps succeeded")
    print(f"Requests for a step that had finished: {repeats}")
    print(f"Page requests: {scenario.fetches.total()}; model requests to read: {scenario.reads.total()}")
    seconds = {}
    for jobs in (8, 1):
        with LongPlan(delay=delay).serving() as scenario:
            start = time.monotonic()
            (process := scenario.start(f"jobs-{jobs}", "--jobs", str(jobs))).wait()
            seconds[jobs] = time.monotonic() - start
        print(f"--jobs {jobs}: {process.json['status']} in {seconds[jobs]:.1f} s")
    print(f"{seconds[1] / seconds[8]:.1f} times faster")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("delay", nargs="?", type=float, default=2, help="seconds a page")
    delay = parser.parse_args().delay
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"DOGGEDLY_HOME": home, "DOGGEDLY_CONFIG": f"{home}/none", "DOGGEDLY_DB": ""}
        main(delay)
