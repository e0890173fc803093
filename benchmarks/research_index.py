"""How indexing grows with the number of documents.

    python -m benchmarks.research_index [COUNT...]     # generated text files of about 5 kB
    python -m benchmarks.research_index FOLDER...      # your own documents

Each figure comes from a fresh process and an empty index. The first search is timed from the start, as a
run makes it: index, load the embedding model, search. DOGGEDLY_EMBEDDING_MODEL=none leaves the model out.
"""

import argparse
import asyncio
import itertools
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from doggedly.base.settings import Settings
from doggedly.documents import open_sources
from doggedly.documents.search import coverage, find


def generate(folder, count):
    """Word frequencies follow Zipf's law, as in real text."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(200_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(count):
        lines = (" ".join(chance.choices(words, cum_weights=weights, k=80)) + "." for _ in range(10))
        (folder / f"{number}.txt").write_text("\n\n".join(lines))


async def first_search(home, folder):
    sources, start = open_sources(Path(home), Settings()), time.process_time()
    indexed = await sources.index([folder])
    seconds = [time.process_time() - start]
    first = (await sources.catalog([folder]))[0]
    query = " ".join((await sources.document([folder], first.location)).text.split()[:8])
    await coverage(sources, [folder])
    await find(sources, [folder], query, 5)
    seconds.append(time.process_time() - start)
    await sources.close()
    start = time.process_time()
    await sources.index([folder])
    return indexed, [*seconds, time.process_time() - start]


def measure(folder):
    with tempfile.TemporaryDirectory() as home:
        indexed, seconds = asyncio.run(first_search(home, folder))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(
        f"{indexed.documents:7,} documents: {seconds[0]:.2f} s of CPU, {seconds[1]:.2f} s with a search, "
        f"{seconds[2]:.2f} s when unchanged, peak {peak:.0f} MB"
    )


def apart(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", nargs="*", default=["2000", "20000"], metavar="COUNT|FOLDER")
    for argument in parser.parse_args().what:
        with tempfile.TemporaryDirectory() as generated:
            if argument.isdigit():
                apart(generate, Path(generated), int(argument))
            apart(measure, generated if argument.isdigit() else argument)
