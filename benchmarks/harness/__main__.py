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
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.harness import installs, traffic
from benchmarks.harness.fix import Doggedly, Mini, Place

CLIENTS = {"openai": "OpenAI", "anthropic": "Anthropic"}
LIGHT = ("--mutants", "0", "--no-coverage")
START, WALL = "Start to first request, s", "Whole fix, s"
CPU_LIGHT, CPU = "CPU without coverage and mutants, s", "CPU with them, s"
SUMMED, LARGEST = "Peak memory, all processes, MB", "Peak memory, largest process, MB"
INSTALL, HELP, RUNS = "Default install, MB", "--help, s", "runs (peer: --help), s"
SENT, CACHEABLE = "Characters sent", "Cacheable share, %"
SENT_APART, CACHEABLE_APART = "Characters sent, `finish` alone", "Cacheable share, `finish` alone, %"
FIGURES = (START, CPU_LIGHT, CPU, SUMMED, LARGEST, INSTALL, WALL, HELP, RUNS)
FIGURES += (SENT, SENT_APART, CACHEABLE, CACHEABLE_APART)
# The highest ratio to the peer that meets the target. All but CPU_LIGHT are taken with default settings.
TARGETS = {START: 0.8, CPU_LIGHT: 1.1, SUMMED: 0.85, INSTALL: 0.3, HELP: 0.5, RUNS: 0.5}
MAX_CHARACTERS = 20_000


def taken_once(harness, places):
    """This round warms the caches and samples memory, so its times are not used."""
    fix = harness.fix(next(places), sample=True)
    found = {SUMMED: fix.cost.summed / 1e6, INSTALL: installs.size(harness.venv) / 1e6}
    if harness.client != "openai":
        return found
    together = harness.fix(next(places), finish_with_edit=True) if isinstance(harness, Doggedly) else fix
    for sent, cacheable, each in ((SENT, CACHEABLE, together), (SENT_APART, CACHEABLE_APART, fix)):
        found[sent] = traffic.characters(each.bodies)
        found[cacheable] = 100 * traffic.cacheable_share(each.bodies)
    return found


def timed(harness, places):
    """The peer has no coverage or mutants to leave out, so its one fix stands beside both of ours."""
    place, ours = next(places), isinstance(harness, Doggedly)
    fix = harness.fix(place)
    light = replace(harness, flags=LIGHT).fix(next(places)) if ours else fix
    found = {START: fix.first_request, CPU_LIGHT: light.cost.cpu, CPU: fix.cost.cpu}
    found |= {LARGEST: fix.cost.largest / 1e6, WALL: fix.cost.wall}
    if harness.client == "openai":
        found[HELP] = harness.run(place, "--help").wall
        found[RUNS] = harness.run(place, "runs").wall if ours else found[HELP]
    return found


def gather(harnesses, places, repeats):
    """Harness -> figure -> samples. They take turns, so that a busy minute is hard on all of them."""
    samples = {harness: defaultdict(list) for harness in harnesses}
    for take, harness in itertools.product([taken_once, *[timed] * repeats], harnesses):
        for figure, value in take(harness, places).items():
            samples[harness][figure].append(value)
    return samples


def report(title, our_samples, peer_samples):
    """Prints one table of medians, and returns whether it meets every target."""
    print(f"\n{title:<36}{'doggedly':>9}{'mini':>9}{'ratio':>7}  target")
    met = []
    for figure in filter(our_samples.__contains__, FIGURES):
        ours, peer, verdict = median(our_samples[figure]), median(peer_samples[figure]), ""
        if figure in TARGETS or figure == SENT:
            value, limit = (ours, MAX_CHARACTERS) if figure == SENT else (ours / peer, TARGETS[figure])
            met.append(value <= limit)
            verdict = f"  at most {limit:,}: {'met' if met[-1] else 'MISSED'}"
        form = "9.2f" if figure.endswith(", s") else "9,.0f"
        print(f"{figure:<36}{ours:{form}}{peer:{form}}{ours / peer:7.2f}{verdict}")
    return all(met)


def print_samples(samples):
    for harness, own in samples.items():
        print(
            f"\nEvery sample of {type(harness).__name__.lower()}, with the {CLIENTS[harness.client]} client"
        )
        for figure in filter(own.__contains__, FIGURES):
            print(f"{figure:<36}", *(f"{round(value, 2):g}" for value in own[figure]))


def compare(options, folder):
    pairs = {name: (Doggedly(options.ours, key), Mini(options.mini, key)) for key, name in CLIENTS.items()}
    places = (Place(folder / str(number), options.project).create() for number in itertools.count())
    samples = gather([*itertools.chain(*pairs.values())], places, options.repeats)
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"Scripted replies. Medians of {options.repeats}; cores: {cores}; load average: {load:.1f}.")
    met = [report(f"With the {name} client", *map(samples.get, pair)) for name, pair in pairs.items()]
    print_samples(samples)
    return 0 if all(met) else 1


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
