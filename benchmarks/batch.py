"""How time and storage grow with a batch's rows.

    python -m benchmarks.batch [route] [answer]

The model is scripted and instant, so this measures the harness alone.
"""

import argparse
import asyncio
import os
import tempfile
import time
from pathlib import Path

import doggedly
from doggedly.testing import ScriptedModel

SHOP = Path(__file__).parents[1] / "examples/shop"
SIZES = {"route": (1000, 10_000), "answer": (100, 1000)}


def tickets(folder, rows, route_only):
    def script(request):
        if request.role == "router":
            return {"route": "delivery"}
        return ScriptedModel.call("find_order", order_id=1002) if len(request.messages) == 2 else "On Friday."

    lines = (f"{n},Where is my order? This is ticket {n}.\n" for n in range(rows))
    (folder / "in.csv").write_text("id,text\n" + "".join(lines))
    request = {"desk": SHOP / "desk.toml", "batch": folder / "in.csv", "route_only": route_only}
    return request, ScriptedModel(script)


async def measure(case, size):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SHOP_DB"] = str(folder / "shop.db")
        request, model = tickets(folder, size, route_only=case == "route")
        async with doggedly.Client(model=model, home=folder, db="", max_calls=4 * size) as client:
            wall, cpu = time.perf_counter(), time.process_time()
            run = await client.work((await client.submit("triage", request)).id)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        if run.status != "succeeded":
            raise SystemExit(f"The run is {run.status}: {run.reason}")
        return wall, cpu, sum(file.stat().st_size for file in folder.glob("doggedly.db*")) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help=", ".join(SIZES))
    names = parser.parse_args().cases or SIZES
    if set(names) - SIZES.keys():
        parser.error(f"choose from: {', '.join(SIZES)}")
    for name in names:
        sizes = SIZES[name]
        asyncio.run(measure(name, 2))  # pays for the imports
        small, large = figures = [asyncio.run(measure(name, size)) for size in sizes]
        for size, (wall, cpu, megabytes) in zip(sizes, figures, strict=True):
            print(f"{name} {size:>6,}: {wall:6.1f} s, {cpu:6.1f} s of CPU, {megabytes:6.1f} MB")
        ratios = [after / before for before, after in zip(small, large, strict=True)]
        print(f"{name} growth:", "{:.1f} in time, {:.1f} in CPU, {:.1f} in bytes".format(*ratios), flush=True)


if __name__ == "__main__":
    main()
