"""`solve` with its defaults against one greedy call, scored by HumanEval's hidden tests.

    python -m benchmarks.solve humaneval.jsonl --model ollama:NAME --work FOLDER [--count 30] [--arms]

With the same --work, a stopped run carries on, and several processes share the problems.
"""

import argparse
import asyncio
import fcntl
import json
import re
import tempfile
from pathlib import Path

from benchmarks.solve import problems, report, study
from benchmarks.solve.calls import Kept, is_weak, one_greedy_call
from doggedly import Client, DoggedlyError
from doggedly.core.settings import Settings
from doggedly.models import open_model


async def solve(model, problem, work):
    name = re.sub(r"\W", "-", problem["task_id"])
    async with Client(model=model, home=work / "home") as client:
        if name not in [run.id for run in await client.runs(limit=1000)]:
            await client.submit(
                "solve", {"task": problem["prompt"], "out": str(work / "out" / name)}, id=name
            )
        run = await client.work(name)
    if run.status not in ("succeeded", "failed"):
        raise DoggedlyError(f"{name} is {run.status}: {run.reason} Run this again to carry on.")
    delivered = work / "out" / name / "solution.py"
    code = delivered.read_text(encoding="utf-8") if delivered.exists() else ""
    row = {
        "greedy": await problems.is_right(problem, await one_greedy_call(model, problem)),
        "right": await problems.is_right(problem, code),
        "claimed": run.status == "succeeded",
        "calls": run.usage.calls,
        "tests_by": run.output.get("tests_by"),
    }
    if is_weak(await model.info()):
        row |= await study.from_the_run(model, problem, run.output.get("attempts", 0), run.usage.calls)
    return row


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
        settings = Settings(base_url=options.base_url, request_timeout=600 * options.jobs)
        model = Kept(open_model(options.model, settings), work / "calls.jsonl")
        try:
            row = await (
                study.with_more_calls(model, problem) if options.arms else solve(model, problem, work)
            )
        finally:
            await model.close()
        with results.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"id": name, **row}) + "\n")
        print(name, row, flush=True)


async def main(options):
    work = (options.work or Path(tempfile.mkdtemp())).resolve() / re.sub(r"\W", "-", options.model)
    (work / "locks").mkdir(parents=True, exist_ok=True)
    results = work / ("arms.jsonl" if options.arms else "results.jsonl")
    chosen = problems.load(options.data, options.half)[: options.count]
    left = iter(chosen)

    async def job():
        for problem in left:
            await measure(problem, options, work, results)

    await asyncio.gather(*(job() for _ in range(options.jobs)))
    done = read(results)
    rows = [done[problem["task_id"]] for problem in chosen if problem["task_id"] in done]
    print(f"\n{options.model}, {len(rows)} of {len(chosen)} problems")
    print("\n".join((report.arms if options.arms else report.run)(rows)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--work", type=Path)
    parser.add_argument("--half", choices=["reported", "development", "both"], default="reported")
    parser.add_argument("--count", type=int)
    parser.add_argument("--jobs", type=int, choices=range(1, 65), default=1, metavar="N")
    parser.add_argument(
        "--arms", action="store_true", help="instead, try repairs and a plan on a small model"
    )
    try:
        asyncio.run(main(parser.parse_args()))
    except (DoggedlyError, OSError) as error:
        parser.exit(2, f"{error}\n")
