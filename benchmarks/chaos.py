"""SIGKILL a `build` of four tasks at seeded random moments, resuming each time. The model is scripted.

python -m benchmarks.chaos [--kills 200] [--seed 1]
"""

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter

from tests.support.chaos import Chaos
from tests.support.squad import task
from tests.support.tripwire import KINDS

# Three at once, of which one merges cleanly and two conflict; then one that needs them all.
TASKS = (task("one"), task("three"), task("four"), task("eleven", "one", "three", "four"))
KILLS_A_RUN = 25


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chosen, results, left = random.Random(options.seed), [], options.kills
    folder = tempfile.mkdtemp(prefix="chaos-")
    chaos = Chaos(folder, TASKS, in_calc=("one", "four"))
    print(f"Undisturbed: {chaos.calm.finished.total()} calls, tree {chaos.calm.tree}", flush=True)
    while left and not any(result.trouble for result in results):
        results.append(result := chaos.run(chosen, left, spread_over=KILLS_A_RUN))
        left -= len(result.kills)
        ending = result.trouble or f"{result.finished.total()} calls, tree {result.tree}"
        print(f"{len(result.kills)} kills: {ending}", flush=True)
    if report(chaos.calm, results):
        sys.exit(f"The runs are kept in {folder}.")
    shutil.rmtree(folder)


def report(calm, results):
    """Returns whether anything went wrong."""
    kills = [kill for result in results for kill in result.kills]
    landed = Counter(kind for kill in kills for kind in kill or ["none of these"])
    print(f"\n{len(kills)} kills in {len(results)} runs. Under way at a kill (several can be):")
    for kind in (*KINDS, "none of these"):
        print(f"  {kind:<18}{landed[kind]:>4}")
    faults = {
        "runs that did not end on the same tree": sum(result.tree != calm.tree for result in results),
        "runs with other stored calls": sum(result.finished != calm.finished for result in results),
        "finished calls sent again": sum(result.repeated for result in results),
        "orphans": sum(len(result.orphans) for result in results),
        "lock files left in the repository": sum(len(result.locks) for result in results),
    }
    for name, count in faults.items():
        print(f"{name}: {count}")
    sent = sum(len(result.requests) for result in results)
    print(f"calls cut off in flight and sent again: {sum(r.in_flight for r in results)} of {sent} requests")
    return any(faults.values())


if __name__ == "__main__":
    main()
