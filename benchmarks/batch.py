"""How time and storage grow with a batch's rows, and with the steps of one tool loop.

    python benchmarks/batch.py [route answer loop]

The model is scripted and instant, so this measures the harness alone.
"""

import argparse
import asyncio
import itertools
import os
import tempfile
import time
from pathlib import Path

import doggedly
from doggedly.testing import ScriptedModel

SHOP = Path(__file__).parents[1] / "examples/shop"


def tickets(folder, rows, route_only):
    def script(request):
        if request.role == "router":
            return {"route": "delivery"}
        return ScriptedModel.call("find_order", order_id=1002) if len(request.messages) == 2 else "On Friday."

    lines = (f"{n},Where is my order? This is ticket {n}.\n" for n in range(rows))
    (folder / "in.csv").write_text("id,text\n" + "".join(lines))
    request = {"desk": SHOP / "desk.toml", "batch": folder / "in.csv", "route_only": route_only}
    return "triage", request, script


def loop(folder, steps):
    numbers = itertools.count()

    def script(request):
        if request.role == "summarizer":
            return "No order has been found yet."
        number = next(numbers)
        return ScriptedModel.call("find_order", order_id=number) if number < steps - 1 else "None found."

    request = {"question": "Find an order.", "tools": ["shop:find_order"], "folder": SHOP, "max_steps": steps}
    return "ask", request, script


CASES = {
    "route": (lambda folder, rows: tickets(folder, rows, True), (1000, 10_000)),
    "answer": (lambda folder, rows: tickets(folder, rows, False), (100, 1000)),
    "loop": (loop, (100, 1000)),
}


async def measure(case, size):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SHOP_DB"] = str(folder / "shop.db")
        agent, request, script = case(folder, size)
        async with doggedly.Client(model=ScriptedModel(script), home=folder, max_calls=4 * size) as client:
            wall, cpu = time.perf_counter(), time.process_time()
            run = await client.work((await client.submit(agent, request)).id)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        if run.status != "succeeded":
            raise SystemExit(f"The run is {run.status}: {run.reason}")
        return wall, cpu, sum(file.stat().st_size for file in folder.glob("doggedly.db*")) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    for name in parser.parse_args().cases or CASES:
        case, sizes = CASES[name]
        asyncio.run(measure(case, 2))  # pays for the imports
        small, large = figures = [asyncio.run(measure(case, size)) for size in sizes]
        for size, (wall, cpu, megabytes) in zip(sizes, figures, strict=True):
            print(f"{name} {size:>6,}: {wall:6.1f} s, {cpu:6.1f} s of CPU, {megabytes:6.1f} MB")
        ratios = [after / before for before, after in zip(small, large, strict=True)]
        print(f"{name} growth:", "{:.1f} in time, {:.1f} in CPU, {:.1f} in bytes".format(*ratios), flush=True)


if __name__ == "__main__":
    main()
