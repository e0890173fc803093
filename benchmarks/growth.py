"""What ten times the steps costs, in a plain graph and in one tool loop. The model is scripted.

python -m benchmarks.growth [--repeats 3]
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from pathlib import Path

import doggedly
from doggedly.testing import ScriptedModel

SIZES = (100, 1000)
CHARS = 2000
ALLOWED = 12


def page(number: int) -> str:
    """Read a page."""
    return random.Random(number).randbytes(CHARS // 2).hex()


def plain_graph(steps):
    return "tests.support.tally:graph", {"steps": steps, "weight": CHARS}, ScriptedModel([])


def tool_loop(steps):
    """A step is a model call and the tool call that it asks for."""
    numbers = itertools.count(1)

    def reply(request):
        if request.role == "summarizer":
            return "I have been reading pages."
        number = next(numbers)
        return ScriptedModel.call("page", number=number) if number < steps else "That was all."

    request = {"question": "Read on.", "tools": ["benchmarks.growth:page"], "max_steps": steps + 1}
    return "ask", request, ScriptedModel(reply)


def measure(case, steps):
    agent, request, model = case(steps)
    with tempfile.TemporaryDirectory() as home:
        wall, cpu = time.monotonic(), time.process_time()
        run = doggedly.run(agent, request, model=model, home=home, db="", max_calls=10**6, max_tokens=10**12)
        wall, cpu = time.monotonic() - wall, time.process_time() - cpu
        assert run.status == "succeeded", run.reason
        size = sum(file.stat().st_size for file in Path(home).rglob("*") if file.is_file())
    return {"MB": size / 1e6, "CPU s": cpu, "wall s": wall}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, worst = parser.parse_args().repeats, 0
    for case in (plain_graph, tool_loop):
        measure(case, 5)  # imports
        samples = [[measure(case, steps) for steps in SIZES] for _ in range(repeats)]
        for unit in samples[0][0]:
            few, many = (min(sample[place][unit] for sample in samples) for place in (0, 1))
            worst = max(worst, many / few)
            print(f"{case.__name__:<12}{unit:<8}{few:8.2f}{many:8.2f}{many / few:6.1f} times", flush=True)
    sys.exit(worst > ALLOWED)


if __name__ == "__main__":
    main()
