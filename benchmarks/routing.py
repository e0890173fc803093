"""Routing accuracy on intent data sets, beside a character n-gram centroid.

    python -m benchmarks.routing DATA [--model ollama:NAME] [--work FOLDER]

DATA holds NAME-examples.csv and NAME-tickets.csv, with the columns `text` and `category`; the category
`oos` marks a ticket that is out of scope. The tickets are shuffled with a fixed seed. Only the first half is
ever scored here: the second is for choosing the method. With the same --work, a stopped run carries on.
"""

import argparse
import asyncio
import csv
import json
import math
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import doggedly
from doggedly.agents.triage.desk import PERSON, read_desk
from doggedly.agents.triage.routing import Router, fallback

OUT_OF_SCOPE = "oos"


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["category"]) for row in csv.DictReader(file)]


def centroid_baseline(examples):
    """TF-IDF over character 3- to 5-grams within words; the nearest class mean wins."""

    def grams(text):
        words = [f" {word} " for word in text.lower().split()]
        return Counter(word[i : i + n] for word in words for n in (3, 4, 5) for i in range(len(word) - n + 1))

    def unit(vector):
        norm = math.hypot(*vector.values())
        return {gram: weight / norm for gram, weight in vector.items()}

    def embed(text):
        return unit({g: (1 + math.log(n)) * idf[g] for g, n in grams(text).items() if g in idf})

    def classify(text):
        vector = embed(text).items()
        return max(means, key=lambda name: sum(weight * means[name].get(g, 0) for g, weight in vector))

    spread = Counter(gram for text, _ in examples for gram in grams(text))
    idf = {gram: math.log((1 + len(examples)) / (1 + count)) + 1 for gram, count in spread.items()}
    sums = defaultdict(Counter)
    for text, category in examples:
        sums[category].update(embed(text))
    means = {category: unit(total) for category, total in sums.items()}
    return classify


def write_desk(path, examples, ask_router):
    """A route for each category: its name and its examples, and nothing written for the data set."""
    routes = defaultdict(list)
    for text, category in examples:
        routes[category].append(text)
    tables = [
        f"[routes.{json.dumps(name)}]\nexamples = {json.dumps(texts, ensure_ascii=False)}\n"
        for name, texts in routes.items()
    ]
    path.write_text("\n".join([f'ask_router = "{ask_router}"', *tables]), encoding="utf-8")


async def product(desk, tickets, model):
    batch, out = desk.with_suffix(".jsonl"), desk.with_suffix(".out.jsonl")
    batch.write_text("".join(json.dumps({"text": text}) + "\n" for text, _ in tickets))
    request = {"desk": desk, "batch": batch, "out": out, "route_only": True, "jobs": 1}
    home = desk.parent / "home"
    async with doggedly.Client(model=model, home=home, db="", max_calls=2 * len(tickets)) as client:
        run = await client.work((await client.submit("triage", request, id=desk.stem)).id)
    if run.status != "succeeded":
        raise SystemExit(f"The run is {run.status}: {run.reason}")
    with out.open(encoding="utf-8") as file:
        return [json.loads(line)["route"] for line in file], run.usage


def score(method, routes, tickets):
    pairs = [(route, category) for route, (_, category) in zip(routes, tickets, strict=True)]
    inside = [(route, category) for route, category in pairs if category != OUT_OF_SCOPE]
    outside = [route for route, category in pairs if category == OUT_OF_SCOPE]
    right = sum(route == category for route, category in inside)
    line = f"  {method:<24} right {right}/{len(inside)} = {right / len(inside):.3f}"
    line += f", to a person {sum(route == PERSON for route, _ in inside)}"
    print(line + (f"; out of scope to a person {outside.count(PERSON)}/{len(outside)}" if outside else ""))


def compare(title, tickets, baseline, router):
    print(title)
    leaders = [router.ranking.rank(text)[0] for text, _ in tickets]
    unaided = [fallback(leader) for leader in leaders]
    score("centroid baseline", [baseline(text) for text, _ in tickets], tickets)
    score("ranking, never a person", [leader.route for leader in leaders], tickets)
    score("ranking alone", unaided, tickets)
    return unaided


def measure(name, options):
    examples = read(options.data / f"{name}-examples.csv")
    tickets = read(options.data / f"{name}-tickets.csv")
    random.Random(0).shuffle(tickets)
    held_out = tickets[: len(tickets) // 2]
    desk = options.work / f"{name}-{options.tickets}-{options.out_of_scope}-{options.ask_router}.toml"
    write_desk(desk, examples, options.ask_router)
    baseline, router = centroid_baseline(examples), Router(read_desk(desk))
    compare(f"{name}, the whole held-out half", held_out, baseline, router)
    if not options.model:
        return
    sample = [ticket for ticket in held_out if ticket[1] != OUT_OF_SCOPE][: options.tickets]
    sample += [ticket for ticket in held_out if ticket[1] == OUT_OF_SCOPE][: options.out_of_scope]
    unaided = compare(f"{name}, the sample", sample, baseline, router)
    routes, usage = asyncio.run(product(desk, sample, options.model))
    score("triage, with the model", routes, sample)
    wanted = [PERSON if category == OUT_OF_SCOPE else category for _, category in sample]
    changed = [
        (old, new, right) for old, new, right in zip(unaided, routes, wanted, strict=True) if old != new
    ]
    mended, spoiled = (sum(change[side] == change[2] for change in changed) for side in (1, 0))
    print(f"  {usage.calls} calls changed {len(changed)} routes: {mended} mended, {spoiled} spoiled")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["banking77", "clinc150"])
    parser.add_argument("--model", help="without it, only the methods that need no model")
    parser.add_argument("--ask-router", choices=["auto", "unsure", "always"], default="auto")
    parser.add_argument("--tickets", type=int, default=150)
    parser.add_argument("--out-of-scope", type=int, default=40)
    parser.add_argument("--work", type=Path, help="one folder for each model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        options.work.mkdir(parents=True, exist_ok=True)
        for name in options.sets:
            measure(name, options)


if __name__ == "__main__":
    main()
