"""Routing accuracy on intent data sets, beside a character n-gram centroid.

    python -m benchmarks.routing DATA [--model ollama:NAME]

DATA holds NAME-examples.csv and NAME-tickets.csv, with the columns `text` and `category`; the category
`oos` marks a ticket that is out of scope. The tickets are shuffled with a fixed seed. The method and its
settings were chosen on the second half, so the first is held out. Both are reported.
"""

import argparse
import asyncio
import csv
import json
import math
import random
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from langgraph.graph import START, StateGraph

import doggedly
from doggedly.desk.desk import PERSON, read_desk
from doggedly.desk.routing import Router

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


async def ranked(desk, tickets, *, by_meaning):
    """Each ticket's leading route and its route with no router, and the CPU seconds for one ticket."""

    async def rank(state: dict, runtime):
        router = Router(read_desk(desk), {"by_meaning": by_meaning, "no_router": False})
        await router.rank(runtime.context, "This one loads the model and embeds the examples.")
        began = time.process_time()
        leaders = [(await router.rank(runtime.context, text))[0] for text, _ in tickets]
        seconds = (time.process_time() - began) / len(tickets)
        return {"found": [[each.route for each in leaders], list(map(router.fallback, leaders)), seconds]}

    graph = StateGraph(dict, doggedly.Context).add_node("rank", rank).add_edge(START, "rank")
    agents = [doggedly.Agent(name="rank", build=lambda: graph)]
    async with doggedly.Client(agents=agents, home=desk.parent / "home", db="") as client:
        return ended(await client.work((await client.submit("rank", {"found": None})).id)).output["found"]


async def product(desk, tickets, model):
    batch, out = desk.with_suffix(".jsonl"), desk.with_suffix(".out.jsonl")
    batch.write_text("".join(json.dumps({"text": text}) + "\n" for text, _ in tickets))
    request = {"desk": desk, "batch": batch, "out": out, "route_only": True, "jobs": 1}
    home = desk.parent / "home"
    async with doggedly.Client(model=model, home=home, db="", max_calls=2 * len(tickets)) as client:
        run = ended(await client.work((await client.submit("triage", request, id=desk.stem)).id))
    with out.open(encoding="utf-8") as file:
        return [json.loads(line)["route"] for line in file], run.usage


def ended(run):
    if run.status != "succeeded":
        raise SystemExit(f"The run is {run.status}: {run.reason}")
    return run


def score(method, routes, tickets):
    pairs = [(route, category) for route, (_, category) in zip(routes, tickets, strict=True)]
    inside = [(route, category) for route, category in pairs if category != OUT_OF_SCOPE]
    outside = [route for route, category in pairs if category == OUT_OF_SCOPE]
    right = sum(route == category for route, category in inside)
    refused = sum(route == PERSON for route, _ in inside)
    line = f"    {method:<32} right {right}/{len(inside)} = {right / len(inside):.3f}"
    line += f", to a person {refused / len(inside):.1%}"
    print(
        line + (f"; out of scope to a person {outside.count(PERSON) / len(outside):.1%}" if outside else "")
    )


def measure(name, options):
    examples = read(options.data / f"{name}-examples.csv")
    tickets = read(options.data / f"{name}-tickets.csv")
    random.Random(0).shuffle(tickets)
    desk = options.work / f"{name}-{options.tickets}-{options.out_of_scope}-{options.ask_router}.toml"
    write_desk(desk, examples, options.ask_router)
    baseline = centroid_baseline(examples)
    methods = {"centroid baseline": [baseline(text) for text, _ in tickets]}
    for by in ("words", "meaning"):
        leaders, routes, seconds = asyncio.run(ranked(desk, tickets, by_meaning=by == "meaning"))
        methods |= {f"by {by}, the leader": leaders, f"by {by}, or else a person": routes}
        print(f"{name}: ranking by {by} takes {seconds * 1000:.1f} ms of CPU a ticket")
    half = len(tickets) // 2
    for title, part in {"held out": slice(half), "chosen on": slice(half, None), "all": slice(None)}.items():
        print(f"  {title}")
        for method, routes in methods.items():
            score(method, routes[part], tickets[part])
    if options.model:
        with_model(desk, tickets[:half], routes[:half], options)


def with_model(desk, tickets, unaided, options):
    inside = [n for n, (_, category) in enumerate(tickets) if category != OUT_OF_SCOPE][: options.tickets]
    outside = [n for n, (_, category) in enumerate(tickets) if category == OUT_OF_SCOPE][
        : options.out_of_scope
    ]
    sample, unaided = [tickets[n] for n in inside + outside], [unaided[n] for n in inside + outside]
    routes, usage = asyncio.run(product(desk, sample, options.model))
    print("  a sample of the held-out half")
    score("the ranking alone", unaided, sample)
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
    parser.add_argument("--work", type=Path, help="one folder for each model; a stopped run carries on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        options.work.mkdir(parents=True, exist_ok=True)
        for name in options.sets:
            measure(name, options)


if __name__ == "__main__":
    main()
