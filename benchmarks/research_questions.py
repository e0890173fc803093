"""Multi-hop questions: the research agent beside one BM25 search and one call to the same model.

    python -m benchmarks.research_questions DATA WORK --model ollama:smollm2 --to 25
    python -m benchmarks.research_questions DATA WORK --set musique     # retrieval only: no model

DATA holds SET-passages.jsonl ({id, title, text}) and SET-questions.jsonl ({question, answers, gold}).
Results are kept in WORK, so the same command carries on after a stop. Both sides get five passages.
With DOGGEDLY_EMBEDDING_MODEL=none, the agent searches by words alone.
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

from langchain_core.messages import HumanMessage
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from pydantic import BaseModel, Field

import doggedly
from doggedly.base.settings import Settings
from doggedly.documents import open_sources
from doggedly.documents.search import coverage, find
from doggedly.research import small_model

PASSAGES = 5
# The agent's own instruction for a small model, without the part about sentence numbers.
INSTRUCTION = (
    'Answer the question from the text. Reply in JSON. "answer" is only the name, number or short phrase '
    "asked for, or yes or no."
)
NUMBERS = re.compile(r'\[\d\] |, "sentences": \[.*\]')


class Answer(BaseModel):
    answer: str = Field(min_length=1)


class Call(TypedDict, total=False):
    prompt: str
    answer: str


async def call(state: Call, runtime: Runtime[doggedly.Context]) -> Call:
    """It gets the agent's worked examples too, without their sentence numbers."""
    turns = [type(turn)(NUMBERS.sub("", turn.text)) for turn in small_model.examples()]
    reply = await runtime.context.structured(
        "researcher",
        [*turns, HumanMessage(state["prompt"])],
        Answer,
        system=INSTRUCTION,
        tries=1,
        max_output=150,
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


def score(case, locations, run):
    found = {int(Path(location).stem) for location in locations} & set(case["gold"])
    scores = {"passages": len(locations), "recall": len(found) / len(case["gold"])}
    scores["all gold"] = scores["recall"] == 1
    if run:
        given, wanted = words(run.output.get("answer", "")), [words(right) for right in case["answers"]]
        scores["exact"] = given in wanted
        scores["contains"] = any(f" {' '.join(right)} " in f" {' '.join(given)} " for right in wanted)
        scores["F1"] = max(f1(given, right) for right in wanted)
        scores["calls"], scores["tokens"] = run.usage.calls, run.usage.input_tokens + run.usage.output_tokens
    return scores


async def finish(client, agent, request, name):
    run = await client.work((await client.submit(agent, request, id=name)).id)
    if run.status not in ("succeeded", "failed"):
        raise SystemExit(run.reason)
    return run


async def baseline(client, sources, docs, name, case):
    question = case["question"]
    hits = await sources.search_docs(docs, re.findall(r"\w+", question), PASSAGES)
    read = [hit.location for hit in hits]
    if client is None:
        return score(case, read, None)
    passages = (hit.text.removeprefix("# ").replace("\n\n", ":\n") for hit in hits)
    prompt = "\n".join([*passages, f"\nQuestion: {question}"])
    return score(case, read, await finish(client, "one-call", {"prompt": prompt}, f"{name}-baseline"))


async def agent(client, sources, docs, name, case):
    """A model that plans may read more than five passages. Only the first five count for recall."""
    if client is None:
        found = await find(sources, docs, case["question"], PASSAGES)
        return score(case, [hit.location for hit in found], None)
    run = await finish(client, "research", {"question": case["question"], "docs": docs}, name)
    read = [location for step in run.output.get("steps", []) for location in step["read"]]
    return score(case, list(dict.fromkeys(read))[:PASSAGES], run)


async def main(arguments):
    folder = arguments.work / arguments.set
    if not folder.exists():
        folder.mkdir(parents=True)
        for passage in lines(arguments.data / f"{arguments.set}-passages.jsonl"):
            (folder / f"{passage['id']}.md").write_text(
                f"# {passage['title']}\n\n{passage['text']}\n", "utf-8"
            )
    cases = list(enumerate(lines(arguments.data / f"{arguments.set}-questions.jsonl")))
    docs, home = [str(folder.absolute())], arguments.work / "home"
    sources, stop = open_sources(home, Settings()), time.monotonic() + arguments.minutes * 60
    if not arguments.cold:
        print(await coverage(sources, docs, wait=True), end="")
    async with doggedly.Client(model=arguments.model, home=home, db="", agents=[ONE_CALL]) as client:
        asked = client if arguments.model else None
        # One side after the other, so that each keeps its prefix in the model's cache.
        for side in (agent, baseline):
            rows = []
            for number, case in cases[arguments.start : arguments.to]:
                if time.monotonic() > stop:
                    raise SystemExit("Out of time. Run the same command to carry on.")
                rows.append(await side(asked, sources, docs, f"{arguments.set}-{number}", case))
            means = (f"{key} {mean(row[key] for row in rows):.2f}" for key in rows[0])
            print(f"{side.__name__:9} {len(rows)} questions: {', '.join(means)}", flush=True)
    await sources.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--set", default="hotpotqa")
    parser.add_argument("--model")
    parser.add_argument("--cold", action="store_true", help="do not wait for the passages to be embedded")
    parser.add_argument("--start", type=int, default=0)
    parser.add_argument("--to", type=int)
    parser.add_argument("--minutes", type=float, default=1e9, help="start no question after this long")
    asyncio.run(main(parser.parse_args()))
