"""How many faithful sentences the checks keep, and how many altered ones they catch.

    python -m benchmarks.research_checks                    # the checks in code alone
    python -m benchmarks.research_checks --model MODEL      # with a chat model as the critic
    python -m benchmarks.research_checks --entailment NAME  # with a classifier; needs the `local` extra

research_sentences.jsonl has 100 sentences drawn at random from the manuals of PostgreSQL 15 (PostgreSQL
Licence, by the PostgreSQL Global Development Group) and SQLite 3.40 (public domain). A model wrote and
labelled a faithful and an altered version of each. Even lines are for choosing settings, and odd ones not.
"""

import argparse
import asyncio
import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

import doggedly
from doggedly.research import writing
from doggedly.testing import ScriptedModel

CASES = list(
    map(json.loads, Path(__file__).with_name("research_sentences.jsonl").read_text("utf-8").splitlines())
)


class State(TypedDict, total=False):
    critic: str
    faults: dict[str, list[str]]


async def check(state: State, runtime: Runtime[doggedly.Context]) -> State:
    """The product's own check. A critic never sees both versions of a sentence in one request."""
    context, claims, faults = runtime.context, [], {}
    for case in CASES:
        record = await context.services.records.put(case["quote"])
        source = {"title": "Manual", "location": case["source"], "name": "manual", "record": record}
        claims.append({"text": case["quote"], "quote": case["quote"], "source": source, "heading": ""})
    for name in ("even", "odd"):
        kinds = [("faithful", "altered")[(n // 2 + (name == "odd")) % 2] for n in range(len(CASES))]
        said = [
            {"text": case[kind], "claims": [n]}
            for n, (case, kind) in enumerate(zip(CASES, kinds, strict=True), 1)
        ]
        report = {"answer": said[0], "sections": [{"heading": "", "sentences": said[1:]}]}
        part = {"claims": list(range(1, len(CASES) + 1)), "report": report, "verdicts": {}}
        checked = await writing.check(
            context, "What does the manual say?", claims, part, critic=state["critic"]
        )
        for n, (kind, verdict) in enumerate(zip(kinds, checked["verdicts"].values(), strict=True)):
            faults[f"{n} {kind}"] = verdict["fault"]
    return {"faults": faults}


def entailment(name):
    """Answers the critic's request with a classifier: supported if entailment is its likeliest label."""
    from transformers import pipeline

    classify = pipeline("text-classification", model=name, dtype="float32")

    def reply(request):
        listed = re.findall(r"^(\d+)\. (.*)\n +Cites Q(\d+)(.*)", request.messages[-1].text, re.MULTILINE)
        judgements = []
        for number, statement, cited, sums in listed:
            label = classify({"text": CASES[int(cited) - 1]["quote"] + sums, "text_pair": statement})["label"]
            judgements.append(
                {"statement": number, "supported": label.lower() == "entailment", "reason": label}
            )
        return {"judgements": judgements}

    return ScriptedModel(reply)


async def main(arguments):
    model = entailment(arguments.entailment) if arguments.entailment else arguments.model
    graph = StateGraph(State, doggedly.Context).add_node(check).add_edge(START, "check")
    with tempfile.TemporaryDirectory() as home:
        agents = [doggedly.Agent(name="checks", build=lambda: graph)]
        async with doggedly.Client(model=model, home=Path(home), db="", agents=agents) as client:
            run = await client.work((await client.submit("checks", {"critic": "critic" if model else ""})).id)
    if run.status != "succeeded":
        raise SystemExit(run.reason)
    faults, missed = run.output["faults"], Counter()
    for name, numbers in (("even", range(0, 100, 2)), ("odd", range(1, 100, 2)), ("all", range(100))):
        kept = sum(not faults[f"{n} faithful"] for n in numbers)
        caught = sum(bool(faults[f"{n} altered"]) for n in numbers)
        print(f"{name:5} faithful kept {kept} of {len(numbers)}, altered caught {caught} of {len(numbers)}")
    for n, case in enumerate(CASES):
        missed[case["change"]] += not faults[f"{n} altered"]
        if faults[f"{n} faithful"]:
            print(f"Lost, line {n}: {case['faithful']} ({faults[f'{n} faithful']})")
    kinds = Counter(case["change"] for case in CASES)
    print("Missed:", ", ".join(f"{kind} {missed[kind]} of {count}" for kind, count in kinds.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--entailment", metavar="NAME")
    asyncio.run(main(parser.parse_args()))
