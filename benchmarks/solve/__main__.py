"""`solve` with its defaults against one greedy call, scored by HumanEval's hidden tests.

    python -m benchmarks.solve HumanEval.jsonl --model ollama:NAME --work FOLDER [--count 20]

With the same --work, a stopped run carries on, and several processes share the problems.
"""

import argparse
import asyncio
import fcntl
import json
import re
import tempfile
from pathlib import Path

from benchmarks.solve import problems, report
from benchmarks.solve.calls import Kept, one_greedy_call
from doggedly import Client, DoggedlyError
from doggedly.base.settings import Settings
from doggedly.models.opening import open_model


async def solve(model, replies, problem, candidates):
    """A run that was stopped starts again, and gets the replies that it had from the file."""
    with tempfile.TemporaryDirectory() as folder:
        async with Client(model=Kept(model, replies), home=Path(folder, "home")) as client:
            request = {"task": problem["prompt"], "out": f"{folder}/out", "candidates": candidates}
            run = await client.work((await client.submit("solve", request)).id)
        if run.status not in ("succeeded", "failed"):
            raise DoggedlyError(f"{problem['task_id']} is {run.status}: {run.reason} Run this again.")
        delivered = Path(folder, "out", "solution.py")
        code = delivered.read_text(encoding="utf-8") if delivered.exists() else ""
    greedy = await one_greedy_call(Kept(model, replies), problem)
    return {
        "greedy": await problems.is_right(problem, greedy),
        "right": await problems.is_right(problem, code),
        "claimed": run.status == "succeeded",
        "calls": run.usage.calls,
        "tests_by": run.output.get("tests_by"),
        "reason": run.reason,
    }


def read(path):
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {row["id"]: row for row in map(json.loads, lines)}


async def measure(problem, options, work, results):
    """Nothing happens if it is done, or if another process has it."""
    name = problem["task_id"]
    with (work / "locks" / re.sub(r"\W", "-", name)).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        if name in read(results):
            return
        waiting = options.jobs * options.candidates
        model = open_model(options.model, Settings(base_url=options.base_url, request_timeout=600 * waiting))
        try:
            row = await solve(model, work / "calls.jsonl", problem, options.candidates)
        finally:
            await model.close()
        with results.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"id": name, **row}) + "\n")
        print(name, row, flush=True)


async def main(options):
    work = (options.work or Path(tempfile.mkdtemp())).resolve() / re.sub(r"\W", "-", options.model)
    (work / "locks").mkdir(parents=True, exist_ok=True)
    results = work / (
        "results.jsonl" if options.candidates == 1 else f"candidates-{options.candidates}.jsonl"
    )
    if options.like:
        chosen = problems.named(options.data, read(options.like))[: options.count]
    else:
        chosen = problems.load(options.data, options.half)[: options.count]
    left = iter(chosen)

    async def job():
        for problem in left:
            await measure(problem, options, work, results)

    await asyncio.gather(*(job() for _ in range(options.jobs)))
    done = read(results)
    rows = [done[problem["task_id"]] for problem in chosen if problem["task_id"] in done]
    print(f"\n{options.model}, {len(rows)} of {len(chosen)} problems")
    print("\n".join(report.run(rows)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--work", type=Path)
    parser.add_argument("--half", choices=["reported", "development", "both"], default="reported")
    parser.add_argument("--like", type=Path, metavar="RESULTS", help="take the problems of earlier results")
    parser.add_argument("--count", type=int)
    parser.add_argument("--candidates", type=int, default=1)
    parser.add_argument("--jobs", type=int, choices=range(1, 65), default=1, metavar="N")
    try:
        asyncio.run(main(parser.parse_args()))
    except (DoggedlyError, OSError) as error:
        parser.exit(2, f"{error}\n")
