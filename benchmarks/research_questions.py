"""Multi-hop questions: the research agent beside one BM25 search and one call to the same model.

    python benchmarks/research_questions.py DATA WORK --model ollama:smollm2 --to 25
    python benchmarks/research_questions.py DATA WORK --set musique     # retrieval only: no model

DATA holds SET-passages.jsonl ({id, title, text}) and SET-questions.jsonl ({question, answers, gold}).
Results are kept in WORK, so the same command carries on after a stop. Both sides get five passages.
"""

import argparse
import asyncio
import json
import re
import string
import time
from collections import Counter
from pathlib import Path
from statistics import mean
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from pydantic import BaseModel

import doggedly
from doggedly.agents.research import retrieval
from doggedly.core.settings import Settings
from doggedly.sources import open_sources

PASSAGES = 5
# The agent's own instruction for a small model, without the part about sentence numbers.
INSTRUCTION = (
    'Answer the question from the text. Reply in JSON. "answer" is only the name, number or short phrase '
    "asked for, or yes or no."
)


class Answer(BaseModel):
    answer: str


class Call(TypedDict, total=False):
    prompt: str
    answer: str


async def call(state: Call, runtime: Runtime[doggedly.Context]) -> Call:
    reply = await runtime.context.structured(
        "researcher", state["prompt"], Answer, system=INSTRUCTION, tries=1, max_output=150
    )
    return {"answer": reply.answer}


ONE_CALL = doggedly.Agent(
    name="one-call", build=lambda: StateGraph(Call, doggedly.Context).add_node(call).add_edge(START, "call")
)


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


def words(text):
    """HotpotQA's own normalisation."""
    plain = text.lower().translate(str.maketrans("", "", string.punctuation))
    return [word for word in plain.split() if word not in ("a", "an", "the")]


def f1(given, wanted):
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if shared else 0


def score(case, locations, answer):
    found = {int(Path(location).stem) for location in locations} & set(case["gold"])
    scores = {"passages": len(locations), "recall": len(found) / len(case["gold"])}
    scores["all gold"] = scores["recall"] == 1
    if answer is not None:
        given, wanted = words(answer), [words(right) for right in case["answers"]]
        scores["exact"] = given in wanted
        scores["contains"] = any(f" {' '.join(right)} " in f" {' '.join(given)} " for right in wanted)
        scores["F1"] = max(f1(given, right) for right in wanted)
    return scores


async def finish(client, agent, request, name):
    run = await client.work((await client.submit(agent, request, id=name)).id)
    if run.status not in ("succeeded", "failed"):
        raise SystemExit(run.reason)
    return run


async def attempt(client, sources, docs, name, case):
    question = case["question"]
    hits = await sources.search_docs(docs, re.findall(r"\w+", question), PASSAGES)
    baseline = [hit.location for hit in hits]
    if client is None:
        found = [hit.location for hit in await retrieval.find(sources, docs, question, PASSAGES)]
        return {"baseline": score(case, baseline, None), "agent": score(case, found, None)}
    prompt = "\n\n".join([*(hit.text.replace("\n\n", ":\n")[2:] for hit in hits), f"Question: {question}"])
    runs = {
        "baseline": await finish(client, "one-call", {"prompt": prompt}, f"{name}-baseline"),
        "agent": await finish(client, "research", {"question": question, "docs": docs}, name),
    }
    read = [location for step in runs["agent"].output.get("steps", []) for location in step["read"]]
    read = {"baseline": baseline, "agent": list(dict.fromkeys(read))[:PASSAGES]}
    return {
        side: score(case, read[side], run.output.get("answer", ""))
        | {"calls": run.usage.calls, "tokens": run.usage.input_tokens + run.usage.output_tokens}
        for side, run in runs.items()
    }


async def main(arguments):
    folder = arguments.work / arguments.set
    if not folder.exists():
        folder.mkdir(parents=True)
        for passage in lines(arguments.data / f"{arguments.set}-passages.jsonl"):
            (folder / f"{passage['id']}.md").write_text(
                f"# {passage['title']}\n\n{passage['text']}\n", "utf-8"
            )
    cases = list(enumerate(lines(arguments.data / f"{arguments.set}-questions.jsonl")))
    docs, home, rows = [str(folder.absolute())], arguments.work / "home", []
    sources, stop = open_sources(home, Settings()), time.monotonic() + arguments.minutes * 60
    async with doggedly.Client(model=arguments.model, home=home, agents=[ONE_CALL]) as client:
        for number, case in cases[arguments.start : arguments.to]:
            if time.monotonic() < stop:
                asked = client if arguments.model else None
                rows.append(await attempt(asked, sources, docs, f"{arguments.set}-{number}", case))
    for side in ("baseline", "agent"):
        means = (f"{key} {mean(row[side][key] for row in rows):.2f}" for key in rows[0][side])
        print(f"{side:9} {len(rows)} questions: {', '.join(means)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--set", default="hotpotqa")
    parser.add_argument("--model")
    parser.add_argument("--start", type=int, default=0)
    parser.add_argument("--to", type=int)
    parser.add_argument("--minutes", type=float, default=1e9, help="start no question after this long")
    asyncio.run(main(parser.parse_args()))
