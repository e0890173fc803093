"""The same scripted one-line fix by `doggedly build` and by mini-swe-agent. It shows harnesses, not models.

    python -m venv /tmp/mini && /tmp/mini/bin/pip install mini-swe-agent==2.4.6 litellm==1.81.10
    python -m benchmarks.harness --mini /tmp/mini [--repeats 5]

Linux only. Exits 1 if a target is missed.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.harness import installs, traffic
from benchmarks.harness.fix import Doggedly, Mini, Place

MAX_CHARACTERS = 20_000
# Figure -> the highest ratio to the peer that meets the target.
TARGETS = {
    "Start to first request, s": 0.7,
    "CPU for the whole fix, s": 1.0,
    "Peak memory, largest process, MB": 0.8,
    "Peak memory, all processes, MB": 0.8,
    "Default install, MB": 0.4,
    "--help, s": 0.5,
    "runs (peer: --help), s": 0.5,
}
START, CPU, LARGEST, SUMMED, INSTALL, HELP, RUNS = TARGETS
WALL, SENT, CACHEABLE = "Whole fix, s", "Characters sent", "Cacheable share, %"
SENT_APART, CACHEABLE_APART = "Characters sent, `finish` alone", "Cacheable share, `finish` alone, %"


def gather(harnesses, places, repeats):
    """Harness -> figure -> samples. They take turns, so that a busy minute is hard on all of them."""
    figures = {name: defaultdict(list) for name in harnesses}
    # The first round warms the caches and samples memory. Its times are not used.
    for name, harness in harnesses.items():
        figures[name][SUMMED].append(harness.fix(next(places), sample=True).cost.summed / 1e6)
    together = harnesses["ours"].fix(next(places), finish_with_edit=True)
    for _, (name, harness) in itertools.product(range(repeats), harnesses.items()):
        place = next(places)
        fix = harness.fix(place)
        found = {START: fix.first_request, CPU: fix.cost.cpu, LARGEST: fix.cost.largest / 1e6}
        found[WALL] = fix.cost.wall
        if name != "anthropic":
            found[HELP] = harness.run(place, "--help").wall
            found[RUNS] = harness.run(place, "runs").wall if name == "ours" else found[HELP]
            asked = (together if name == "ours" else fix).bodies
            for sent, cacheable, bodies in (
                (SENT, CACHEABLE, asked),
                (SENT_APART, CACHEABLE_APART, fix.bodies),
            ):
                found[sent], found[cacheable] = (
                    traffic.characters(bodies),
                    100 * traffic.cacheable_share(bodies),
                )
        for figure, value in found.items():
            figures[name][figure].append(value)
    for name in ("ours", "mini"):
        figures[name][INSTALL].append(installs.size(harnesses[name].venv) / 1e6)
    return figures


def print_samples(samples):
    print("\nEvery sample, in the order taken")
    for name, own in samples.items():
        for figure, values in own.items():
            print(f"{name:<12}{figure:<36}", *(f"{round(value, 2):g}" for value in values))


def report(title, ours, peer, *, judged):
    """Prints one table, and returns whether it meets every target."""
    print(f"\n{title:<36}{'doggedly':>9}{'mini':>9}{'ratio':>7}  {'target' if judged else ''}".rstrip())
    met = []
    for figure in filter(ours.__contains__, [*TARGETS, SENT, SENT_APART, CACHEABLE, CACHEABLE_APART, WALL]):
        ratio, verdict = ours[figure] / peer[figure], ""
        if judged and (figure in TARGETS or figure == SENT):
            value, limit = (ours[SENT], MAX_CHARACTERS) if figure == SENT else (ratio, TARGETS[figure])
            met.append(value <= limit)
            verdict = f"  at most {limit:,}: {'met' if met[-1] else 'MISSED'}"
        form = "9.2f" if figure.endswith(", s") else "9,.0f"
        print(f"{figure:<36}{ours[figure]:{form}}{peer[figure]:{form}}{ratio:7.2f}{verdict}")
    return all(met)


def compare(options, folder):
    harnesses = {
        "ours": Doggedly(options.ours),
        "mini": Mini(options.mini),
        "anthropic": Doggedly(options.ours, "anthropic:claude-sonnet-5-5"),
    }
    places = (Place(folder / str(number), options.project).create() for number in itertools.count())
    samples = gather(harnesses, places, options.repeats)
    figures = {name: {figure: median(all_) for figure, all_ in own.items()} for name, own in samples.items()}
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"Scripted replies. Medians of {options.repeats}; cores: {cores}; load average: {load:.1f}.")
    met = report("With the OpenAI client", figures["ours"], figures["mini"], judged=True)
    report("With the Anthropic client (ours only)", figures["anthropic"], figures["mini"], judged=False)
    print_samples(samples)
    return 0 if met else 1


def offline(options, folder):
    """Installs, then runs again where there is only loopback: the peer calls outside hosts by default."""
    ours = options.ours or installs.install(folder / "ours", installs.CHECKOUT)
    project = options.project or installs.install(folder / "project", "pytest")
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    again = [sys.executable, "-m", "benchmarks.harness", "--offline", "--repeats", str(options.repeats)]
    again += ["--mini", options.mini, "--ours", ours, "--project", project]
    return subprocess.run([*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *again]).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    venv = {"type": lambda text: Path(text).absolute(), "metavar": "VENV"}
    parser.add_argument("--mini", required=True, help="has mini-swe-agent", **venv)
    parser.add_argument("--ours", help="has doggedly, with no extras. Default: a fresh one", **venv)
    parser.add_argument("--project", help="has pytest, for the repository. Default: a fresh one", **venv)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for given, program in ((options.mini, "mini"), (options.ours, "doggedly"), (options.project, "pytest")):
        if given and not (given / "bin" / program).exists():
            parser.error(f"{given} has no bin/{program}. Name a virtual environment that has it.")
    if missing := [program for program in ("unshare", "ip", "bwrap") if not shutil.which(program)]:
        parser.error(f"Not on PATH: {', '.join(missing)}. Install util-linux, iproute2 and bubblewrap.")
    if options.repeats < 1:
        parser.error("--repeats is at least 1.")
    with tempfile.TemporaryDirectory(prefix="doggedly-harness-") as folder:
        sys.exit((compare if options.offline else offline)(options, Path(folder)))


if __name__ == "__main__":
    main()
